//! Reading a request's body, up to a limit.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use futures_util::StreamExt;

/// How long a sender may go quiet in the middle of a body.
const PATIENCE: Duration = Duration::from_secs(30);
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
    let mut fits = body.size_hint().lower() <= limit as u64;
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    while fits {
        match tokio::time::timeout(PATIENCE, chunks.next()).await {
            Ok(None) => return Ok(bytes),
            Ok(Some(Ok(chunk))) if bytes.len() + chunk.len() > limit => fits = false,
            Ok(Some(Ok(chunk))) => bytes.extend_from_slice(&chunk),
            Ok(Some(Err(_))) | Err(_) => return Err(BodyError::Cut),
        }
    }
    // Most clients read no reply until they have sent everything. Closing on them now would show
    // as a reset connection, not as the refusal.
    let discard = async move { while let Some(Ok(_)) = chunks.next().await {} };
    tokio::spawn(tokio::time::timeout(LINGER, discard));
    Err(BodyError::TooLarge(limit))
}

/// A size in the largest unit that divides it.
pub fn size(bytes: usize) -> String {
    let unit = [(30, "GiB"), (20, "MiB"), (10, "KiB")]
        .into_iter()
        .find(|(shift, _)| bytes > 0 && bytes.trailing_zeros() >= *shift);
    unit.map_or(format!("{bytes} bytes"), |(shift, unit)| format!("{} {unit}", bytes >> shift))
}
