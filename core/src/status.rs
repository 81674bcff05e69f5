//! What a client knows of its config.

use std::time::Duration;

use crate::DocumentError;

/// A snapshot of a client's remote config.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Status {
    /// The revision in force, if there is a document and it has one.
    pub revision: Option<u64>,
    /// The time since a config host last sent or confirmed the document. `None` if there is no document.
    pub age: Option<Duration>,
    /// Why the last fetch failed. `None` after one that worked.
    pub last_error: Option<FetchError>,
    /// The throttles that apply to this install now. Each may be limited to some calls.
    pub throttles: Vec<ActiveThrottle>,
}

/// A throttle in force.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ActiveThrottle {
    /// Its id in the document.
    pub id: String,
    /// Each field that it limits, with the value, such as `("max_attempts", "1")`.
    pub limits: Vec<(&'static str, String)>,
    /// The time until it ends on this install.
    pub remaining: Duration,
}

/// Why the config document could not be updated.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum FetchError {
    /// The client was built without a config URL.
    #[error("the client has no config URL")]
    NoConfigUrl,
    /// No whole answer came.
    #[error("the config host did not answer: {0}")]
    Transport(String),
    /// The answer had this status and no document.
    #[error("the config host answered with status {0}")]
    Status(u16),
    /// The document was refused.
    #[error("the document was refused: {0}")]
    Refused(DocumentError),
}
