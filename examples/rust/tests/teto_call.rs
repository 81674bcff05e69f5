use std::process::Command;

use teto_tests::{Reply, Server, in_an_hour};

fn teto_call(arguments: &[&str]) -> (bool, String, String) {
    let run =
        Command::new(env!("CARGO_BIN_EXE_teto-call")).args(arguments).env("NO_PROXY", "*").output().unwrap();
    (run.status.success(), String::from_utf8(run.stdout).unwrap(), String::from_utf8(run.stderr).unwrap())
}

#[test]
fn it_prints_each_attempt_and_then_the_body() {
    let api =
        Server::new([Reply::status(429).header("retry-after", "0.01"), Reply::status(201).body("made")]);
    let (succeeded, body, log) = teto_call(&[&api.url(), "-d", "x=1", "-H", "X-Shop: 7"]);
    assert!(succeeded, "{log}");
    assert_eq!((body.as_str(), api.header("x-shop")), ("made", vec!["7".to_owned(); 2]));
    for line in
        ["attempt 0: sending POST", "429 Too Many", "attempt 1", "201 Created", "success after 2 attempts"]
    {
        assert!(log.contains(line), "{line} is not in {log}");
    }
}

#[test]
fn it_obeys_and_explains_a_throttle() {
    let throttle =
        serde_json::json!({ "id": "t7", "limit": { "max_attempts": 1 }, "expires_at": in_an_hour() });
    let config =
        Server::new([Reply::status(200).body(serde_json::json!({ "schema": 1, "throttles": [throttle] }))]);
    let api = Server::new([Reply::status(503)]);

    let (succeeded, _, log) = teto_call(&[&api.url(), "--config-url", &config.url()]);
    assert!(!succeeded && log.contains("throttled after 1 attempt"), "{log}");
    let (_, table, _) = teto_call(&[&api.url(), "--config-url", &config.url(), "--explain"]);
    assert!(
        table.lines().any(|line| line.starts_with("max_attempts") && line.ends_with("throttle t7")),
        "{table}"
    );
    assert_eq!(api.count(), 1);
}
