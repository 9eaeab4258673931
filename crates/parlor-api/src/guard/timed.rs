//! The time that a request's body may take.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use http_body::{Frame, SizeHint};
use tokio::time::{Instant, Sleep, sleep};

/// So many bytes earn the sender another second.
pub(super) const LEAST_RATE: usize = 1 << 10;

#[derive(Clone, Default)]
pub(super) struct Lateness(Arc<AtomicBool>);

impl Lateness {
    pub fn watch(&self, body: Body, patience: Duration) -> Body {
        if body.is_end_stream() {
            return body;
        }
        Body::new(Timed { body, patience, credit: patience, wait: None, lateness: self.clone() })
    }

    pub fn is_late(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Only time spent waiting for the sender counts, so a busy hub is not held against it.
struct Timed {
    body: Body,
    patience: Duration,
    credit: Duration,
    wait: Option<Pin<Box<Sleep>>>,
    lateness: Lateness,
}

impl HttpBody for Timed {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) else {
            let credit = self.credit;
            ready!(self.wait.get_or_insert_with(|| Box::pin(sleep(credit))).as_mut().poll(context));
            self.lateness.0.store(true, Ordering::Relaxed);
            let error = io::Error::from(io::ErrorKind::TimedOut);
            return Poll::Ready(Some(Err(axum::Error::new(error))));
        };
        if let Some(wait) = self.wait.take() {
            self.credit = wait.deadline().saturating_duration_since(Instant::now());
        }
        let bytes =
            frame.iter().flatten().filter_map(Frame::data_ref).map(Bytes::len).sum::<usize>();
        let earned = Duration::from_secs_f64(bytes as f64 / LEAST_RATE as f64);
        self.credit = (self.credit + earned).min(self.patience);
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
