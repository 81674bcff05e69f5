use anyhow::Result;
use serde_json::json;

use crate::folder::Folder;
use crate::output::Output;

pub fn run(folder: &Folder, output: Output) -> Result<()> {
    let created = folder.fill()?;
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
             Next: teto-config serve --dir {dir}"
        ),
    );
    Ok(())
}
