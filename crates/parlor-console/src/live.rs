//! Tells an open page that the board has changed. It never says how.

use std::time::Duration;

use axum::response::Response;
use futures_util::{StreamExt, stream};
use parlor_net::sse;
use tokio::time::{sleep, timeout};

use crate::session::Viewer;

const LEAST_GAP: Duration = Duration::from_millis(80);
/// Workers come and go, and ages grow, with no event. It is also the page's sign of life.
const LONGEST_GAP: Duration = Duration::from_secs(5);

pub async fn changes(Viewer { hub, operator, .. }: Viewer) -> Response {
    let ticks = stream::unfold(operator.changes(), async |mut changes| {
        sleep(LEAST_GAP).await;
        timeout(LONGEST_GAP, changes.changed()).await.unwrap_or(Ok(())).ok()?;
        Some(((), changes))
    });
    let over = async move {
        tokio::select! {
            () = hub.closed() => {}
            _ = operator.lapsed() => {}
        }
    };
    sse::response(stream::iter([()]).chain(ticks).take_until(over).map(|()| sse::Event::json(&0)))
}
