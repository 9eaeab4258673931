//! Asking questions.

use std::time::Duration;

use parlor_wire::Answer;
use parlor_wire::frames::{self, Reply, Report};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::turn::unexpected;
use super::{Task, millis};
use crate::{Boxed, Error};

impl Task {
    /// Asks the caller, and ends the turn until there is an answer. Awaiting it gives the answer's
    /// text.
    pub fn ask(&self, key: &str, text: impl Into<String>) -> Ask<String> {
        Ask::new(self, key, text.into(), |answer| Ok(answer.text))
    }

    /// Asks for JSON that fits a JSON Schema. Awaiting it gives that JSON, read as `T`.
    pub fn ask_json<T: DeserializeOwned>(
        &self,
        key: &str,
        text: impl Into<String>,
        schema: Value,
    ) -> Ask<T> {
        let read = |answer: Answer| serde_json::from_value(answer.data.unwrap_or_default());
        let mut ask = Ask::new(self, key, text.into(), read);
        ask.question.schema = Some(schema);
        ask
    }

    /// Asks a person, and never a stranger, for a yes or a no.
    pub fn approve(&self, key: &str, text: impl Into<String>) -> Ask<bool> {
        let mut ask = Ask::new(self, key, text.into(), |answer| Ok(answer.text == "yes"));
        ask.question.approval = true;
        ask
    }
}

/// A question that is about to be asked, and whose answer is a `T`. See [`Task::ask`].
#[derive(Debug)]
#[must_use = "nothing is asked until this is awaited"]
pub struct Ask<T> {
    task: Task,
    question: frames::Ask,
    read: fn(Answer) -> serde_json::Result<T>,
}

impl<T> Ask<T> {
    fn new(
        task: &Task,
        key: &str,
        text: String,
        read: fn(Answer) -> serde_json::Result<T>,
    ) -> Self {
        let question = frames::Ask { key: key.to_owned(), text, ..Default::default() };
        Self { task: task.clone(), question, read }
    }

    /// Puts the question to a person, even when the caller is a stranger or an agent.
    pub fn operator(mut self) -> Self {
        self.question.operator = true;
        self
    }

    /// Marks it as a request to sign in or grant access elsewhere.
    pub fn auth(mut self) -> Self {
        self.question.auth = true;
        self
    }

    /// Gives [`Error::QuestionExpired`] if there is no answer within this time.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.question.timeout_ms = Some(millis(timeout));
        self
    }
}

impl Ask<String> {
    /// Takes only these answers. The one that is chosen comes back as it is spelt here.
    pub fn choices(mut self, choices: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.question.choices = Some(choices.into_iter().map(Into::into).collect());
        self
    }
}

impl<T: 'static> IntoFuture for Ask<T> {
    type Output = Result<T, Error>;
    type IntoFuture = Boxed<Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let (turn, key) = (&self.task.0.turn, self.question.key.clone());
            let asking = async {
                self.task.claim(&key)?;
                turn.request(Report::Ask(self.question)).await
            };
            match turn.operation(asking).await? {
                Reply::Answered { answer } => (self.read)(answer).map_err(|why| {
                    Error::Invalid(format!(
                        "The answer to `{key}` fits its schema but not its type: {why}."
                    ))
                }),
                Reply::Expired => Err(Error::QuestionExpired { key }),
                other => Err(unexpected(&other)),
            }
        })
    }
}
