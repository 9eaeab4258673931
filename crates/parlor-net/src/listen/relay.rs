//! Giving up on one stream of an HTTP/2 connection, whose other streams may be read well.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body::Frame;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

type Next = Option<Result<Frame<Bytes>, axum::Error>>;

/// A body that is not being read is not polled, so only a task of its own can drop it.
pub(super) fn relayed(mut body: Body, patience: Duration) -> Body {
    if body.size_hint().exact().is_some() {
        return body;
    }
    let (sender, frames) = mpsc::channel(1);
    let pump = tokio::spawn(async move {
        loop {
            let next = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await;
            let is_last = !matches!(next, Some(Ok(_)));
            if sender.send_timeout(next, patience).await.is_err() || is_last {
                return;
            }
        }
    });
    Body::new(Relay { frames, _pump: AbortOnDropHandle::new(pump) })
}

struct Relay {
    frames: mpsc::Receiver<Next>,
    _pump: AbortOnDropHandle<()>,
}

impl HttpBody for Relay {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Next> {
        let given_up = || Some(Err(axum::Error::new(io::Error::from(io::ErrorKind::TimedOut))));
        Poll::Ready(ready!(self.frames.poll_recv(context)).unwrap_or_else(given_up))
    }
}
