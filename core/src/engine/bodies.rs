//! How much of a body a host holds in memory, and how long it waits for one.
//!
//! A streamed response that is retried may yet be the call's last, so a host that cannot leave it open reads it
//! ahead. That holds up the call no longer than the failed attempt's own time limit.

/// The most that a whole body may hold, unless the app says otherwise.
pub const MAX_BODY_BYTES: usize = 128 * 1024 * 1024;

/// A host that must copy a request's body to identify it leaves a longer one unknown.
pub const MAX_COPIED_BYTES: usize = 1024 * 1024;

/// How much is read ahead in Kotlin and JavaScript, which may be on a phone. Python takes as much as a whole body.
pub const KEPT_BYTES: usize = 1024 * 1024;

/// How long reading ahead may hold up a retry in Python. In JavaScript it holds up none.
pub const DRAIN_MS: u64 = 1000;

/// The same in Kotlin, where a user may be waiting.
pub const DEVICE_DRAIN_MS: u64 = 250;
