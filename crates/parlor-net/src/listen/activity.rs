//! Whether a connection is in use. One that has sent half of a request's head is not.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body::{Frame, SizeHint};
use tokio::time::{Instant, sleep_until};

pub(super) struct Activity(Mutex<State>);

struct State {
    requests: usize,
    latest: Instant,
}

impl Activity {
    pub fn new() -> Self {
        Self(Mutex::new(State { requests: 0, latest: Instant::now() }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin(self: &Arc<Self>) -> Busy {
        self.state().requests += 1;
        Busy(self.clone())
    }

    /// The end of a reply may still be going out after its body has been dropped.
    pub fn wrote(&self) {
        self.state().latest = Instant::now();
    }

    pub async fn idle_for(&self, span: Duration) {
        loop {
            let since = match &*self.state() {
                State { requests: 0, latest } => *latest,
                _ => Instant::now(),
            };
            if since.elapsed() >= span {
                return;
            }
            sleep_until(since + span).await;
        }
    }
}

/// One request that is being answered.
pub(super) struct Busy(Arc<Activity>);

impl Busy {
    pub fn until_sent(self, body: Body) -> Reply {
        Reply { body, _busy: self }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut state = self.0.state();
        (state.requests, state.latest) = (state.requests - 1, Instant::now());
    }
}

pub(super) struct Reply {
    body: Body,
    _busy: Busy,
}

impl HttpBody for Reply {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
