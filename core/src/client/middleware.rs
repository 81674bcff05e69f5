//! For apps that are built on `reqwest-middleware`.

use http::Extensions;
use reqwest_middleware::{Middleware, Next};

use super::drive::Run;
use super::transport::{Reading, Received, Transport, exchange};
use super::{Attempt, Client, Failure, Reply, Response};
use crate::{CallOptions, FailureKind};

impl Client {
    /// A middleware stack that starts with this client, over this client's own transport.
    ///
    /// Prefer it to `.with(client)` over another `reqwest::Client`, where Teto can neither switch off
    /// reqwest's own retries nor set the connect timeout.
    pub fn middleware_builder(&self) -> reqwest_middleware::ClientBuilder {
        reqwest_middleware::ClientBuilder::new(self.0.http.clone()).with(self.clone())
    }
}

/// Middleware added later runs once for each attempt.
///
/// A [`CallOptions`] extension on the request is obeyed. Bodies are streamed unless it asks for
/// [`whole_body`](CallOptions::whole_body). The [`Outcome`](crate::Outcome) is in the response's extensions;
/// with no response, the error downcasts to [`Error`](crate::Error).
#[async_trait::async_trait]
impl Middleware for Client {
    async fn handle(
        &self,
        request: reqwest::Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        let options = extensions.get::<CallOptions>().cloned().unwrap_or_default();
        let reading = self.reading(options.is_streamed().unwrap_or(true));
        let mut foreign_error = None;
        let stack = Stack { next, extensions, reading, foreign_error: &mut foreign_error };
        let mut run = Run::begin(self, request, options).map_err(reqwest_middleware::Error::middleware)?;
        let finished = run.drive(stack, std::future::pending()).await;
        match foreign_error {
            Some(error) => Err(error),
            None => Ok(Response::new(finished.map_err(reqwest_middleware::Error::middleware)?).into()),
        }
    }
}

struct Stack<'a, 'n> {
    next: Next<'n>,
    extensions: &'a mut Extensions,
    reading: Reading,
    /// Another middleware's error in the last attempt, which the app expects to get as it is.
    foreign_error: &'a mut Option<reqwest_middleware::Error>,
}

impl Transport for Stack<'_, '_> {
    type Value = Received;

    async fn send(&mut self, attempt: Attempt, called: &reqwest::Url) -> Result<Reply<Received>, Failure> {
        *self.foreign_error = None;
        exchange(attempt, called, self.reading, |request| async {
            self.next.clone().run(request, self.extensions).await.map_err(|error| match error {
                reqwest_middleware::Error::Reqwest(error) => Failure::of_reqwest(error),
                other => {
                    *self.foreign_error = Some(other);
                    Failure::new(FailureKind::InvalidRequest)
                }
            })
        })
        .await
    }
}
