use anyhow::Result;

use super::Context;
use super::remote::Remote;
use crate::api::{DeliveryStatus, Status, Table, ThrottleView};
use crate::clock::in_words;
use crate::words;

pub fn run(context: &Context) -> Result<()> {
    let status: Status = Remote::new(context)?.get(&["status"])?;
    let mut lines = vec![
        match status.revision.zip(status.published_at.as_ref()) {
            Some((revision, at)) => format!("Revision     {revision}, published at {at}"),
            None => "Revision     none: nothing has been published".to_owned(),
        },
        format!("Public key   {}", status.public_key),
    ];
    lines.extend(status.delivery.iter().map(|delivery| format!("Delivery     {}", progress(delivery))));
    lines.push(format!(
        "policy.toml  {}",
        if status.policy_file.published { "published" } else { "NOT published" }
    ));
    lines.extend(status.policy_file.problems.iter().map(|problem| format!("  {problem}")));
    lines.push(format!("Throttles    {} in force", status.throttles.len()));
    lines.extend(status.throttles.iter().map(describe));
    context.output.result(&status, lines.join("\n"));
    Ok(())
}

fn progress(delivery: &DeliveryStatus) -> String {
    let waited = in_words(delivery.behind_ms);
    match &delivery.error {
        _ if delivery.up_to_date => "up to date".to_owned(),
        Some(error) => format!("FAILING for {waited}, so the fleet has not got this revision\n  {error}"),
        None => format!("under way for {waited}, so the fleet has not got this revision yet"),
    }
}

pub fn describe(throttle: &ThrottleView) -> String {
    let ThrottleView { id, when, limit, expires_at, expires_in_ms, release_ms, reason, author, .. } =
        throttle;
    let release = in_words(*release_ms);
    let ends = match (expires_in_ms, release_ms) {
        (0, _) => format!("being released over {release} from {expires_at}"),
        (_, 0) => format!("in {}, at {expires_at}", in_words(*expires_in_ms)),
        _ => format!("in {}, at {expires_at}, then released over {release}", in_words(*expires_in_ms)),
    };
    let by = author.as_ref().map(|author| format!("\n    by      {author}")).unwrap_or_default();
    let (limit, who) = (pairs(limit), words::who(when));
    format!("  {id}  {limit}\n    for     {who}\n    ends    {ends}\n    reason  {reason}{by}")
}

fn pairs(table: &Table) -> String {
    table.iter().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ")
}
