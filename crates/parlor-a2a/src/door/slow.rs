//! Sending JSON that is slow to come.

use std::time::Duration;

use axum::BoxError;
use axum::body::Body;
use futures_util::{StreamExt, stream};
use tokio::time::timeout;

/// Python's usual HTTP client gives up on a reply after five seconds without a byte.
const SILENCE: Duration = Duration::from_secs(2);

/// A slow reply begins with spaces, which JSON allows, so that the client keeps waiting. By then
/// the status has gone, so a late error cuts the connection.
pub async fn patiently<E: Send + 'static>(
    reply: impl Future<Output = Result<Vec<u8>, E>> + Send + 'static,
) -> Result<Body, E> {
    let mut reply = Box::pin(reply);
    if let Ok(json) = timeout(SILENCE, &mut reply).await {
        return json.map(Body::from);
    }
    let rest = stream::unfold(Some(reply), |reply| async {
        let mut reply = reply?;
        Some(match timeout(SILENCE, &mut reply).await {
            Ok(json) => (json.map_err(|_| BoxError::from("the reply failed")), None),
            Err(_) => (Ok(vec![b' ']), Some(reply)),
        })
    });
    Ok(Body::from_stream(stream::iter([Ok(vec![b' '])]).chain(rest)))
}
