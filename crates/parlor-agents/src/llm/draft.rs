//! Streaming a reply to the caller as the task's result.

use std::time::Duration;

use parlor_hub::board::RESULT;
use parlor_hub::local::LocalTurn;
use parlor_wire::frames::Report;
use tokio::sync::watch;

/// Tokens that come within this time of each other share a write.
const GAP: Duration = Duration::from_millis(40);

/// Reports the text as it grows, until its writer is dropped. Gives all that it reported.
pub(super) async fn relay(turn: &LocalTurn, mut text: watch::Receiver<String>) -> String {
    let (mut sent, mut is_open) = (String::new(), true);
    while is_open {
        is_open = text.changed().await.is_ok();
        let more = text.borrow_and_update()[sent.len()..].to_owned();
        // Models put blank lines before a call, which are no draft of anything.
        if more.is_empty() || sent.is_empty() && more.trim().is_empty() {
            continue;
        }
        sent.push_str(&more);
        turn.tell(Report::Stream { name: RESULT.to_owned(), text: more }).await;
        let mut end = text.clone();
        let _ = tokio::time::timeout(GAP, async { while end.changed().await.is_ok() {} }).await;
    }
    sent
}
