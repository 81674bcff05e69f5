//! An app that loops around the SDK multiplies its retries. Remembering the calls that gave up lets the
//! next identical one be charged as the retry that it is.

use super::digest;
use super::step::Request;
use super::table::{Table, Worth};
use crate::scan::Scan;

const MAX_REMEMBERED: usize = 4096;

/// What makes two calls the same call, hashed so that no credential or body is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity(u128);

impl Identity {
    /// `body` is `None` if the host cannot read it without using it up. Such a request has an identity
    /// only if it has an `Idempotency-Key`.
    pub fn of(request: &Request<'_>, body: Option<&[u8]>) -> Option<Self> {
        let [authorization, cookie] =
            ["authorization", "cookie"].map(|name| (request.headers)(name).unwrap_or_default());
        let (authorization, cookie) = (authorization.as_bytes(), cookie.as_bytes());
        let url = request.url.up_to(b"#");
        Some(Self(match request.idempotency_key() {
            Some(key) => digest::wide(&[authorization, cookie, key.as_bytes()]),
            None => digest::wide(&[authorization, cookie, request.method.as_bytes(), url.as_bytes(), body?]),
        }))
    }

    pub(super) fn in_pool(self, pool: &str) -> Self {
        Self(digest::wide(&[&self.0.to_le_bytes(), pool.as_bytes()]))
    }
}

/// Whether a request that shows no body may get one from the app's own transport, so that its body is unknown.
///
/// For the bindings. It is not part of the stable API.
pub fn may_hide_body(method: &str) -> bool {
    !["GET", "HEAD", "DELETE", "OPTIONS", "TRACE"].iter().any(|known| known.eq_ignore_ascii_case(method))
}

impl Request<'_> {
    pub(super) fn idempotency_key(&self) -> Option<String> {
        (self.headers)("idempotency-key").filter(|key| !key.trim().is_empty())
    }
}

/// What a repeat inherits from the call that it continues.
#[derive(Debug, Clone, Copy)]
pub(super) struct Lineage {
    /// The number of the next attempt.
    pub(super) number: u32,
    /// The one draw against `retry_percent`.
    pub(super) retry_roll: f64,
    pub(super) generated_key: Option<u128>,
    pub(super) may_have_been_processed: bool,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct GaveUp {
    pub(super) lineage: Lineage,
    pub(super) at: u64,
    /// When the server's hint ends; 0 without one.
    pub(super) not_before: u64,
    pub(super) free_retry: bool,
    /// It gave up with no window set, so it counts only under the document that this round brings.
    pub(super) pending_round: Option<u64>,
}

impl Worth for GaveUp {
    fn worth(&self) -> u64 {
        self.at
    }
}

pub(super) type Repeats = Table<Identity, GaveUp, MAX_REMEMBERED>;
