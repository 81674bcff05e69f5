//! For a host whose HTTP library does not follow redirects below it, so that it sees each hop.

use super::resolve::resolve;
use super::settings::required;
use super::{Engine, Now};
use crate::policy::field::Field;
use crate::url::Location;
use crate::{CallInfo, CallOptions, SetupError};

/// Whether a config fetch goes on to the `Location` of an answer with this status.
pub fn is_followed(status: u16) -> bool {
    matches!(status, 301..=303 | 307 | 308)
}

/// What is left of a call for its next hop, whose first attempt is the rest of the one that was redirected.
#[derive(Debug, PartialEq)]
pub struct Left {
    pub deadline_ms: u64,
    /// `None` if no retry has been used up.
    pub max_attempts: Option<u32>,
}

impl Engine {
    /// For the bindings. It is not part of the stable API.
    #[doc(hidden)]
    pub fn left_after_redirect(
        &self,
        (method, url, options): (&str, &str, &CallOptions),
        spent_ms: u64,
        retries: u32,
        now: Now,
    ) -> Result<Left, SetupError> {
        let location = required(Location::parse(url))?;
        let call = CallInfo::new(method, location, options.operation.clone());
        let policy =
            resolve(&self.0.setup, &self.0.live.load(), call.target(options.priority), options, now.unix_ms);
        let attempts = policy.number(Field::MaxAttempts) as u32;
        Ok(Left {
            deadline_ms: policy.whole(Field::Deadline).saturating_sub(spent_ms),
            max_attempts: (retries > 0).then(|| attempts.saturating_sub(retries).max(1)),
        })
    }
}
