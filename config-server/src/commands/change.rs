//! `brake`, `throttle`, `extend`, `lift` and `rollback`.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::{Method, RequestBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Context;
use super::flags::{limit_of, when_of};
use super::remote::{Remote, is_dots};
use super::status::describe;
use crate::api::{Changed, Extend, Lift, Lifted, NewThrottle, Rollback, RolledBack, Table, ThrottleView};
use crate::cli::{Change, Scope};
use crate::clock::{in_words, millis};
use crate::output::Output;
use crate::throttle::{brake_limit, sheds};
use crate::words;

pub fn run(command: Change, context: &Context) -> Result<()> {
    let operator = Operator { remote: Remote::new(context)?, output: context.output };
    match command {
        Change::Brake(scope) => operator.throttle(brake_limit(), scope),
        Change::Throttle { limits, scope } => operator.throttle(limit_of(&limits), scope),
        Change::Extend { id, duration, reason } => {
            operator.extend(&id, &Extend { duration_ms: millis(duration), reason })
        }
        Change::Lift { id, all, over } => operator.lift(id, all, over),
        Change::Rollback { revision, reason } => {
            operator.roll_back(&Rollback { to: revision, seen: None, reason })
        }
    }
}

struct Operator {
    remote: Remote,
    output: Output,
}

impl Operator {
    fn throttle(&self, limit: Table, scope: Scope) -> Result<()> {
        let when = when_of(&scope.target);
        if sheds(&limit) && !scope.yes {
            self.confirm_shedding(&limit, &when, scope.duration)?;
        }
        let request = NewThrottle {
            when,
            limit,
            duration_ms: millis(scope.duration),
            release_ms: scope.release.map_or(0, millis),
            reason: scope.reason,
            confirm_shedding: true,
        };
        self.publish_throttle(self.remote.request(Method::POST, &["throttles"]).json(&request))
    }

    fn confirm_shedding(&self, limit: &Table, when: &Table, duration: Duration) -> Result<()> {
        ensure!(
            io::stdin().is_terminal(),
            "shedding makes users' calls fail unsent; pass --yes to confirm it"
        );
        self.output.note(format_args!(
            "During the next {}, for {}:\n{} Go on? [y/N]",
            in_words(millis(duration)),
            words::who(when),
            words::effects(limit, when).join(" ")
        ));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        ensure!(
            matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
            "not confirmed; nothing was published"
        );
        Ok(())
    }

    fn extend(&self, id: &str, request: &Extend) -> Result<()> {
        ensure!(!is_dots(id), "name a throttle");
        self.publish_throttle(self.remote.request(Method::POST, &["throttles", id, "extend"]).json(request))
    }

    fn publish_throttle(&self, request: RequestBuilder) -> Result<()> {
        self.publish(request, |revision, throttle: &ThrottleView| {
            let (id, flag) = (&throttle.id, &self.remote.flag);
            format!(
                "Published revision {revision}.\n{}\nTo end it: teto-config lift {id} {flag}",
                describe(throttle)
            )
        })
    }

    fn lift(&self, id: Option<String>, all: bool, over: Option<Duration>) -> Result<()> {
        ensure!(!id.as_deref().is_some_and(is_dots), "name a throttle, or pass --all");
        let over_ms = over.map_or(0, millis);
        let path: Vec<_> = ["throttles"].into_iter().chain(id.as_deref()).collect();
        let request = self.remote.request(Method::DELETE, &path).query(&Lift { over_ms, all });
        self.publish(request, |revision, Lifted { lifted }| {
            let ids = lifted.join(", ");
            match over_ms {
                _ if ids.is_empty() => "No throttle was in force.".to_owned(),
                0 => format!("Lifted {ids}. Revision {revision} is in force."),
                _ => format!(
                    "Releasing {ids} over {} at most. Revision {revision} is in force.",
                    in_words(over_ms)
                ),
            }
        })
    }

    fn roll_back(&self, request: &Rollback) -> Result<()> {
        self.publish(
            self.remote.request(Method::POST, &["rollback"]).json(request),
            |revision, RolledBack { to, .. }| {
                format!(
                    "Published revision {revision}, with the policy of {to}. policy.toml matches it, \
                 and the throttles are as they were."
                )
            },
        )
    }

    /// The warnings come last, where they are seen.
    fn publish<T: Serialize + DeserializeOwned>(
        &self,
        request: RequestBuilder,
        text: impl FnOnce(u64, &T) -> String,
    ) -> Result<()> {
        let changed: Changed<T> = self.remote.send(request)?;
        self.output.result(&changed, text(changed.revision.unwrap_or_default(), &changed.what));
        changed.warnings.iter().for_each(|warning| self.output.warn(warning));
        Ok(())
    }
}
