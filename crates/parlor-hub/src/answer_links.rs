//! Links that let whoever has one answer one question, and do nothing else.

use std::sync::LazyLock;
use std::time::Duration;

use parlor_board::{Actor, By, Fingerprint, QuestionId, Refusal, RefusalKind, Scope};
use parlor_wire as wire;
use serde::{Deserialize, Serialize};

use crate::{Hub, Notes, Operator};

const LIFETIME: Duration = Duration::from_secs(24 * 3_600);

/// Tokens are made from it, so that a notification that is sent again has the same links.
static SECRET: LazyLock<u128> = LazyLock::new(rand::random);

/// Kept under the hash of its token.
#[derive(Serialize, Deserialize)]
struct Stored {
    question: QuestionId,
    notifier: String,
}

pub struct AnswerLink {
    operator: Operator,
    question: String,
}

impl Hub {
    fn links(&self) -> Notes {
        self.notes(&Scope::Hub, "answer-link")
    }

    /// The URL of a link for each of the questions.
    pub(crate) async fn make_answer_links(
        &self,
        notifier: &str,
        questions: &[QuestionId],
    ) -> Result<Vec<String>, Refusal> {
        let (fleet, notes) = (self.fleet(), self.links());
        let base = fleet.edge.console_url();
        let (mut urls, mut changes) = (Vec::new(), Vec::new());
        for &question in questions {
            let token = Fingerprint::of(&(SECRET.to_string(), notifier, question)).to_string();
            let stored = Stored { question, notifier: notifier.to_owned() };
            let name = Fingerprint::of(&token).to_string();
            changes.push(notes.change(&name, &stored, Some(LIFETIME)));
            urls.push(format!("{base}/answer/{token}"));
        }
        if !changes.is_empty() {
            self.change_notes(changes).await?;
        }
        Ok(urls)
    }

    /// A link ends with its time, or with the notifier that sent it.
    pub async fn answer_link(&self, token: &str) -> Result<AnswerLink, Refusal> {
        let stored = self.links().get::<Stored>(&Fingerprint::of(&token).to_string()).await?;
        let Stored { question, notifier } = stored
            .filter(|stored| self.fleet().notifiers.contains_key(&stored.notifier))
            .ok_or_else(|| {
                RefusalKind::NotFound
                    .because("This link has expired, or was not copied whole.")
                    .hint("If the question is still open, it is in the inbox.".to_owned())
            })?;
        let by =
            By { actor: Actor::Person(format!("notify.{notifier}")), via: Some("link".to_owned()) };
        Ok(AnswerLink {
            operator: Operator { hub: self.clone(), by, pass: Default::default() },
            question: question.to_string(),
        })
    }
}

impl AnswerLink {
    pub async fn question(&self) -> Result<wire::Question, Refusal> {
        self.operator.question(&self.question).await
    }

    pub async fn answer(&self, parts: Vec<wire::Part>) -> Result<wire::Question, Refusal> {
        let to = self.question.clone();
        self.operator.answer(wire::SubmitAnswer { to, parts, ..Default::default() }).await
    }
}
