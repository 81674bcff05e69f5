//! Lets a call that frees a slot wake the one that is waiting for it, and no other.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

#[derive(Default)]
pub(super) struct Wakeups(Mutex<Running>);

#[derive(Default)]
struct Running {
    last_id: u64,
    /// It has a row for each call that is running, and no other.
    calls: BTreeMap<u64, Sleeper>,
}

#[derive(Default)]
struct Sleeper {
    /// Kept for a call that has not fallen asleep yet.
    is_woken: bool,
    waker: Option<Waker>,
}

pub(super) struct Wakeup<'a> {
    all: &'a Wakeups,
    id: u64,
}

impl Wakeups {
    pub(super) fn register(&self) -> Wakeup<'_> {
        let mut running = self.lock();
        let id = running.last_id + 1;
        running.last_id = id;
        running.calls.insert(id, Sleeper::default());
        Wakeup { all: self, id }
    }

    pub(super) fn wake(&self, ids: &[u64]) {
        for id in ids {
            let waker = self.lock().calls.get_mut(id).and_then(|sleeper| {
                sleeper.is_woken = true;
                sleeper.waker.take()
            });
            waker.into_iter().for_each(Waker::wake);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Running> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Wakeup<'_> {
    pub(super) fn id(&self) -> u64 {
        self.id
    }

    pub(super) async fn woken(&self) {
        poll_fn(|context| {
            let mut running = self.all.lock();
            let sleeper = running.calls.entry(self.id).or_default();
            sleeper.waker = Some(context.waker().clone());
            if std::mem::take(&mut sleeper.is_woken) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}

impl Drop for Wakeup<'_> {
    fn drop(&mut self) {
        // Its waker is dropped after the lock is.
        let _sleeper = self.all.lock().calls.remove(&self.id);
    }
}
