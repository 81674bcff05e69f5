//! Making one attempt, through reqwest or through the app's own closure.

use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, BodyStream, StreamBody};
use reqwest::{Body, ResponseBuilderExt};
use tokio::time::{Instant, timeout_at};

use super::failure::has_no_route;
use super::{Attempt, Failure, Reply, hops};
use crate::FailureKind;
use crate::engine::wants_more_of_error_body;

pub(super) trait Transport {
    type Value;

    /// Whether the body that is sent is always the request's own.
    const SENDS_REQUEST_BODY: bool = true;

    /// Returns by the attempt's time limit.
    async fn send(&mut self, attempt: Attempt) -> Result<Reply<Self::Value>, Failure>;
}

pub(super) struct Closure<F>(pub(super) F);

impl<T, F: Future<Output = Result<Reply<T>, Failure>>, C: FnMut(Attempt) -> F> Transport for Closure<C> {
    type Value = T;

    const SENDS_REQUEST_BODY: bool = false;

    async fn send(&mut self, attempt: Attempt) -> Result<Reply<T>, Failure> {
        in_time(attempt.until, self.0(attempt)).await
    }
}

pub(super) struct Direct<'a>(pub(super) &'a reqwest::Client, pub(super) Reading);

impl Transport for Direct<'_> {
    type Value = Received;

    async fn send(&mut self, attempt: Attempt) -> Result<Reply<Received>, Failure> {
        let http = self.0;
        exchange(attempt, self.1, |request| async {
            http.execute(request).await.map_err(Failure::of_reqwest)
        })
        .await
    }
}

pub(super) async fn in_time<T>(
    until: Instant,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    timeout_at(until, work).await.unwrap_or_else(|_| Err(Failure::new(FailureKind::Timeout)))
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Reading {
    Whole { max_bytes: usize },
    Streamed,
}

/// The parts of a reqwest response that a [`Reply`] does not hold itself.
pub(super) struct Received {
    url: reqwest::Url,
    head: http::response::Parts,
    rest: Rest,
}

/// What follows the part of the body that was read.
enum Rest {
    Nothing,
    Unread(Body),
    Broken(reqwest::Error),
}

/// Sends through `execute` and reads as much of the body as `reading` asks for.
pub(super) async fn exchange<F>(
    attempt: Attempt,
    reading: Reading,
    execute: impl FnOnce(reqwest::Request) -> F,
) -> Result<Reply<Received>, Failure>
where
    F: Future<Output = Result<reqwest::Response, Failure>>,
{
    let (until, mut asked) = (attempt.until, attempt.request.url().clone());
    asked.set_fragment(None);
    let (response, hops) = hops::watch(attempt, |request| in_time(until, execute(request))).await;
    let response = match response {
        Ok(response) => response,
        Err(mut failure) => {
            failure.never_left |= hops.ended_at_once && failure.kind == FailureKind::InvalidRequest;
            if failure.kind == FailureKind::Offline
                && timeout_at(until, has_no_route(&asked)).await != Ok(true)
            {
                failure.kind = FailureKind::Network;
            }
            return Err(Failure { redirected: hops.redirected, ..failure });
        }
    };

    let url = response.url().clone();
    let redirected = hops.redirected || url != asked;
    let (mut head, mut body) = http::Response::from(response).into_parts();
    let (status, headers) = (head.status, std::mem::take(&mut head.headers));
    let wants_more = |read: &[u8]| match reading {
        Reading::Whole { max_bytes } => read.len() <= max_bytes,
        Reading::Streamed => wants_more_of_error_body(status.as_u16(), read),
    };
    let mut read = BytesMut::new();
    let ended = timeout_at(until, read_while(&mut body, &mut read, wants_more)).await;
    let (unread, read) = (body, read.freeze());

    let rest = match (ended, reading) {
        (Ok(Ok(true)), _) => Ok(Rest::Nothing),
        (Ok(Err(error)), Reading::Streamed) => Ok(Rest::Broken(error)),
        (_, Reading::Streamed) => Ok(Rest::Unread(unread)),
        (Ok(Err(error)), _) => Err(Failure::of_reqwest(error)),
        (Err(_), _) => Err(Failure::new(FailureKind::Timeout)),
        (Ok(Ok(false)), Reading::Whole { max_bytes }) => Err(Failure::new(FailureKind::TooLarge).cause(
            format!("the body is over {max_bytes} bytes; use `streamed()` or raise `max_body_bytes`"),
        )),
    };
    match rest {
        Ok(rest) => {
            Ok(Reply { status, headers, body: read, redirected, value: Received { url, head, rest } })
        }
        Err(failure) => {
            let partial = Some(Box::new(Reply { status, headers, body: read, redirected, value: () }));
            Err(Failure { never_left: false, redirected, partial, ..failure })
        }
    }
}

/// Returns whether the body ended.
pub(super) async fn read_while(
    body: &mut Body,
    read: &mut BytesMut,
    wants_more: impl Fn(&[u8]) -> bool,
) -> reqwest::Result<bool> {
    while wants_more(read) {
        let Some(frame) = body.frame().await else { return Ok(true) };
        read.extend_from_slice(&frame?.into_data().unwrap_or_default());
    }
    Ok(false)
}

impl Reply<Received> {
    /// The response as reqwest gave it, with what was read put back in front of the rest.
    pub(super) fn into_response(self) -> reqwest::Response {
        let Received { url, mut head, rest } = self.value;
        let body = match rest {
            Rest::Nothing => self.body.into(),
            Rest::Unread(rest) if self.body.is_empty() => rest,
            Rest::Unread(rest) => after(self.body, BodyStream::new(rest)),
            Rest::Broken(error) => after(self.body, stream::iter([Err(error)])),
        };
        head.headers = self.headers;
        // The only way to give a rebuilt response its URL is this extension.
        if let Ok(with_url) = http::Response::builder().url(url).body(()) {
            head.extensions.extend(with_url.into_parts().0.extensions);
        }
        http::Response::from_parts(head, body).into()
    }
}

fn after(
    read: Bytes,
    rest: impl stream::Stream<Item = reqwest::Result<Frame<Bytes>>> + Send + Sync + 'static,
) -> Body {
    Body::wrap(StreamBody::new(stream::iter([Ok(Frame::data(read))]).chain(rest)))
}
