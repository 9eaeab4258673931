//! Reading a request's body, up to a limit.

use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use http_body::{Frame, SizeHint};
use tokio::runtime::Handle;

/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("The request is larger than the limit of {}.", size(*.0))]
    TooLarge(usize),
    #[error("The request stopped before its end.")]
    Cut,
}

/// A declared length that is past the limit is refused before any of it is read.
pub async fn read(body: Body, limit: usize) -> Result<Vec<u8>, BodyError> {
    if body.size_hint().lower() > limit as u64 {
        return Err(BodyError::TooLarge(limit));
    }
    let (mut chunks, mut bytes) = (pin!(stream(body)), Vec::new());
    while let Some(chunk) = chunks.try_next().await? {
        if bytes.len() + chunk.len() > limit {
            return Err(BodyError::TooLarge(limit));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// A body of any size, as it arrives. The guard has set how long it may take.
pub fn stream(body: Body) -> impl Stream<Item = Result<Bytes, BodyError>> + Send {
    body.into_data_stream().map_err(|_| BodyError::Cut)
}

/// The same body, except that whatever is left unread is read and thrown away.
///
/// Otherwise the server would close the connection. Most clients read no reply until they have sent
/// everything, so they would see a reset in place of a refusal, or lose their next request.
pub fn lingering(body: Body) -> Body {
    if body.is_end_stream() { body } else { Body::new(Lingering(body)) }
}

struct Lingering(Body);

impl HttpBody for Lingering {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.0).poll_frame(context)
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl Drop for Lingering {
    fn drop(&mut self) {
        if let (false, Ok(runtime)) = (self.0.is_end_stream(), Handle::try_current()) {
            let mut rest = std::mem::take(&mut self.0).into_data_stream();
            let discard = async move { while let Ok(Some(_)) = rest.try_next().await {} };
            runtime.spawn(async { tokio::time::timeout(LINGER, discard).await });
        }
    }
}

/// A size in the largest unit that divides it.
pub fn size(bytes: usize) -> String {
    let unit = [(30, "GiB"), (20, "MiB"), (10, "KiB")]
        .into_iter()
        .find(|(shift, _)| bytes > 0 && bytes.trailing_zeros() >= *shift);
    unit.map_or(format!("{bytes} bytes"), |(shift, unit)| format!("{} {unit}", bytes >> shift))
}
