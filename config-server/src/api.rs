//! The admin API's messages, shared by the server and the commands.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::clock;
use crate::policy_file::Diagnostic;
use crate::throttle::Throttle;

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewThrottle {
    #[serde(default)]
    pub when: Map<String, Value>,
    pub limit: Map<String, Value>,
    pub duration_ms: u64,
    #[serde(default)]
    pub release_ms: u64,
    pub reason: String,
    #[serde(default)]
    pub confirm_shedding: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lift {
    #[serde(default)]
    pub over_ms: u64,
    /// Required to lift everything, so that a script with an empty id cannot.
    #[serde(default)]
    pub all: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ThrottleView {
    pub id: String,
    pub when: Map<String, Value>,
    pub limit: Map<String, Value>,
    pub expires_at: String,
    /// By the server's clock. 0 while it is being released.
    pub expires_in_ms: u64,
    pub release_ms: u64,
    pub reason: String,
}

impl ThrottleView {
    pub fn of(throttle: &Throttle, now: u64) -> Self {
        let Throttle { id, when, limit, expires_at, release_ms, reason } = throttle.clone();
        let expires_in_ms = expires_at.saturating_sub(now);
        Self { id, when, limit, expires_at: clock::rfc3339(expires_at), expires_in_ms, release_ms, reason }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Created {
    pub revision: Option<u64>,
    #[serde(flatten)]
    pub throttle: ThrottleView,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Lifted {
    pub revision: Option<u64>,
    pub lifted: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    /// `None` until something has been published.
    pub revision: Option<u64>,
    pub published_at: Option<String>,
    pub public_key: String,
    pub throttles: Vec<ThrottleView>,
    pub policy_file: FileStatus,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FileStatus {
    /// Whether the file, as it now is, is what clients get.
    pub published: bool,
    pub problems: Vec<Diagnostic>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub error: String,
}
