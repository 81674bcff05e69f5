//! Making one attempt, through reqwest or through the app's own closure.

use std::borrow::Cow;
use std::pin::pin;

use bytes::{Bytes, BytesMut};
use futures_util::{FutureExt, StreamExt, TryFutureExt, stream};
use http_body::Frame;
use http_body_util::{BodyStream, StreamBody};
use reqwest::{Body, ResponseBuilderExt, Url};
use tokio::time::{Instant, timeout_at};

use super::failure::has_no_route;
use super::{Attempt, Failure, Reply, hops};
use crate::FailureKind;
use crate::engine::wants_more_of_error_body;

pub(super) trait Transport {
    type Value;

    /// Whether the body that is sent is always the request's own.
    const SENDS_REQUEST_BODY: bool = true;
    /// Whether the request goes straight to reqwest.
    const IS_REQWEST: bool = false;

    /// Returns by the attempt's time limit. `called` is the call's URL, and the attempt's unless a hook changed it.
    async fn send(&mut self, attempt: Attempt, called: &Url) -> Result<Reply<Self::Value>, Failure>;
}

pub(super) struct Closure<F>(pub(super) F);

impl<T, F: Future<Output = Result<Reply<T>, Failure>>, C: FnMut(Attempt) -> F> Transport for Closure<C> {
    type Value = T;

    const SENDS_REQUEST_BODY: bool = false;

    async fn send(&mut self, attempt: Attempt, _: &Url) -> Result<Reply<T>, Failure> {
        in_time(attempt.until, self.0(attempt)).await
    }
}

pub(super) struct Direct<'a>(pub(super) &'a reqwest::Client, pub(super) Reading);

impl Transport for Direct<'_> {
    type Value = Received;

    const IS_REQWEST: bool = true;

    fn send(
        &mut self,
        attempt: Attempt,
        called: &Url,
    ) -> impl Future<Output = Result<Reply<Received>, Failure>> {
        let http = self.0;
        exchange(attempt, called, self.1, |request| http.execute(request).map_err(Failure::of_reqwest))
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

/// A reqwest response, less the headers and the part of the body that its [`Reply`] holds.
pub(super) struct Received {
    response: reqwest::Response,
    rest: Rest,
}

/// What follows the part of the body that was read.
enum Rest {
    Nothing,
    Unread,
    Broken(reqwest::Error),
}

/// Sends through `execute` and reads as much of the body as `reading` asks for.
pub(super) async fn exchange<F>(
    mut attempt: Attempt,
    called: &Url,
    reading: Reading,
    execute: impl FnOnce(reqwest::Request) -> F,
) -> Result<Reply<Received>, Failure>
where
    F: Future<Output = Result<reqwest::Response, Failure>>,
{
    let until = attempt.until;
    let asked = if attempt.request.url() == called {
        Cow::Borrowed(called)
    } else {
        Cow::Owned(attempt.request.url().clone())
    };
    let watcher = hops::Watcher::of(&mut attempt);
    let (response, hops) = watcher.watch(pin!(timeout_at(until, execute(attempt.request)))).await;
    let mut response = match response.unwrap_or_else(|_| Err(Failure::new(FailureKind::Timeout))) {
        Ok(response) => response,
        Err(mut failure) => {
            failure.never_left |= hops.ended_at_once && failure.kind == FailureKind::InvalidRequest;
            if failure.kind == FailureKind::Offline
                && Box::pin(timeout_at(until, has_no_route(&asked))).await != Ok(true)
            {
                failure.kind = FailureKind::Network;
            }
            return Err(Failure { redirected: hops.redirected, ..failure });
        }
    };

    let (status, redirected) =
        (response.status(), hops.redirected || response.url().as_str() != without_fragment(&asked));
    let wants_more = |read: &[u8]| match reading {
        Reading::Whole { max_bytes } => read.len() <= max_bytes,
        Reading::Streamed => wants_more_of_error_body(status.as_u16(), read),
    };
    let mut read = Bytes::new();
    let ended = {
        let mut reading = pin!(read_while(&mut response, &mut read, wants_more));
        // A short body has come with the headers, and needs no timer.
        match reading.as_mut().now_or_never() {
            Some(ended) => Ok(ended),
            None => timeout_at(until, reading).await,
        }
    };
    let headers = std::mem::take(response.headers_mut());

    let rest = match (ended, reading) {
        (Ok(Ok(true)), _) => Ok(Rest::Nothing),
        (Ok(Err(error)), Reading::Streamed) => Ok(Rest::Broken(error)),
        (_, Reading::Streamed) => Ok(Rest::Unread),
        (Ok(Err(error)), _) => Err(Failure::of_reqwest(error)),
        (Err(_), _) => Err(Failure::new(FailureKind::Timeout)),
        (Ok(Ok(false)), Reading::Whole { max_bytes }) => Err(Failure::new(FailureKind::TooLarge).cause(
            format!("the body is over {max_bytes} bytes; use `streamed()` or raise `max_body_bytes`"),
        )),
    };
    match rest {
        Ok(rest) => Ok(Reply { status, headers, body: read, redirected, value: Received { response, rest } }),
        Err(failure) => {
            let partial = Some(Box::new(Reply { status, headers, body: read, redirected, value: () }));
            Err(Failure { never_left: false, redirected, partial, ..failure })
        }
    }
}

fn without_fragment(url: &Url) -> &str {
    let fragment_bytes = url.fragment().map_or(0, |fragment| "#".len() + fragment.len());
    url.as_str().get(..url.as_str().len() - fragment_bytes).unwrap_or_default()
}

/// Returns whether the body ended. One that comes in a single piece is not copied.
pub(super) async fn read_while(
    response: &mut reqwest::Response,
    read: &mut Bytes,
    wants_more: impl Fn(&[u8]) -> bool,
) -> reqwest::Result<bool> {
    while wants_more(read) {
        let Some(chunk) = response.chunk().await? else { return Ok(true) };
        *read = match std::mem::take(read) {
            before if before.is_empty() => chunk,
            before => {
                // From the third piece on nothing else holds the buffer, so it grows in place.
                let mut joined = BytesMut::from(before);
                joined.extend_from_slice(&chunk);
                joined.freeze()
            }
        };
    }
    Ok(false)
}

impl Reply<Received> {
    /// The response as reqwest gave it. A body that was read whole comes beside it; any other is put back in it.
    pub(super) fn into_response(self) -> (reqwest::Response, Option<Bytes>) {
        let (Received { mut response, rest }, read) = (self.value, self.body);
        *response.headers_mut() = self.headers;
        match rest {
            Rest::Nothing => (response, Some(read)),
            Rest::Unread if read.is_empty() => (response, None),
            Rest::Unread => (with_body(response, |rest| after(read, BodyStream::new(rest))), None),
            Rest::Broken(error) => (with_body(response, |_| after(read, stream::iter([Err(error)]))), None),
        }
    }
}

pub(super) fn with_body(response: reqwest::Response, change: impl FnOnce(Body) -> Body) -> reqwest::Response {
    // The only way to give a rebuilt response its URL is this extension.
    let with_url = http::Response::builder().url(response.url().clone()).body(());
    let mut response = http::Response::from(response).map(change);
    if let Ok(with_url) = with_url {
        response.extensions_mut().extend(with_url.into_parts().0.extensions);
    }
    response.into()
}

fn after(
    read: Bytes,
    rest: impl stream::Stream<Item = reqwest::Result<Frame<Bytes>>> + Send + Sync + 'static,
) -> Body {
    Body::wrap(StreamBody::new(stream::iter([Ok(Frame::data(read))]).chain(rest)))
}
