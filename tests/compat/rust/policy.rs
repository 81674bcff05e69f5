use std::collections::HashSet;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::Hash;

use teto::{
    BreakerState, CallOptions, Client, DeadReason, Explanation, FailureKind, Policy, Priority, Rule, Setting,
    SetupError, Source, StopReason, When,
};

use crate::{builder, ms};

#[test]
fn each_setter_sets_its_field() {
    let policy = Policy::new()
        .max_attempts(1)
        .deadline(ms(2))
        .attempt_timeout(ms(3))
        .connect_timeout(ms(4))
        .base_delay(ms(5))
        .max_delay(ms(6))
        .min_delay(ms(7))
        .retry_percent(8.0)
        .repeat_window(ms(9))
        .budget_reserve(10)
        .budget_ratio(11.0)
        .breaker_window(12)
        .breaker_min_calls(13)
        .breaker_failure_percent(14.0)
        .breaker_slow(ms(15))
        .breaker_slow_percent(16.0)
        .breaker_open(ms(17))
        .breaker_probes(18)
        .max_concurrent(19)
        .max_queue(ms(20))
        .rate_limit_per_second(21.0)
        .rate_limit_burst(22)
        .outbox_max_items(23)
        .outbox_max_bytes(24)
        .outbox_max_deliveries(25)
        .outbox_max_age(ms(26))
        .outbox_spread(ms(27))
        .outbox_max_spread(ms(28))
        .outbox_gap(ms(29))
        .outbox_retry_delay(ms(30))
        .budget_enabled(false)
        .breaker_enabled(true)
        .pool("own");
    let client = builder().policy(policy).build().unwrap();
    let explanation: Explanation = client.explain(client.get("http://127.0.0.1")).unwrap();
    let names = "max_attempts deadline_ms attempt_timeout_ms connect_timeout_ms base_delay_ms max_delay_ms
        min_delay_ms retry_percent repeat_window_ms budget.reserve budget.ratio breaker.window breaker.min_calls
        breaker.failure_percent breaker.slow_ms breaker.slow_percent breaker.open_ms breaker.probes max_concurrent
        max_queue_ms rate_limit.per_second rate_limit.burst outbox.max_items outbox.max_bytes outbox.max_deliveries
        outbox.max_age_ms outbox.spread_ms outbox.max_spread_ms outbox.gap_ms outbox.retry_delay_ms
        budget.enabled breaker.enabled pool";
    let values = (1..=30).map(|number| number.to_string()).chain(["false", "true", "own"].map(String::from));
    for (wanted, expected) in names.split_whitespace().zip(values) {
        let Setting { name, value, source, .. } = explanation.get(wanted).unwrap();
        assert_eq!((*name, value, source), (wanted, &expected, &Source::App));
    }
    assert!(explanation.revision.is_none() && explanation.settings.len() >= 35);
    assert!(explanation.to_string().contains("app policy"));
}

#[test]
fn rules_are_typed_or_loaded() {
    let when = When::new().host("127.0.0.1").path_prefix("/pay").method("GET").operation("pay");
    let typed =
        Rule::new(when.priority(Priority::Critical), Policy::from_json(r#"{"max_attempts": 2}"#).unwrap());
    let loaded: Rule =
        serde_json::from_str(r#"{"when": {"method": "PUT"}, "set": {"max_attempts": 3}}"#).unwrap();
    let policy: Policy = serde_json::from_str("{}").unwrap();
    let client = builder().policy(policy).rule(typed).rule(loaded).build().unwrap();
    let source = |request| client.explain(request).unwrap().get("max_attempts").unwrap().source.clone();

    let (url, pay) =
        ("http://127.0.0.1/pay", CallOptions::new().operation("pay").priority(Priority::Critical));
    assert_eq!(source(client.get(url).options(pay)), Source::AppRule(0));
    assert_eq!(source(client.put(url)), Source::AppRule(1));
    assert_eq!(source(client.get(url)), Source::Default);
    assert_eq!(source(client.get(url).max_attempts(1)), Source::Call);
    let remote = [Source::Document, Source::DocumentRule(1), Source::Throttle("t".to_owned())];
    assert_eq!(
        remote.map(|source| source.to_string()),
        ["document policy", "document rules[1]", "throttle t"]
    );

    let mistake: SetupError = builder().policy(Policy::default().max_attempts(0)).build().unwrap_err();
    assert_eq!(mistake.field(), "policy.max_attempts");
}

fn names<T: Copy + Debug + Display + Eq + Hash>(all: &[T], name: fn(T) -> &'static str) -> String {
    assert_eq!(all.iter().collect::<HashSet<_>>().len(), all.len());
    all.iter().map(|&one| name(one)).collect::<Vec<_>>().join(" ")
}

#[test]
fn names_stay() {
    use StopReason::*;
    let after_an_attempt =
        [Success, NotRetryable, Deadline, UnsafeToRetry, BodyNotReplayable, AttemptsExhausted];
    let expected = "success not_retryable deadline unsafe_to_retry body_not_replayable attempts_exhausted";
    assert_eq!(names(&after_an_attempt, StopReason::as_str), expected);
    let expected = "throttled budget_exhausted cancelled upgrade_required";
    assert_eq!(
        names(&[Throttled, BudgetExhausted, Cancelled, UpgradeRequired], StopReason::as_str),
        expected
    );
    let expected = "shed repeated circuit_open rate_limited bulkhead_full";
    assert_eq!(
        names(&[Shed, Repeated, CircuitOpen, RateLimited, BulkheadFull], StopReason::as_str),
        expected
    );

    use FailureKind::*;
    let failures = [Timeout, Network, Offline, ConnectionRetired, Certificate, InvalidRequest, TooLarge];
    let expected = "timeout network offline connection_retired certificate invalid_request too_large";
    assert_eq!(names(&failures, FailureKind::as_str), expected);
    assert_eq!(FailureKind::named("offline"), Some(Offline));

    use {BreakerState::*, DeadReason::*, Priority::*};
    assert_eq!(names(&[Closed, Open, HalfOpen], BreakerState::as_str), "closed open half_open");
    let expected = "rejected deliveries_exhausted expired corrupt";
    assert_eq!(names(&[Rejected, DeliveriesExhausted, Expired, Corrupt], DeadReason::as_str), expected);
    assert_eq!(names(&[Critical, Normal, Sheddable], Priority::as_str), "critical normal sheddable");
    assert_eq!(("normal".parse(), BreakerState::default()), (Ok(Priority::default()), Closed));
}

/// Losing one of these traits would break an app as surely as losing a method.
const _: () = {
    const fn shared<T: Clone + Debug + Send + Sync + 'static>() {}
    const fn error<T: Error + Send + Sync + 'static>() {}
    shared::<(Client, teto::Outbox, teto::SharedLimits, teto::engine::Engine, teto_guard::Guard)>();
    shared::<(Policy, Rule, When, CallOptions, teto::Event, teto::CallInfo, teto::Status, Explanation)>();
    error::<teto::Error>();
    error::<SetupError>();
    error::<teto::FetchError>();
    error::<teto::DocumentError>();
    error::<teto::OutboxError>();
    error::<teto_guard::SetupError>();
};
