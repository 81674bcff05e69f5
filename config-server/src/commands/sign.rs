//! `sign`: publishes by hand, for when the server is gone.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::api::{NewThrottle, Table};
use crate::cli::Sign;
use crate::delivery::export;
use crate::files::{self, Draft};
use crate::folder::Folder;
use crate::history::{History, Revision};
use crate::output::Output;
use crate::published::stamp;
use crate::throttle::{Throttle, brake_limit};
use crate::{as_client, clock, keys, policy_file};

pub fn run(folder: &Folder, options: &Sign, output: Output) -> Result<()> {
    let signer = match keys::given(options.key.key_file.as_ref())? {
        Some(signer) => signer,
        None => folder.signer().context("there is no key to sign with; give one with --key-file")?,
    };
    let (now, public_key) = (clock::now(), signer.public_key());
    let (mut document, warnings) = policy_file::document_in(&options.file, now)?;
    warnings.iter().for_each(|warning| output.note(warning));
    if let Some(duration) = options.brake {
        add_brake(&mut document, duration, now)?;
    }

    // The folder may be absent, or be what broke. It only advises.
    if folder.known_keys().is_ok_and(|known| !known.is_empty() && !known.contains(&public_key)) {
        output.warn(format_args!("{public_key} is not one of the keys in {}", folder.path().display()));
    }
    let newest = History::of(folder).newest().inspect_err(|error| output.warn(format_args!("{error:#}")));
    let newest = newest.ok().flatten();
    for id in newest.iter().flat_map(|newest| left_out(newest, &document, now)) {
        output.warn(format_args!("the throttle {id} is in force and is not in this file, so this lifts it"));
    }
    let replaced = options.out.as_deref().and_then(|out| files::read_file(out).ok());
    let earlier = [
        document["revision"].as_u64(),
        newest.map(|newest| newest.number),
        replaced.and_then(|body| as_client::revision(&[], &body).ok().flatten()),
    ];
    let last = earlier.into_iter().flatten().filter(|&revision| as_client::is_plausible(revision)).max();
    let (revision, document) = stamp(document, last.unwrap_or(0), now)?;
    let signed = signer.sign(&document);
    as_client::revision(std::slice::from_ref(&public_key), signed.as_bytes())?;

    let result = json!({ "revision": revision, "public_key": public_key, "signed": signed });
    let Some(out) = &options.out else {
        output.note(format_args!("Signed revision {revision} with the key {public_key}."));
        output.result(&result, signed);
        return Ok(());
    };
    let is_a_document = |old: Vec<u8>| old.is_empty() || as_client::is_signed_form(&old);
    anyhow::ensure!(
        files::read_if_present(out).is_ok_and(|old| old.is_none_or(is_a_document)),
        "{} exists and is not a signed document, so it was left alone",
        out.display()
    );
    let written = export::draft(out, signed.as_bytes()).and_then(Draft::replace);
    written.with_context(|| format!("cannot write {}", out.display()))?;
    output.result(
        &result,
        format_args!("Wrote revision {revision} to {}, signed with {public_key}.", out.display()),
    );
    Ok(())
}

fn add_brake(document: &mut Value, duration: Duration, now: u64) -> Result<()> {
    let request = NewThrottle {
        when: Table::new(),
        limit: brake_limit(),
        duration_ms: clock::millis(duration),
        release_ms: 0,
        reason: "signed by hand".to_owned(),
        confirm_shedding: false,
    };
    let mut throttles = document["throttles"].as_array().cloned().unwrap_or_default();
    throttles.push(Throttle::from_request(request, "", now)?.published());
    document["throttles"] = throttles.into();
    Ok(())
}

/// The ids of the throttles in force that `document` lacks.
fn left_out<'a>(newest: &'a Revision, document: &Value, now: u64) -> Vec<&'a str> {
    let is_kept =
        |id: &str| document["throttles"].as_array().into_iter().flatten().any(|kept| kept["id"] == id);
    let in_force = newest.state.throttles.iter().filter(|throttle| throttle.ends_at() > now);
    in_force.map(|throttle| throttle.id.as_str()).filter(|id| !is_kept(id)).collect()
}
