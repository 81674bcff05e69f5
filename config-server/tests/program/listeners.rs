use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use teto_tests::eventually;

use crate::rig::*;

const THROTTLE: &str = r#"{"limit":{"max_attempts":1},"duration_ms":60000,"reason":"x"}"#;

#[test]
fn caches_and_pages_get_what_they_need() {
    let site = Site::new();
    let server = site.serve();
    let get = |request, headers: &str| http(&server.public, request, headers, "");
    let signed = get("GET /v1/config", "");
    let held = format!("if-none-match: \"x\", W/{}\r\n", signed.header("etag"));
    let unchanged = get("GET /v1/config", &held);
    for answer in [&signed, &unchanged] {
        assert_eq!(
            (answer.header("etag"), answer.header("cache-control")),
            (signed.header("etag"), "public, max-age=1")
        );
        assert!(
            answer.header("access-control-expose-headers").starts_with("Date, Age")
                && !answer.header("date").is_empty()
        );
    }
    assert_eq!(
        [unchanged.status, get("GET /v1/config.json", &held).status, get("OPTIONS /v1/config", "").status],
        [304, 200, 204]
    );
    site.json(&BRAKE);
    assert_eq!(get("GET /v1/config", &held).status, 200);

    for error in [get("GET /v1/throttles", &bearer(&site)), get("POST /v1/config", "")] {
        assert!(
            matches!(error.status, 404 | 405) && error.header("cache-control") == "no-store",
            "{}",
            error.head
        );
    }
    let keys: Value = serde_json::from_str(&get("GET /v1/keys", "").body).unwrap();
    assert_eq!((&keys["keys"][0]["x"], &keys["keys"][0]["crv"]), (&json!(server.key), &json!("Ed25519")));
}

#[test]
fn each_public_route_takes_its_own_methods_and_echoes_no_header() {
    let site = Site::new();
    let server = site.serve();
    let ask = |method, path| http(&server.public, &format!("{method} {path}?q=1"), "x-mine: 1\r\n", "");
    for (path, preflight, allowed) in [
        ("/v1/config", 204, "GET,HEAD,OPTIONS"),
        ("/v1/config.json", 204, "GET,HEAD,OPTIONS"),
        ("/v1/keys", 204, "GET,HEAD,OPTIONS"),
        ("/healthz", 405, "GET,HEAD"),
        ("/readyz", 405, "GET,HEAD"),
    ] {
        let answers = ["GET", "HEAD", "OPTIONS", "PUT"].map(|method| ask(method, path));
        assert_eq!(answers.each_ref().map(|it| it.status), [200, 200, preflight, 405], "{path}");
        for answer in &answers {
            assert_eq!([answer.header("access-control-allow-origin"), answer.header("x-mine")], ["*", ""]);
        }
        let [get, head, _, put] = answers;
        assert_eq!((head.header("content-length"), &*head.body), (&*get.body.len().to_string(), ""));
        assert_eq!(put.header("allow"), allowed);
    }
    assert_eq!(ask("GET", "/v1/config/").status, 404);
}

#[test]
fn every_admin_route_needs_the_token() {
    let site = Site::new();
    let server = site.serve();
    for (request, status) in [
        ("GET /v1/status", 200),
        ("GET /v1/throttles", 200),
        ("POST /v1/throttles", 201),
        ("DELETE /v1/throttles/x", 404),
        ("DELETE /v1/throttles", 400),
        ("GET /v1/x", 404),
    ] {
        let tokens =
            ["", "authorization: Bearer \r\n", &bearer(&site).replace("Bearer", "Basic"), &bearer(&site)];
        assert_eq!(
            tokens.map(|token| http(&server.admin, request, token, THROTTLE).status),
            [401, 401, 401, status],
            "{request}"
        );
    }
}

#[test]
fn oversized_and_malformed_requests_are_refused() {
    let site = Site::new();
    let server = site.serve();
    let post = |body: &str| http(&server.admin, "POST /v1/throttles", &bearer(&site), body).status;
    assert_eq!(post(&THROTTLE.replace("\"x\"", &format!("\"{}\"", "x".repeat(20_000)))), 413);
    assert_eq!(
        [
            post("{"),
            post(&THROTTLE.replace("reason", "raeson")),
            post(&THROTTLE.replace("max_attempts", "shed_percent"))
        ],
        [400, 422, 422]
    );
    assert_eq!(
        http(&server.public, "GET /v1/config", &format!("x-big: {}\r\n", "x".repeat(40_000)), "").status,
        431
    );
    assert_eq!(server.document()["throttles"], json!([]));
}

#[test]
fn slow_clients_are_dropped_and_hold_up_no_brake() {
    let site = Site::new();
    let server = site.serve();
    let slow_body = begin_http(&server.admin, "POST /v1/throttles", &bearer(&site), 100);
    let mut idlers = Vec::from_iter(
        [&server.public, &server.admin]
            .repeat(100)
            .into_iter()
            .map(|address| TcpStream::connect(address).unwrap()),
    );
    idlers.iter_mut().step_by(3).for_each(|idler| idler.write_all(b"GET /v1/conf").unwrap());
    site.json(&BRAKE);
    for mut idler in idlers {
        idler.set_read_timeout(Some(Duration::from_secs(45))).unwrap();
        let ended = idler.read_to_end(&mut Vec::new());
        assert!(!ended.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock));
    }
    assert_eq!(Answer::read(slow_body).status, 408);
}

#[test]
fn sigterm_lets_a_request_in_progress_finish() {
    let site = Site::new();
    let mut server = site.serve();
    let mut request = begin_http(
        &server.admin,
        "POST /v1/throttles",
        &(bearer(&site) + "expect: 100-continue\r\n"),
        THROTTLE.len(),
    );
    request.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();

    kill_process(Pid::from_child(&server.process), Signal::TERM).unwrap();
    eventually("it starts to drain", || {
        std::fs::read_to_string(site.log_path()).unwrap().contains("stopping")
    });
    request.write_all(THROTTLE.as_bytes()).unwrap();
    assert_eq!(Answer::read(request).status, 201);
    assert!(server.process.wait().unwrap().success());
    assert_eq!(site.serve().document()["throttles"].as_array().unwrap().len(), 1);
}
