//! Takes each attempt through its pool, and gives its place back on every way out.

use std::time::Duration;

use super::{Call, Context, Decision, Phase};
use crate::engine::State;
use crate::engine::classify::Classified;
use crate::engine::pool::{Asking, Stage};
use crate::engine::resolve::Effective;
use crate::policy::field::Field;
use crate::time::millis;
use crate::{BreakerState, Event};

/// A timeout says nothing about the pool if the deadline left the attempt less time than this.
const FAIR_TIME_MS: u64 = 100;

impl Call {
    /// For a call that `admit` or `retry` would send.
    pub(super) fn defend(&mut self, context: &mut Context<'_>) -> Decision {
        let (policy, now_ms) = (context.policy, context.now.steady_ms);
        // A new document may have moved the call to another pool while it waited.
        let name = policy.pool(self.info.origin());
        if self
            .hold
            .as_ref()
            .is_some_and(|hold| *hold.pool != *name || context.state.pools.of(hold).is_none())
        {
            self.release(context.state);
        }
        let (pools, name) = (&mut context.state.pools, policy.pool(self.info.origin()));
        let hold = self.hold.get_or_insert_with(|| pools.enter(name));
        let Some(pool) = pools.of(hold) else { return Decision::Send };
        let before = pool.breaker_state();
        let advanced =
            pool.advance(hold, &Asking { id: self.id, policy, now_ms, deadline: context.deadline });
        self.note_change(before, pool.breaker_state());
        match advanced {
            Ok(None) => Decision::Send,
            Ok(Some(time)) => Decision::WaitUntil(time),
            Err(refusal) => {
                self.release(context.state);
                self.refuse(refusal.reason, policy.layer(refusal.by), refusal.retry_after_ms, context)
            }
        }
    }

    /// Tells the pool how the attempt went, and frees its slot.
    pub(super) fn settle(&mut self, ended: &Ended, policy: &Effective, state: &mut State, now_ms: u64) {
        if let Some(hold) = &self.hold
            && let Stage::InFlight { since, epoch } = hold.stage
        {
            let Classified { finished, free_retry, .. } = ended.classified;
            // A stranger may have chosen an inherited deadline, and must not open the breaker for everyone.
            let fair_ms =
                match self.inherited_deadline() < self.began.saturating_add(policy.whole(Field::Deadline)) {
                    true => (policy.whole(Field::AttemptTimeout) / 2).min(policy.whole(Field::BreakerSlow)),
                    false => FAIR_TIME_MS,
                };
            let had_no_chance = ended.cut_by_deadline && now_ms.saturating_sub(since) < fair_ms;
            let says_nothing = free_retry || had_no_chance || finished.is_some() && !ended.was_answered;
            let roll = epoch.map_or(0.0, |_| state.roll());
            if let Some(pool) = state.pools.of(hold).filter(|_| !says_nothing) {
                let before = pool.breaker_state();
                pool.learn(hold, finished.is_none(), policy, roll, now_ms);
                self.note_change(before, pool.breaker_state());
            }
        }
        self.release(state);
    }

    pub(super) fn release(&mut self, state: &mut State) {
        if let Some(hold) = self.hold.take()
            && let Some(pool) = state.pools.of(&hold)
        {
            pool.release(&hold, &mut self.woken);
        }
    }

    fn note_change(&mut self, before: BreakerState, state: BreakerState) {
        if let Some(hold) = self.hold.as_ref().filter(|_| state != before) {
            self.pool_events.push(Event::Breaker { pool: hold.pool.as_ref().to_owned(), state });
        }
    }

    /// Says when it is worth trying again. A server's hint that has longer to run stands.
    pub(super) fn advise(&mut self, wait_ms: u64, now_ms: u64) {
        let hint_left = match (&self.phase, self.outcome.retry_after) {
            (Phase::Failed(failed), Some(hint)) => {
                failed.at.saturating_add(millis(hint)).saturating_sub(now_ms)
            }
            _ => 0,
        };
        self.outcome.retry_after =
            Some(wait_ms.max(hint_left)).filter(|&ms| ms > 0).map(Duration::from_millis);
    }
}

/// How an attempt ended.
pub(super) struct Ended {
    pub(super) classified: Classified,
    pub(super) was_answered: bool,
    pub(super) cut_by_deadline: bool,
}
