//! For a host whose HTTP library follows redirects above it, so that each hop is a call of its own.

use super::resolve::resolve;
use super::settings::NOT_A_URL;
use super::{Engine, Now};
use crate::policy::field::Field;
use crate::url::Location;
use crate::{CallInfo, CallOptions, SetupError};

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
        let location = Location::parse(url).ok_or_else(|| SetupError::new("url", NOT_A_URL))?;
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
