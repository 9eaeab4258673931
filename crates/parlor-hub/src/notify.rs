//! Sending what an outbox has gathered.

use std::time::Duration;

use async_trait::async_trait;
use parlor_board::words::count;
use parlor_board::{Command, Digest, Notice, NoticeKind};
use serde::Serialize;

use crate::Hub;

/// Shorter than the time after which the board takes an attempt for lost.
const TIMEOUT: Duration = Duration::from_secs(15);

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
    let mut lines: Vec<String> =
        notices.iter().map(|item| format!("{}\n  {}", item.notice.text, item.command)).collect();
    let total = questions + failures + stalls;
    if total > 1 {
        let kinds = [(questions, "question"), (failures, "failure"), (stalls, "stall")];
        let kinds = kinds
            .into_iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, noun)| count(number, noun));
        lines.insert(0, format!("Parlor: {}", kinds.collect::<Vec<_>>().join(", ")));
    }
    if let more @ 1.. = total - notices.len() as u64 {
        lines.push(format!("and {more} more"));
    }
    Notification {
        id: id.to_string(),
        text: lines.join("\n"),
        questions,
        failures,
        stalls,
        notices,
    }
}
