//! Keeps the throttles of a document that was signed while the server was gone.
//!
//! Otherwise its first revision, which a mere expiry can cause, would lift a brake that it never knew of.

use anyhow::Result;

use super::export::Export;
use crate::clock;
use crate::publisher::Publisher;
use crate::refused::Refused;
use crate::throttle::Throttle;

/// For the start, before anything is exported.
pub fn adopt(export: &Export, publisher: &Publisher) -> Result<()> {
    let Some((revision, document)) = export.found(&publisher.keys) else { return Ok(()) };
    let Some(ours) = publisher.published.load_full() else { return Ok(()) };
    if !matches!(publisher.history.get(revision), Err(Refused::Missing(_))) {
        return Ok(());
    }
    let (now, reason) = (clock::now(), format!("found in the exported revision {revision}"));
    let mut unknown = Vec::new();
    for entry in document["throttles"].as_array().into_iter().flatten() {
        let throttle = Throttle::from_file(entry, Some(reason.as_str().into()), now)?;
        let is_ours = ours.revision.state.throttles.iter().any(|it| it.published() == throttle.published());
        unknown.extend((!is_ours && throttle.ends_at() > now).then_some(throttle));
    }
    if !unknown.is_empty() {
        publisher.adopt(unknown, revision)?;
    }
    Ok(())
}
