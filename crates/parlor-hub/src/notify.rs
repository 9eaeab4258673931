//! Sending what an outbox has gathered.

use std::time::Duration;

use async_trait::async_trait;
use parlor_board::words::count;
use parlor_board::{Command, Digest, Notice, NoticeKind, QuestionId};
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
    /// Answers the question.
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<String>,
}

pub(crate) async fn deliver(hub: Hub, name: String, digest: Digest) {
    let Some(notifier) = hub.fleet().notifiers.get(&name).cloned() else { return };
    let id = digest.id;
    let questions: Vec<_> = digest.samples.iter().filter_map(question_of).collect();
    let attempt = async {
        // Word of a question is worth sending even if its link cannot be stored.
        let links = hub.make_answer_links(&name, &questions).await.unwrap_or_default();
        notifier.deliver(&compose(digest, links)).await
    };
    let error = match tokio::time::timeout(TIMEOUT, attempt).await {
        Ok(result) => result.err(),
        Err(_) => Some(format!("it took more than {} seconds", TIMEOUT.as_secs())),
    };
    if let Some(error) = &error {
        tracing::warn!("[notify.{name}] failed, and will be tried again: {error}");
    }
    hub.tell(Command::Delivered { notifier: name, digest: id, error }).await;
}

fn question_of(notice: &Notice) -> Option<QuestionId> {
    notice.question.filter(|_| notice.kind == NoticeKind::Question)
}

fn compose(
    Digest { id, questions, failures, stalls, samples, .. }: Digest,
    links: Vec<String>,
) -> Notification {
    let mut links = links.into_iter();
    let item = |notice: Notice| {
        let command = match (notice.kind, notice.question, notice.task) {
            (NoticeKind::Question, Some(id), _) => format!("parlor answer {} ANSWER", id.short()),
            (_, _, Some(id)) => format!("parlor why {}", id.short()),
            _ => "parlor why".to_owned(),
        };
        Item { link: question_of(&notice).and_then(|_| links.next()), notice, command }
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
    for Item { notice, command, link } in notices {
        // It may be printed in a terminal, and holds an agent's words.
        let mut entry =
            format!("{}\n  {command}\n", notice.text.replace(char::is_control, "\u{fffd}"));
        entry.extend(link.as_ref().map(|link| format!("  {link}\n")));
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
