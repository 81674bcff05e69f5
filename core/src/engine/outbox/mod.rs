//! Writes that are kept until they can be delivered. For the bindings: it is not part of the stable API.
//!
//! The storage is the only truth, since other processes change it and this one may end at any moment. What is
//! kept here is only when to act next. [`Outbox`] says what a host has to do.

mod courier;
mod delivery;
mod label;
mod line;
mod verdict;
mod write;

use std::fmt;
use std::time::{Duration, UNIX_EPOCH};

use rand::RngExt;

use self::courier::{Flushes, Phase};
pub use self::courier::{Report, Step};
use self::label::Label;
pub use self::label::Listing;
use self::line::{Line, Subject};
pub use self::write::Write;
use super::resolve::own_pool;
use super::settings::required;
use super::{Engine, Now, stamp};
use crate::policy::field::Field;
use crate::time::DAY;
use crate::url::Location;
use crate::{CallOptions, Event, OutboxError, OutboxItem, Queued};

/// No good item is longer than this, so a host need not read further.
pub const MAX_ITEM_BYTES: u64 = 256 * 1024 * 1024;

/// One process's view of an outbox.
///
/// # What a host does
///
/// **Storage** is a set of names, each with bytes. Everything that shares it takes turns at two locks, both of
/// which must end with the process that holds them. The *edit lock* is held for each listing and each change, and
/// from the listing that is given to [`admit`](Self::admit), [`requeue`](Self::requeue) or
/// [`discard`](Self::discard) until their change is made. The *delivery lock* is held from a [`Step::List`] to the
/// next [`Step::Wait`].
///
/// **One loop** obeys [`next`](Self::next), and after each step delivers [`take_event`](Self::take_event) and
/// releases those whose flush [has ended](Self::last_flushed). Wake it after any other method that takes `&mut`.
pub struct Outbox {
    engine: Engine,
    /// Sorted by id.
    lines: Vec<Line>,
    phase: Phase,
    /// When to list again, even if nothing is due.
    look_at: u64,
    paused_until: u64,
    flushes: Flushes,
    event: Option<Event>,
}

/// A write to store as `head` and then its body, under `name`. It must be durable before the app is told.
#[derive(Debug)]
pub struct Admitted {
    pub name: String,
    pub head: String,
    pub queued: Queued,
}

impl Outbox {
    pub fn new(engine: Engine) -> Self {
        let (phase, flushes) = (Phase::Asleep, Flushes::default());
        Self { engine, lines: Vec::new(), phase, look_at: 0, paused_until: 0, flushes, event: None }
    }

    pub fn admit(
        &mut self,
        listing: Listing<'_>,
        mut write: Write,
        body: &[u8],
        now: Now,
    ) -> Result<Admitted, OutboxError> {
        let make_key = || stamp::uuid(self.engine.lock().keys.next());
        let location = write.prepare(&make_key).map_err(OutboxError::Invalid)?;
        let (subject, head) = (Subject::new(&write.method, location, &write.options), write.encode(body));
        let (policy, held) = (subject.policy(&self.engine, now), listing.status());
        let bytes = (head.len() + body.len()) as u64;
        for (field, holds, adds) in [
            (Field::OutboxMaxItems, held.pending + held.dead_letters, 1),
            (Field::OutboxMaxBytes, held.bytes, bytes),
        ] {
            let (name, most, dead) = (field.spec().name, policy.whole(field), held.dead_letters);
            if holds.saturating_add(adds) > most {
                return Err(OutboxError::Full(format!(
                    "`{name}` is {most}, it holds {holds}, and the write would add {adds} (dead letters: {dead})"
                )));
            }
        }

        // By the app's own pool, so that no document can change the order of writes.
        let (shared, target) = (&self.engine.0, subject.target());
        let line = write::checksum(&[own_pool(&shared.setup, &shared.live.load(), target).as_bytes()]);
        let id = self.engine.lock().random.random();
        let label = self.join(listing, Label { id, line, bytes, ..Label::default() }, now);
        let queued = Queued { id: label.id_text(), key: write.key().to_owned() };
        Ok(Admitted { name: label.name(), head, queued })
    }

    /// The rename that puts a dead letter at the back of the queue, as new but for its key. `None` if there is
    /// no such dead letter.
    pub fn requeue(&mut self, listing: Listing<'_>, id: &str, now: Now) -> Option<(String, String)> {
        let dead = listing.find(id).filter(|label| label.dead > 0)?;
        let Label { id, line, bytes, was_sent, .. } = dead;
        let label = self.join(listing, Label { id, line, bytes, was_sent, ..Label::default() }, now);
        Some((dead.name(), label.name()))
    }

    /// The name to remove, of an item that is dead or waiting. `None` if there is no such item.
    pub fn discard(&mut self, listing: Listing<'_>, id: &str, now: Now) -> Option<String> {
        let label = listing.find(id)?;
        if label.dead == 0 {
            let line = self.line(label.line);
            if line.head.is_some_and(|head| head.id == label.id) {
                line.expect_change(now.steady_ms);
            }
            self.look_at = 0;
        }
        Some(label.name())
    }

    /// Says that the device has a network again.
    pub fn reconnected(&mut self, now: Now) {
        let pending = self.pending();
        for line in &mut self.lines {
            line.reconnect(pending, self.engine.lock().roll(), now.steady_ms);
        }
    }

    /// Asks for what is queued by now to be tried at once. Returns the flush's number.
    pub fn flush(&mut self) -> u64 {
        self.paused_until = 0;
        self.flushes.ask()
    }

    /// The number of the last flush to end. One ends when each line is emptied of its items, or has met something
    /// to wait for.
    pub fn last_flushed(&self) -> u64 {
        self.flushes.ended
    }

    /// The event that the last step caused, if any.
    pub fn take_event(&mut self) -> Option<Event> {
        self.event.take()
    }

    /// Gives `label` the last place in the queue.
    fn join(&mut self, listing: Listing<'_>, label: Label, now: Now) -> Label {
        let (mut last_place, mut is_first) = (0, true);
        listing.each(&mut |other| {
            last_place = last_place.max(other.place);
            is_first &= other.dead > 0 || other.line != label.line;
        });
        let is_listing = matches!(self.phase, Phase::Listing);
        let line = self.line(label.line);
        if is_first {
            line.expect_change(now.steady_ms);
        }
        // Behind items that the loop knows of, it is found in its turn.
        if is_first || is_listing || line.count == 0 {
            self.look_at = 0;
        } else {
            line.count += 1;
        }
        Label { place: last_place.saturating_add(1), queued_at: now.unix_ms, ..label }
    }

    #[expect(clippy::indexing_slicing, reason = "it has just been found or inserted")]
    fn line(&mut self, id: u64) -> &mut Line {
        let index = self.lines.binary_search_by_key(&id, |line| line.id).unwrap_or_else(|index| {
            self.lines.insert(index, Line::new(id));
            index
        });
        &mut self.lines[index]
    }

    fn pending(&self) -> u64 {
        self.lines.iter().map(|line| line.count).sum()
    }
}

impl Engine {
    /// For a host that gathers a write's body, and has `bytes` of it: how many it may have before it asks again.
    /// It is an error if even an empty outbox would refuse so many.
    #[doc(hidden)]
    pub fn room_for_body(
        &self,
        (method, url, options): (&str, &str, &CallOptions),
        bytes: u64,
        now: Now,
    ) -> Result<u64, OutboxError> {
        let location = required(Location::parse(url)).map_err(OutboxError::Invalid)?;
        let field = Field::OutboxMaxBytes;
        let (name, most) =
            (field.spec().name, Subject::new(method, location, options).policy(self, now).whole(field));
        if bytes > most {
            return Err(OutboxError::Full(format!("`{name}` is {most}, and the body alone is longer")));
        }
        Ok(most)
    }
}

/// What the app is shown of the item that is stored under `name`.
pub fn describe(name: &str, stored: &[u8]) -> Option<OutboxItem> {
    let label = Label::parse(name)?;
    let (write, body_at) = Write::decode(stored).unwrap_or((Write::default(), stored.len()));
    Some(OutboxItem {
        id: label.id_text(),
        key: write.key().to_owned(),
        method: write.method,
        url: write.url,
        headers: write.headers,
        body: stored.get(body_at..)?.to_vec(),
        operation: write.options.operation,
        // Every platform's dates reach that far.
        queued_at: UNIX_EPOCH + Duration::from_millis(label.queued_at.min(2_000_000 * DAY)),
        deliveries: label.deliveries.try_into().unwrap_or(u32::MAX),
        status: label.status(),
        dead_reason: label.dead_reason(),
    })
}

impl fmt::Debug for Outbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outbox").field("pending", &self.pending()).finish_non_exhaustive()
    }
}
