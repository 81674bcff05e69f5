//! Brings back an old policy: in `policy.toml`, and as a new revision.
//!
//! The file changes first. If the process dies between the two, the next one publishes the file, so clients
//! never get a rollback that is then undone.

use std::path::Path;

use anyhow::Context;

use crate::api::{Changed, Rollback, RolledBack};
use crate::files::{self, Draft};
use crate::history::Revision;
use crate::publisher::Publisher;
use crate::refused::Refused;
use crate::{clock, policy_file, words};

/// Also returns what the file now says.
pub fn run(
    publisher: &Publisher,
    path: &Path,
    author: &str,
    request: &Rollback,
) -> Result<(Changed<RolledBack>, String), Refused> {
    let (to, now) = (request.to, clock::now());
    let summary = words::with_reason(format!("rollback to {to}"), request.reason.as_deref())?;
    let text = publisher.history.get(to)?.policy_text;
    let text = text.ok_or_else(|| Refused::Invalid(format!("revision {to} had no policy to go back to")))?;
    let old = policy_file::read(path, Ok(text.as_bytes()), now).map_err(|rejected| {
        Refused::Invalid(format!("the policy of revision {to} is no longer valid: {rejected}"))
    })?;
    let published = publisher.published.load_full();
    let in_force = published.as_ref().map(|published| &published.revision);
    if let Some(seen) = request.seen {
        check_unchanged(&publisher.history.get(seen)?, in_force)?;
    }

    let cannot = |verb: &str| format!("cannot {verb} {}", path.display());
    let present = files::read_if_present(path).with_context(|| cannot("read"))?;
    let present_text = present.as_deref().and_then(|bytes| policy_file::text_of(bytes).ok());
    let publish = || publisher.roll_back(author, &old, summary);
    if present_text.as_ref() == Some(&text) {
        return Ok((Changed::new(publish()?, RolledBack { to, kept_as: None }), text));
    }

    // Every draft is written before anything changes, since putting the file back must need no free space.
    let draft = |content: &[u8]| {
        Draft::of_edit(path, content).with_context(|| cannot("rewrite")).map_err(Refused::Unstored)
    };
    let (new, undo) = (draft(text.as_bytes())?, present.as_deref().map(draft).transpose()?);
    let is_in_history =
        present_text.is_some() && present_text == in_force.and_then(|r| r.policy_text.clone());
    let unpublished = present.as_deref().filter(|bytes| !is_in_history && !bytes.is_empty());
    let kept_as = unpublished.map(|bytes| keep(path, bytes, now)).transpose().map_err(Refused::Unstored)?;

    let replaced = new.replace().with_context(|| cannot("rewrite")).map_err(Refused::Unstored);
    let revision = replaced.and_then(|()| publish()).inspect_err(|_| {
        let undone = undo.map_or_else(|| std::fs::remove_file(path), Draft::replace);
        match undone {
            Ok(()) => kept_as.iter().for_each(|copy| drop(std::fs::remove_file(copy))),
            Err(error) => {
                tracing::error!(%error, "cannot put {} back after a failed rollback", path.display())
            }
        }
    })?;
    let mut done = Changed::new(revision, RolledBack { to, kept_as: kept_as.clone() });
    done.warnings.extend(
        kept_as.map(|copy| format!("policy.toml held text that was never published; it is kept as {copy}")),
    );
    Ok((done, text))
}

fn check_unchanged(seen: &Revision, in_force: Option<&Revision>) -> Result<(), Refused> {
    if in_force.is_some_and(|in_force| in_force.state.settings != seen.state.settings) {
        return Err(Refused::Conflict(format!(
            "the policy has changed since revision {}; look at it again before you roll back",
            seen.number
        )));
    }
    Ok(())
}

fn keep(path: &Path, content: &[u8], now: u64) -> anyhow::Result<String> {
    let copy = path.with_added_extension(format!("unpublished-{now}"));
    let name = copy.display().to_string();
    Draft::new(&copy, content, files::PRIVATE)
        .and_then(Draft::create)
        .with_context(|| format!("cannot write {name}"))?;
    Ok(name)
}
