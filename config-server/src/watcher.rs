//! Follows `policy.toml`, and clears out expired throttles.
//!
//! It reads the path over and over instead of asking the system for events. That survives every way of
//! saving (rename, truncate, a swapped symlink) and every kind of mount, and the file is small.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::api::FileStatus;
use crate::policy_file::{self, Diagnostic, Severity};
use crate::publisher::Publisher;
use crate::{clock, folder};

pub const TICK: Duration = Duration::from_millis(200);
/// The file must stay the same for this many ticks, since half of a save can be valid TOML.
const SETTLE_TICKS: u32 = 3;

pub struct Watcher {
    path: PathBuf,
    publisher: Arc<Publisher>,
    content: io::Result<Vec<u8>>,
    /// Until the content is acted on. `None` once it has been.
    ticks_left: Option<u32>,
    expiry_error: Option<String>,
}

impl Watcher {
    /// Publishes the file as it is now, if it can.
    pub fn start(path: PathBuf, publisher: Arc<Publisher>) -> Self {
        let content = folder::read_file(&path);
        let mut watcher = Self { path, publisher, content, ticks_left: None, expiry_error: None };
        watcher.publish();
        watcher.drop_expired();
        watcher
    }

    pub fn tick(&mut self) {
        let content = folder::read_file(&self.path);
        if content.as_ref().map_err(io::Error::kind) != self.content.as_ref().map_err(io::Error::kind) {
            (self.content, self.ticks_left) = (content, Some(SETTLE_TICKS));
        } else if self.ticks_left == Some(1) {
            self.publish();
        } else {
            self.ticks_left = self.ticks_left.map(|ticks| ticks - 1);
        }
        self.drop_expired();
    }

    fn publish(&mut self) {
        self.ticks_left = None;
        let status = match policy_file::read(&self.path, self.content.as_deref(), clock::now()) {
            Err(rejected) => FileStatus { published: false, problems: rejected.0 },
            Ok(file) => match self.publisher.take_file(&file) {
                Ok(()) => FileStatus { published: true, problems: file.warnings },
                Err(error) => {
                    // The file is fine, so it is tried again until the disk is.
                    self.ticks_left = Some(SETTLE_TICKS);
                    let (file, message) = (self.path.display().to_string(), error.to_string());
                    let problem =
                        Diagnostic { severity: Severity::Error, file, line: None, column: None, message };
                    FileStatus { published: false, problems: vec![problem] }
                }
            },
        };
        if *self.publisher.file_status.swap(Arc::new(status.clone())) != status {
            status.problems.iter().for_each(|problem| tracing::warn!("{problem}"));
            if !status.published {
                tracing::error!("{} was not published; the last good policy stays", self.path.display());
            }
        }
    }

    fn drop_expired(&mut self) {
        let error = self.publisher.drop_expired().err().map(|error| error.to_string());
        if let Some(error) = error.as_ref().filter(|&error| Some(error) != self.expiry_error.as_ref()) {
            tracing::error!("cannot clear out an expired throttle: {error}");
        }
        self.expiry_error = error;
    }
}
