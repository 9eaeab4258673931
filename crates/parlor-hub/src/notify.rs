//! Sending what an outbox has gathered.

use std::time::Duration;

use async_trait::async_trait;
use parlor_board::words::count;
use parlor_board::{Command, Digest, Notice, NoticeKind};
use serde::Serialize;

use crate::Hub;

/// Shorter than the time after which the board takes an attempt for lost.
const TIMEOUT: Duration = Duration::from_secs(15);
/// ntfy turns a message of more than 4,096 bytes into an attachment.
const TEXT_BYTES: usize = 4_000;

#[async_trait]
pub trait Notifier: Send + Sync {
    /// An error is shown to operators, and the notification is tried again.
    async fn deliver(&self, notification: &Notification) -> Result<(), String>;
}

/// One message. Its JSON is documented, and stays compatible.
#[derive(Debug, Serialize)]
pub struct Notification {
    pub id: String,
    pub text: String,
    questions: u64,
    failures: u64,
    stalls: u64,
    notices: Vec<Item>,
}

#[derive(Debug, Serialize)]
struct Item {
    #[serde(flatten)]
    notice: Notice,
    command: String,
}

pub(crate) async fn deliver(hub: Hub, name: String, digest: Digest) {
    let Some(notifier) = hub.fleet().notifiers.get(&name).cloned() else { return };
    let id = digest.id;
    let error = match tokio::time::timeout(TIMEOUT, notifier.deliver(&compose(digest))).await {
        Ok(result) => result.err(),
        Err(_) => Some(format!("it took more than {} seconds", TIMEOUT.as_secs())),
    };
    if let Some(error) = &error {
        tracing::warn!("[notify.{name}] failed, and will be tried again: {error}");
    }
    hub.tell(Command::Delivered { notifier: name, digest: id, error }).await;
}

fn compose(Digest { id, questions, failures, stalls, samples, .. }: Digest) -> Notification {
    let item = |notice: Notice| {
        let command = match (notice.kind, notice.question, notice.task) {
            (NoticeKind::Question, Some(id), _) => format!("parlor answer {} ANSWER", id.short()),
            (_, _, Some(id)) => format!("parlor why {}", id.short()),
            _ => "parlor why".to_owned(),
        };
        Item { notice, command }
    };
    let notices: Vec<Item> = samples.into_iter().map(item).collect();
    let text = words([(questions, "question"), (failures, "failure"), (stalls, "stall")], &notices);
    Notification { id: id.to_string(), text, questions, failures, stalls, notices }
}

fn words(kinds: [(u64, &str); 3], notices: &[Item]) -> String {
    let mut unlisted: u64 = kinds.iter().map(|(number, _)| number).sum();
    let mut text = String::new();
    if unlisted > 1 {
        let present = kinds.into_iter().filter(|(number, _)| *number > 0);
        let counts: Vec<String> = present.map(|(number, noun)| count(number, noun)).collect();
        text = format!("Parlor: {}\n", counts.join(", "));
    }
    for Item { notice, command } in notices {
        // It may be printed in a terminal, and holds an agent's words.
        let entry = format!("{}\n  {command}\n", notice.text.replace(char::is_control, "\u{fffd}"));
        if text.len() + entry.len() > TEXT_BYTES {
            break;
        }
        text += &entry;
        unlisted -= 1;
    }
    if unlisted > 0 {
        text += &format!("and {unlisted} more");
    }
    text.trim_end().to_owned()
}
