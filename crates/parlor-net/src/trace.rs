//! The W3C `traceparent` that goes with the requests which a piece of work makes.

use axum::http::{HeaderMap, HeaderValue};

tokio::task_local! {
    static PARENT: Option<HeaderValue>;
}

/// It does not reach tasks that `work` spawns.
pub async fn within<T>(traceparent: Option<&str>, work: impl Future<Output = T>) -> T {
    PARENT.scope(traceparent.and_then(|text| text.parse().ok()), work).await
}

/// Does nothing outside [`within`].
pub fn add_to(headers: &mut HeaderMap) {
    if let Ok(Some(parent)) = PARENT.try_with(Clone::clone) {
        headers.insert("traceparent", parent);
    }
}
