//! What a try at delivering comes to.

use crate::time::{DAY, millis};
use crate::{FailureKind, Outcome, StopReason};

/// One absurd hint must not close a pool's line for good.
pub(super) const MAX_HOLD_MS: u64 = DAY;

/// Only the first three use up a delivery.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Delivered,
    Rejected,
    Failed,
    /// The server said to stay away for this long.
    ToldToWait(u64),
    /// It was not sent, and is worth trying again after this long.
    Refused(u64),
    /// It did not get through to the API.
    Offline,
}

impl Verdict {
    /// `is_last` says that the item has no delivery left after this one.
    pub(super) fn of(outcome: &Outcome, is_last: bool) -> Self {
        let advice_ms = outcome.retry_after.map(|hint| millis(hint).min(MAX_HOLD_MS));
        match (outcome.stop, outcome.failure, advice_ms) {
            _ if outcome.attempts == 0 => Self::Refused(advice_ms.unwrap_or(0)),
            (StopReason::Success, ..) => Self::Delivered,
            // Closing the outbox must not make a dead letter.
            (StopReason::Cancelled, ..) if is_last => Self::Offline,
            (_, Some(FailureKind::ConnectionRetired), _) => Self::Refused(0),
            // Over https, a captive portal shows as a bad certificate.
            (_, Some(FailureKind::Offline | FailureKind::Certificate), _) => Self::Offline,
            // With no network, most platforms fail at the name lookup, and a hook fails to get its token.
            (_, Some(_), None) if !outcome.may_have_been_processed => Self::Offline,
            (StopReason::NotRetryable, ..) => Self::Rejected,
            (.., Some(hint_ms)) => Self::ToldToWait(hint_ms),
            // The app's next version can deliver it.
            (StopReason::UpgradeRequired, ..) => Self::ToldToWait(1),
            _ if outcome.status == Some(429) => Self::ToldToWait(1),
            _ => Self::Failed,
        }
    }
}
