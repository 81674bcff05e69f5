use std::time::Duration;

use futures_util::{TryStreamExt, stream};
use serde_json::json;
use teto::{FailureKind, StopReason};
use teto_tests::{Fault, Reply, Server};

use crate::*;

#[tokio::test]
async fn a_streamed_download_outlives_the_deadline_and_a_whole_one_does_not() {
    let api = Server::new([Reply::status(200).body("a long film").fault(Fault::SlowBody)]);
    let call = || client().get(api.url()).timeout(Duration::from_millis(600));
    let pieces: Vec<_> = call().streamed().send().await.unwrap().bytes_stream().try_collect().await.unwrap();
    assert_eq!(pieces.concat(), b"a long film");
    assert_eq!(call().send().await.unwrap_err().outcome().stop, StopReason::Deadline);
}

#[tokio::test]
async fn a_streamed_error_is_judged_by_its_start_and_delivered_whole() {
    let body = format!(r#"{{"repetivel":false,"trace":"{}"}}"#, "x".repeat(900_000));
    let api = Server::new([Reply::status(503).body(body.clone())]);
    let response = client().get(api.url()).streamed().send().await.unwrap();
    assert_eq!(response.outcome().stop, StopReason::NotRetryable);
    assert!(response.text().await.unwrap() == body);
}

#[tokio::test]
async fn a_streamed_body_that_is_cut_fails_in_the_readers_hands() {
    for status in [200, 404] {
        let api = Server::new([Reply::status(status).body(json!({ "a": 1 })).fault(Fault::CutBody)]);
        let response = client().get(api.url()).streamed().send().await.unwrap();
        assert_eq!((response.status().as_u16(), api.count()), (status, 1));
        assert!(response.bytes().await.unwrap_err().to_string().contains("cannot read the body"));
    }
}

#[tokio::test]
async fn an_upload_from_a_stream_is_sent_once_and_is_never_taken_for_a_repeat() {
    let api = Server::new([Reply::status(503)]);
    let client = builder().policy(quick().repeat_window(Duration::from_secs(60))).build().unwrap();
    for text in ["one", "two"] {
        let body = reqwest::Body::wrap_stream(stream::iter(["part ", text].map(Ok::<_, std::io::Error>)));
        let response = client.put(api.url()).body(body).send().await.unwrap();
        assert_eq!(response.outcome().stop, StopReason::BodyNotReplayable);
    }
    assert_eq!(
        api.received().iter().map(|request| &request.body[..]).collect::<Vec<_>>(),
        [b"part one", b"part two"]
    );
    assert_eq!(api.header("x-tentativa"), ["0", "0"]);
}

#[tokio::test]
async fn a_whole_body_has_a_size_limit() {
    let api =
        Server::new([Reply::status(200).body("x".repeat(1000)), Reply::status(200).body("x".repeat(1001))]);
    let client = builder().max_body_bytes(1000).build().unwrap();
    assert!(client.get(api.url()).send().await.is_ok());
    let error = client.get(api.url()).send().await.unwrap_err();
    assert_eq!((error.outcome().failure, error.outcome().attempts), (Some(FailureKind::TooLarge), 1));
    assert!(error.to_string().contains("streamed()"), "{error}");
    assert_eq!(client.get(api.url()).streamed().send().await.unwrap().bytes().await.unwrap().len(), 1001);
}

#[tokio::test]
async fn every_way_of_reading_a_whole_body_gives_what_reqwest_gives() {
    let long = "pão ".repeat(500_000);
    for (kind, body) in [
        ("text/plain", "pão"),
        ("text/plain; charset=UTF-8", "\u{feff}pão"),
        ("text/plain; charset=iso-8859-1", "pão"),
        ("text/plain;charset=utf-16le", "ab"),
        ("text/plain", ""),
        ("text/plain", &long),
    ] {
        let api = Server::new([Reply::status(200).header("content-type", kind).body(body)]);
        let text = transport().build().unwrap().get(api.url()).send().await.unwrap().text().await.unwrap();
        let get = async || client().get(format!("{}/a#b", api.url())).send().await.unwrap();
        assert!(get().await.text().await.unwrap() == text, "{kind}");
        assert!(get().await.bytes().await.unwrap() == body);
        assert!(
            get().await.bytes_stream().try_collect::<Vec<_>>().await.unwrap().concat() == body.as_bytes()
        );

        let (mut response, mut read) = (get().await, Vec::new());
        assert_eq!(response.content_length(), Some(body.len() as u64));
        while let Some(chunk) = response.chunk().await.unwrap() {
            read.extend(chunk);
        }
        assert!(read == body.as_bytes() && response.bytes().await.unwrap().is_empty());

        let plain = reqwest::Response::from(get().await);
        assert_eq!((plain.url().path(), plain.headers()["content-type"].to_str().unwrap()), ("/a", kind));
        assert!(plain.text().await.unwrap() == text);
    }
}
