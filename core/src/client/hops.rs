//! Watches one attempt's way through reqwest, for two things that reqwest does not offer.
//!
//! **A connect timeout for each attempt**, since the document may change it.
//!
//! **Whether a write was redirected.** A 429 or a refused connection makes a POST safe to resend only if it
//! came from the first hop. reqwest's errors do not say, a redirect may lead back to the same URL, and a
//! redirect policy of ours would replace the app's. Two side effects give it away instead, and either is
//! enough: the redirect layer wakes its own task between hops, and when it turns the request into a GET it
//! lets go of the body while the attempt is still running. A false alarm only costs the write its retry.

use std::cell::Cell;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::time::{Instant, timeout_at};
use tower::{Layer, Service, ServiceExt};

use super::{Attempt, BoxError};

/// Connecting gives up just ahead of the attempt, because only its own error proves that nothing was sent.
const HEAD_START: Duration = Duration::from_millis(5);

tokio::task_local! {
    /// Set only while the attempt is being polled.
    static WATCH: Watch;
}

#[derive(Clone)]
struct Watch {
    connect_timeout: Duration,
    until: Instant,
    woke_itself: Cell<bool>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Hops {
    /// The attempt was over in its first poll, before any I/O could finish.
    pub(super) ended_at_once: bool,
    /// Always false for a read, which changes nothing at the server and is always safe to resend.
    pub(super) redirected: bool,
}

pub(super) struct Watcher {
    watch: Watch,
    is_write: bool,
    body: Option<Weak<reqwest::Body>>,
}

impl Watcher {
    pub(super) fn of(attempt: &mut Attempt) -> Self {
        let Attempt { request, until, connect_timeout, .. } = attempt;
        let is_write = !request.method().is_safe();
        let watch = Watch { connect_timeout: *connect_timeout, until: *until, woke_itself: Cell::new(false) };
        Self { watch, is_write, body: is_write.then(|| mark_body(request)).flatten() }
    }

    /// `sending` must not have been polled.
    pub(super) fn watch<F: Future>(
        self,
        mut sending: Pin<&mut F>,
    ) -> impl Future<Output = (F::Output, Hops)> {
        let (Self { watch, is_write, body }, mut first_poll) = (self, true);
        std::future::poll_fn(move |context| {
            // Read before the poll: the one that ends the attempt drops the body too.
            let redirected =
                body.as_ref().is_some_and(|body| body.strong_count() == 0) || watch.woke_itself.get();
            let hops = Hops { ended_at_once: std::mem::take(&mut first_poll), redirected };
            let tap = is_write.then(|| Waker::from(Arc::new(Tap(context.waker().clone()))));
            let context = &mut Context::from_waker(tap.as_ref().unwrap_or(context.waker()));
            WATCH.sync_scope(watch.clone(), || {
                let poll = sending.as_mut().poll(context);
                watch.woke_itself.set(is_write && WATCH.with(|polled| polled.woke_itself.get()));
                poll.map(|output| (output, hops))
            })
        })
    }
}

/// Passes wake-ups on, and notes one that the attempt gives itself in mid-poll.
struct Tap(Waker);

impl Wake for Tap {
    /// Channels and timers use up a waker that they have stored.
    fn wake(self: Arc<Self>) {
        self.0.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // With no budget left, it is tokio making a busy task yield.
        if tokio::task::coop::has_budget_remaining() {
            let _ = WATCH.try_with(|watch| watch.woke_itself.set(true));
        }
        self.0.wake_by_ref();
    }
}

/// Gives the request the same bytes under a new owner, and returns a way to see when that owner is gone.
fn mark_body(request: &mut reqwest::Request) -> Option<Weak<reqwest::Body>> {
    struct Owner(Arc<reqwest::Body>);

    impl AsRef<[u8]> for Owner {
        fn as_ref(&self) -> &[u8] {
            self.0.as_bytes().unwrap_or_default()
        }
    }

    if request.body().is_some_and(|body| body.as_bytes().is_none()) {
        return None;
    }
    let body = Arc::new(request.body_mut().take().unwrap_or_default());
    let mark = Arc::downgrade(&body);
    *request.body_mut() = Some(Bytes::from_owner(Owner(body)).into());
    Some(mark)
}

/// Goes around reqwest's connector.
#[derive(Debug, Clone, Copy)]
pub(super) struct ConnectLayer;

/// reqwest clones its connector several times for every request, so this one is cheap to clone.
#[derive(Debug, Clone)]
pub(super) struct Connect<S>(Arc<S>);

impl<S> Layer<S> for ConnectLayer {
    type Service = Connect<S>;

    fn layer(&self, connector: S) -> Connect<S> {
        Connect(Arc::new(connector))
    }
}

impl<S, Destination> Service<Destination> for Connect<S>
where
    S: Service<Destination, Error = BoxError, Future: Send> + Clone + Send + 'static,
    Destination: Send + 'static,
{
    type Response = S::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<S::Response, BoxError>>;

    /// The app's own layers are waited for in `call`, under the timeout.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, destination: Destination) -> Self::Future {
        let connecting = S::clone(&self.0).oneshot(destination);
        let Ok(until) = WATCH.try_with(|watch| {
            (Instant::now() + watch.connect_timeout)
                .min(watch.until.checked_sub(HEAD_START).unwrap_or(watch.until))
        }) else {
            return Box::pin(connecting);
        };
        Box::pin(async move {
            let timed_out = |_| Err(io::Error::new(io::ErrorKind::TimedOut, "no connection in time").into());
            timeout_at(until, connecting).await.unwrap_or_else(timed_out)
        })
    }
}
