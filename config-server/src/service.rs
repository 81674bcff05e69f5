//! The parts of a running server.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::api::{FileStatus, Status};
use crate::clock;
use crate::delivery::Delivery;
use crate::fetches::FetchCounts;
use crate::publisher::Publisher;
use crate::throttle::brake_limit;
use crate::tokens::Tokens;
use crate::watcher::Watcher;

pub struct Service {
    pub publisher: Arc<Publisher>,
    pub watcher: Mutex<Watcher>,
    pub tokens: Tokens,
    pub delivery: Option<Delivery>,
    pub fetches: FetchCounts,
    /// Requests with no good token. They are not logged, or a stranger could fill the disk.
    pub unauthorized: AtomicU64,
}

impl Service {
    pub fn watcher(&self) -> MutexGuard<'_, Watcher> {
        self.watcher.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn status(&self, operator: String) -> Status {
        let Publisher { published, keys, file_status, .. } = &*self.publisher;
        let published = published.load();
        let revision = published.as_ref().map(|published| &published.revision);
        Status {
            revision: revision.map(|revision| revision.number),
            published_at: revision.map(|revision| clock::rfc3339(revision.published_at)),
            public_key: keys.signer.public_key(),
            public_keys: keys.public.clone(),
            throttles: self.publisher.throttles(clock::now()),
            policy_file: FileStatus::clone(&file_status.load()),
            delivery: self.delivery.as_ref().map(Delivery::status),
            operator,
            brake_limit: brake_limit(),
        }
    }
}
