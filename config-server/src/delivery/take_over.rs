//! Follows a document that was put in the export by hand, or by a server whose history is lost.
//!
//! Otherwise the next revision, which a mere expiry can cause, would lift a brake that this server never knew of.

use anyhow::Result;
use serde_json::Value;

use crate::clock;
use crate::files::PRIVATE;
use crate::folder::Folder;
use crate::publisher::Publisher;
use crate::refused::Refused;
use crate::throttle::Throttle;

/// Adds the throttles of `document`. It lifts none, since its signer may not have seen them all. Nor is its policy
/// taken, since `policy.toml` is the one source of that, but one that differs is saved. It fails only if trying
/// again may help.
pub fn run(revision: u64, document: &Value, publisher: &Publisher, folder: &Folder) -> Result<()> {
    let Some(ours) = publisher.published.load_full() else { return Ok(()) };
    let base = publisher.history.newest_up_to(revision)?;
    if base.as_ref().is_some_and(|base| base.number == revision) {
        return Ok(());
    }
    let mut summary = format!("took over the throttles of the exported revision {revision}");
    if policy_in(document) != policy_in(&ours.revision.state.document()) {
        let name = format!("exported-{revision}.json");
        folder.create(&name, format!("{document:#}\n").as_bytes(), PRIVATE)?;
        tracing::warn!(
            revision,
            "the exported revision {revision} has another policy, which is saved as {name}"
        );
        summary += &format!(", and not its policy, which is saved as {name}");
    }

    let reason = format!("found in the exported revision {revision}");
    let theirs = Throttle::all_in(document, &reason, clock::now());
    let before = base.map(|base| base.state.throttles).unwrap_or_default();
    let is_among = |throttle: &Throttle, others: &[Throttle]| {
        others.iter().any(|other| other.published() == throttle.published())
    };
    let lacking =
        ours.revision.state.throttles.iter().filter(|it| theirs.iter().all(|other| other.id != it.id));
    let lacking: Vec<_> = lacking.map(|throttle| throttle.id.as_str()).collect();
    if !lacking.is_empty() {
        summary += &format!("; it lacked {}, still in force here", lacking.join(", "));
    }
    // One that it only copied may have been lifted since.
    let added = theirs.iter().filter(|new| !is_among(new, &before)).cloned().collect();
    match publisher.take_over(added, revision, summary) {
        Err(error @ Refused::Unstored(_)) => return Err(error.into()),
        Err(error) => tracing::error!(%error, "cannot take over the throttles of revision {revision}"),
        Ok(()) => {}
    }
    Ok(())
}

fn policy_in(document: &Value) -> Option<Vec<(&String, &Value)>> {
    let fields = document.as_object()?.iter();
    Some(fields.filter(|(name, _)| !matches!(name.as_str(), "revision" | "throttles")).collect())
}
