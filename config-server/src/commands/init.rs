use anyhow::Result;
use serde_json::json;

use crate::folder::Folder;
use crate::history::History;
use crate::output::Output;

pub fn run(folder: &Folder, output: Output) -> Result<()> {
    // The template, once published, would wipe the policy that the fleet is on.
    let newest = if folder.has_lost_its_policy() { History(folder.clone()).newest()? } else { None };
    let last_good = newest.and_then(|revision| revision.policy_text);
    if last_good.is_some() {
        output.note("policy.toml is missing; the last one that was published takes its place");
    }
    let created = folder.fill(last_good)?;
    let (dir, public_key) = (folder.path().display().to_string(), folder.signer()?.public_key());
    let done = match created.as_slice() {
        [] => format!("{dir} is set up already; nothing was changed."),
        names => format!("Created {} in {dir}.", names.join(", ")),
    };
    output.result(
        &json!({ "dir": dir, "created": created, "public_key": public_key }),
        format_args!(
            "{done}\nPublic key: {public_key}\n\
             Back up signing-key: apps that pin this key accept no other.\n\
             Next: teto-config serve {}",
            folder.flag()
        ),
    );
    Ok(())
}
