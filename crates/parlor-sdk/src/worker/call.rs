//! Handing work to other agents.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use parlor_wire::frames::{ChildQuestion, Reply, Report, Start, TaskResult};
use parlor_wire::{Artifact, Fault, Question, State};
use serde_json::Value;

use super::task::data_in;
use super::turn::unexpected;
use super::{Failure, Task, millis};
use crate::{Boxed, Client, Error, File, Message};

type Answerer = Arc<dyn Fn(Question) -> Boxed<Result<Option<Message>, Failure>> + Send + Sync>;

impl Task {
    /// Starts a child task, and ends the turn until it has ended. A child that does not complete
    /// gives [`Error::CallFailed`].
    pub fn call(&self, key: &str, agent: &str, request: impl Into<Message>) -> Call<Outcome> {
        Call::new(self, key, agent, request.into())
    }

    /// Starts a child task and goes on, so that several can run side by side. See [`Task::wait`].
    pub fn start(&self, key: &str, agent: &str, request: impl Into<Message>) -> Call<Child> {
        Call::new(self, key, agent, request.into())
    }

    /// Ends the turn until all these children have ended, and gives their outcomes in order. The
    /// first that did not complete gives [`Error::CallFailed`].
    pub async fn wait(&self, children: &[Child]) -> Result<Vec<Outcome>, Error> {
        let check = |outcome: Outcome| match outcome.state {
            State::Completed => Ok(outcome),
            _ => Err(Error::CallFailed(Box::new(outcome))),
        };
        self.wait_settled(children).await?.into_iter().map(check).collect()
    }

    /// Like [`Task::wait`], but gives every outcome, however the child ended.
    pub async fn wait_settled(&self, children: &[Child]) -> Result<Vec<Outcome>, Error> {
        let keys: Vec<String> = children.iter().map(|child| child.key.clone()).collect();
        let waiting = async {
            loop {
                match self.0.turn.request(Report::Wait { keys: keys.clone() }).await? {
                    Reply::Ended { results } => return Ok(results),
                    Reply::Asked { questions } => {
                        for question in questions {
                            self.answer_for(children, question).await?;
                        }
                    }
                    other => return Err(unexpected(&other)),
                }
            }
        };
        let results = self.0.turn.operation(waiting).await?;
        Ok(results.into_iter().map(|result| Outcome::new(result, &self.0.client)).collect())
    }

    async fn answer_for(&self, children: &[Child], asked: ChildQuestion) -> Result<(), Error> {
        let question = asked.question.id.clone();
        let child = children.iter().find(|child| child.key == asked.call);
        let answer = match child.and_then(|child| child.answerer.as_ref()) {
            Some(answerer) => answerer(asked.question).await.map_err(Failure::into_error)?,
            None => None,
        };
        let Some(answer) = answer else { return self.report(Report::Pass { question }).await };
        let parts = answer.into_parts(&self.0.client).await?;
        self.report(Report::Answer { question, parts }).await
    }
}

/// A child task that is about to be started. Awaiting it gives a `T`: the child's [`Outcome`] for
/// [`Task::call`], or the [`Child`] for [`Task::start`].
#[must_use = "nothing is started until this is awaited"]
pub struct Call<T> {
    task: Task,
    start: Start,
    request: Message,
    answerer: Option<Answerer>,
    gives: PhantomData<fn() -> T>,
}

impl<T> Call<T> {
    fn new(task: &Task, key: &str, agent: &str, request: Message) -> Self {
        let start = Start { key: key.to_owned(), agent: agent.to_owned(), ..Start::default() };
        Self { task: task.clone(), start, request, answerer: None, gives: PhantomData }
    }

    /// Adds an entry to the metadata that the child sees.
    pub fn metadata(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.start.metadata.insert(name.into(), value.into());
        self
    }

    /// Higher goes first. A child has its parent's priority by default.
    pub fn priority(mut self, priority: i32) -> Self {
        self.start.priority = Some(priority);
        self
    }

    /// Fails the child if it has not ended within this time.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.start.timeout_ms = Some(millis(timeout));
        self
    }

    /// Sees the child's questions first, and gives an answer, or `None` to pass the question on.
    pub fn on_question<F, A>(
        mut self,
        answer: impl Fn(Question) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Option<A>, Failure>> + Send + 'static,
        A: Into<Message>,
    {
        self.start.answers = true;
        self.answerer = Some(Arc::new(move |question| {
            let answering = answer(question);
            Box::pin(async { Ok(answering.await?.map(Into::into)) })
        }));
        self
    }

    async fn launch(self) -> Result<Child, Error> {
        let (task, key) = (self.task, self.start.key.clone());
        let starting = async {
            task.claim(&key)?;
            let parts = self.request.into_parts(&task.0.client).await?;
            task.0.turn.request(Report::Start(Start { parts, ..self.start })).await
        };
        match task.0.turn.operation(starting).await? {
            Reply::Started { task: id } => Ok(Child { id, key, answerer: self.answerer }),
            other => Err(unexpected(&other)),
        }
    }
}

impl IntoFuture for Call<Child> {
    type Output = Result<Child, Error>;
    type IntoFuture = Boxed<Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.launch())
    }
}

impl IntoFuture for Call<Outcome> {
    type Output = Result<Outcome, Error>;
    type IntoFuture = Boxed<Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async {
            let task = self.task.clone();
            let outcome = task.wait(&[self.launch().await?]).await?.pop();
            outcome.ok_or_else(|| unexpected(&Reply::Ended { results: Vec::new() }))
        })
    }
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("key", &self.start.key).finish_non_exhaustive()
    }
}

/// A child task that has been started. See [`Task::wait`].
#[derive(Clone)]
pub struct Child {
    id: String,
    key: String,
    answerer: Option<Answerer>,
}

impl Child {
    /// The child task's id.
    pub fn task(&self) -> &str {
        &self.id
    }

    /// The key that it was started under.
    pub fn key(&self) -> &str {
        &self.key
    }
}

impl fmt::Debug for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Child").field("id", &self.id).finish_non_exhaustive()
    }
}

/// How another task ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// Its id.
    pub task: String,
    /// The agent that ran it.
    pub agent: String,
    /// The state that it ended in.
    pub state: State,
    /// Its result as text.
    pub text: String,
    /// The first JSON in the artifact `result`, or else in any other.
    pub data: Option<Value>,
    /// The files in its artifacts.
    pub files: Vec<File>,
    /// All that it made.
    pub artifacts: Vec<Artifact>,
    /// Its last words.
    pub message: Option<String>,
    /// Why it failed.
    pub error: Option<Fault>,
}

impl Outcome {
    pub(super) fn new(result: TaskResult, client: &Client) -> Self {
        let TaskResult { task, agent, state, text, artifacts, message, error, .. } = result;
        let returned = artifacts.iter().filter(|artifact| artifact.name == "result");
        let data =
            returned.chain(&artifacts).flat_map(|made| &made.parts).find_map(data_in).cloned();
        let parts = artifacts.iter().flat_map(|artifact| &artifact.parts);
        let files = parts.filter_map(|part| client.file(part)).collect();
        Self { task, agent, state, text, data, files, artifacts, message, error }
    }

    pub(crate) fn complaint(&self) -> String {
        let why = self.error.as_ref().map(|error| &error.message).or(self.message.as_ref());
        let why = why.map_or(".".to_owned(), |why| format!(": {why}"));
        format!("The call to `{}` (task {}) ended as {}{why}", self.agent, self.task, self.state)
    }
}
