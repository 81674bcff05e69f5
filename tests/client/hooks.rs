use std::time::Duration;

use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use serde_json::json;
use teto::{StopReason, Verdict};
use teto_tests::{Reply, Server};

use crate::*;

#[tokio::test]
async fn a_classifier_overrules_the_status_and_the_body_but_not_the_rules_for_writes() {
    let client = builder().classifier(|result| match result.body {
        b"try again" => Some(Verdict::Retry),
        _ if result.headers?.contains_key("x-quota") => Some(Verdict::Stop),
        _ => None,
    });
    let (client, api) = (client.build().unwrap(), Server::new([]));
    let spent = Reply::status(429).header("x-quota", "0").body(json!({ "repetivel": true }));
    for (request, reply, wanted) in [
        (client.get(api.url()), Reply::status(200).body("try again"), (StopReason::AttemptsExhausted, 4)),
        (client.post(api.url()), Reply::status(200).body("try again"), (StopReason::UnsafeToRetry, 1)),
        (client.get(api.url()), spent, (StopReason::NotRetryable, 1)),
        (client.get(api.url()).max_attempts(2), Reply::status(503), (StopReason::AttemptsExhausted, 2)),
    ] {
        api.play([reply]);
        let outcome = *request.send().await.unwrap().outcome();
        assert_eq!((outcome.stop, outcome.attempts), wanted);
    }
}

#[tokio::test]
async fn each_attempt_is_signed_afresh_over_its_stamps() {
    let client = builder().sign(|mut attempt| async move {
        let signature = format!("over {}", attempt.request().headers()["x-tentativa"].to_str()?);
        attempt.request_mut().headers_mut().append("x-signature", signature.parse()?);
        Ok(attempt)
    });
    let (client, api) = (client.build().unwrap(), Server::new([Reply::status(503), Reply::status(200)]));
    client.get(api.url()).send().await.unwrap();
    client.get(api.url()).bypass().send().await.unwrap();
    assert_eq!(api.header("x-signature"), ["over 0", "over 1", ""]);
}

#[tokio::test]
async fn a_signer_that_fails_or_hangs_sends_nothing() {
    let api = Server::new([]);
    let failing = builder().sign(|_| async { Err("the vault is sealed".into()) }).build().unwrap();
    let error = failing.post(api.url()).send().await.unwrap_err();
    assert!(
        error.to_string().contains("not_retryable after 1 attempt: invalid request: the vault is sealed"),
        "{error}"
    );

    let hanging = builder().sign(|_| std::future::pending()).build().unwrap();
    let error = hanging.post(api.url()).deadline(Duration::from_millis(50)).send().await.unwrap_err();
    assert_eq!(
        (error.outcome().stop, error.outcome().may_have_been_processed, api.count()),
        (StopReason::Deadline, false, 0)
    );
}

#[tokio::test]
async fn a_listener_that_panics_stops_neither_calls_nor_polling() {
    let (config, events) = (
        Server::new([1, 2, 3].map(|n| Reply::status(200).body(json!({ "schema": 1, "revision": n })))),
        Events::default(),
    );
    let client = builder()
        .config_url(config.url())
        .on_event(|_| panic!("a bug in the app"))
        .on_event(events.listener());
    let client = client.build().unwrap();
    while client.refresh().await != Ok(Some(3)) {}
    assert!(client.get(config.url()).send().await.is_ok());
    assert!(events.mention("config applied, revision 3") && events.mention("success after 1 attempt"));
}

#[tokio::test]
async fn calls_and_attempts_are_counted() {
    let (api, recorder) =
        (Server::new([Reply::status(503), Reply::status(503), Reply::status(200)]), DebuggingRecorder::new());
    let _installed = metrics::set_default_local_recorder(&recorder);
    client().get(api.url()).send().await.unwrap();
    let counted = recorder.snapshotter().snapshot().into_vec().into_iter().map(|(key, _, _, value)| {
        (format!("{} {}", key.key().name(), key.key().labels().next().unwrap().value()), value)
    });
    let wanted =
        [("teto_attempts_total first", 1), ("teto_attempts_total retry", 2), ("teto_calls_total success", 1)];
    assert_eq!(
        counted.collect::<Vec<_>>(),
        wanted.map(|(name, count)| (name.to_owned(), DebugValue::Counter(count)))
    );
}

#[tokio::test]
async fn a_signers_error_on_a_retry_is_not_hidden_by_the_earlier_response() {
    let client = builder()
        .sign(|attempt| async { if attempt.number() == 0 { Ok(attempt) } else { Err("no token".into()) } });
    let api = Server::new([Reply::status(504)]);
    let response = client.build().unwrap().get(api.url()).send().await.unwrap();
    assert_eq!(
        (response.status().as_u16(), response.failure_cause().unwrap().to_string().as_str()),
        (504, "no token")
    );
}
