//! Sending server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;

/// Python's usual HTTP client gives up after five seconds of silence.
const KEEP_ALIVE: Duration = Duration::from_secs(2);
/// Events that are ready together go out in one write, up to this many.
const AT_ONCE: usize = 32;

pub struct Event(String);

impl Event {
    pub fn json(data: &impl Serialize) -> Self {
        // Our types serialise without fail: every map has string keys.
        let mut json = serde_json::to_string(data).unwrap_or_default();
        // Some readers split lines at these too. In JSON they can only be inside a string.
        for (raw, escaped) in
            [('\u{2028}', "\\u2028"), ('\u{2029}', "\\u2029"), ('\u{85}', "\\u0085")]
        {
            if json.contains(raw) {
                json = json.replace(raw, escaped);
            }
        }
        Self(format!("data: {json}\n\n"))
    }

    /// For a protocol's own marker, which is one line and not JSON.
    pub fn marker(line: &'static str) -> Self {
        Self(format!("data: {line}\n\n"))
    }

    #[must_use]
    pub fn named(self, name: &'static str) -> Self {
        Self(format!("event: {name}\n{}", self.0))
    }

    #[must_use]
    pub fn id(self, id: u64) -> Self {
        Self(format!("id: {id}\n{}", self.0))
    }
}

/// The stream is polled only as fast as the client reads.
pub fn response(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    let chunks = stream::unfold(Box::pin(events.ready_chunks(AT_ONCE)), |mut events| async move {
        let text = match tokio::time::timeout(KEEP_ALIVE, events.next()).await {
            Ok(ready) => ready?.into_iter().map(|event| event.0).collect(),
            Err(_) => ":\n\n".to_owned(),
        };
        Some((Ok::<_, Infallible>(Bytes::from(text)), events))
    });
    let headers = [
        (header::CONTENT_TYPE, "text/event-stream"),
        (header::CACHE_CONTROL, "no-store"),
        (header::HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, Body::from_stream(chunks)).into_response()
}
