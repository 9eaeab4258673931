use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, mem};

use parlor_wire::frames::{self, Report, Said};
use parlor_wire::{Actor, Content, Part, Usage, text_of};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::turn::Turn;
use super::{Failure, Outcome, json, millis};
use crate::{Client, Error, File, Message, lock};

/// What a handler is given: the request, and the means to act during one turn. Clones share it.
///
/// The handler runs from the top on each turn. Steps, questions, calls and sleeps are found again
/// by their keys, each of which may be used once in a turn.
///
/// An operation that has to wait gives [`Error::Waiting`], which `?` passes on to end the turn.
/// Operations may run side by side, as in `tokio::try_join!`: that error is held back until the
/// others have finished or are waiting too.
#[derive(Clone)]
pub struct Task(pub(super) Arc<Shared>);

pub(super) struct Shared {
    frame: frames::Turn,
    text: String,
    after: Vec<Outcome>,
    slept: HashSet<String>,
    used_keys: Mutex<HashSet<String>>,
    pub turn: Arc<Turn>,
    pub client: Client,
}

impl Task {
    pub(super) fn new(mut frame: frames::Turn, turn: Arc<Turn>, client: Client) -> Self {
        let after =
            frame.after.iter().cloned().map(|result| Outcome::new(result, &client)).collect();
        let (text, slept) =
            (text_of(&frame.parts), HashSet::from_iter(mem::take(&mut frame.slept)));
        let used_keys = Mutex::default();
        Self(Arc::new(Shared { frame, text, after, slept, used_keys, turn, client }))
    }

    /// The task's id.
    pub fn id(&self) -> &str {
        &self.0.frame.task
    }

    /// The agent that it was sent to.
    pub fn agent(&self) -> &str {
        &self.0.frame.agent
    }

    /// The id of its thread.
    pub fn thread(&self) -> &str {
        &self.0.frame.thread
    }

    /// The number of this turn, from 1.
    pub fn turn(&self) -> u32 {
        self.0.frame.turn
    }

    /// 1, unless the turns just before this one died.
    pub fn attempt(&self) -> u32 {
        self.0.frame.attempt
    }

    /// Who started it.
    pub fn caller(&self) -> &Actor {
        &self.0.frame.caller
    }

    /// The request's text parts, one to a line.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The request's first JSON part.
    pub fn data(&self) -> Option<&Value> {
        self.parts().iter().find_map(data_in)
    }

    /// The request's files. Large ones are fetched only when they are read.
    pub fn files(&self) -> Vec<File> {
        self.parts().iter().filter_map(|part| self.file(part)).collect()
    }

    /// The file in a part, such as one from the history, if it holds one.
    pub fn file(&self, part: &Part) -> Option<File> {
        self.0.client.file(part)
    }

    /// The whole request.
    pub fn parts(&self) -> &[Part] {
        &self.0.frame.parts
    }

    /// The metadata that came with the request.
    pub fn metadata(&self) -> &Map<String, Value> {
        &self.0.frame.metadata
    }

    /// The caller's own id for the request, if its protocol has one.
    pub fn message_id(&self) -> Option<&str> {
        self.0.frame.message_id.as_deref()
    }

    /// The W3C `traceparent` for spans of your own, if the task is traced.
    pub fn traceparent(&self) -> Option<&str> {
        self.0.frame.traceparent.as_deref()
    }

    /// What was said in the thread's earlier tasks, oldest first.
    pub fn history(&self) -> &[Said] {
        &self.0.frame.history
    }

    /// The results of the tasks that this one comes after.
    pub fn after(&self) -> &[Outcome] {
        &self.0.after
    }

    /// Runs `work` and saves its result, or gives the result that an earlier turn saved.
    ///
    /// The result passes through JSON even the first time. If `work` fails, nothing is saved, the
    /// key is free again, and the failure comes back as [`Error::Handler`].
    pub async fn step<T, F>(&self, key: &str, work: impl FnOnce() -> F) -> Result<T, Error>
    where
        T: Serialize + DeserializeOwned,
        F: Future<Output = Result<T, Failure>>,
    {
        let unfit = |why| Error::Invalid(format!("The result of the step `{key}` {why}."));
        let read = |value: &Value| {
            T::deserialize(value).map_err(|why| unfit(format!("cannot be read from JSON: {why}")))
        };
        let step = async {
            self.claim(key)?;
            if let Some(saved) = self.0.frame.steps.get(key) {
                return read(saved);
            }
            let result = work().await.map_err(|failure| {
                lock(&self.0.used_keys).remove(key);
                failure.into_error()
            })?;
            let value =
                json::to_value(&result).map_err(|why| unfit(format!("is not JSON: {why}")))?;
            let result = read(&value)?;
            self.0.turn.request(Report::Step { key: key.to_owned(), value }).await?;
            Ok(result)
        };
        self.0.turn.operation(step).await
    }

    /// A string that is the same each time that this step of this task is tried. A step that dies
    /// before it is saved runs again, so give this to any service that must not act twice.
    pub fn idempotency_key(&self, key: &str) -> String {
        format!("{}:{key}", self.id())
    }

    /// Tells the caller how the work is going. What an earlier turn said is not said again.
    pub async fn progress(&self, text: impl Into<String>) -> Result<(), Error> {
        self.0.turn.tell(Report::Progress { text: text.into() }).await
    }

    /// Adds a line to the task's log, which only operators see.
    pub async fn log(&self, text: impl Into<String>) -> Result<(), Error> {
        self.0.turn.tell(Report::Log { text: text.into() }).await
    }

    /// Adds text to the result. Each turn begins a new draft.
    pub async fn stream(&self, text: impl Into<String>) -> Result<(), Error> {
        self.stream_to("result", text).await
    }

    /// Like [`Task::stream`], for the artifact of this name.
    pub async fn stream_to(&self, artifact: &str, text: impl Into<String>) -> Result<(), Error> {
        self.0.turn.tell(Report::Stream { name: artifact.to_owned(), text: text.into() }).await
    }

    /// Saves a whole artifact, in place of any of that name.
    pub async fn artifact(&self, name: &str, content: impl Into<Message>) -> Result<(), Error> {
        let save = async {
            let parts = content.into().into_parts(&self.0.client).await?;
            self.report(Report::Artifact { name: name.to_owned(), parts }).await
        };
        self.0.turn.operation(save).await
    }

    /// Counts spending against the budget. Past the budget, this is refused with the code `budget`.
    pub async fn usage(&self, tokens: u64, cost: f64) -> Result<(), Error> {
        self.act(Report::Usage(Usage::new(tokens, cost))).await
    }

    /// Takes a named lock, waiting in line if need be. It lasts until it is released or the task
    /// ends.
    pub async fn hold(&self, name: &str) -> Result<(), Error> {
        self.act(Report::Hold { name: name.to_owned() }).await
    }

    /// Lets go of a hold.
    pub async fn release(&self, name: &str) -> Result<(), Error> {
        self.act(Report::Release { name: name.to_owned() }).await
    }

    /// Takes a hold, runs `work`, and releases the hold if `work` succeeds. After an error the task
    /// keeps it, for the turn that goes on with the work.
    pub async fn holding<T, F>(&self, name: &str, work: impl FnOnce() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        self.hold(name).await?;
        let result = work().await.map_err(Failure::into_error)?;
        self.release(name).await?;
        Ok(result)
    }

    /// Ends the turn until this much time has passed. The task takes no slot meanwhile.
    pub async fn sleep(&self, key: &str, duration: Duration) -> Result<(), Error> {
        let sleep = async {
            self.claim(key)?;
            if self.0.slept.contains(key) {
                return Ok(());
            }
            self.report(Report::Sleep { key: key.to_owned(), ms: millis(duration) }).await
        };
        self.0.turn.operation(sleep).await
    }

    async fn act(&self, report: Report) -> Result<(), Error> {
        self.0.turn.operation(self.report(report)).await
    }

    pub(super) async fn report(&self, report: Report) -> Result<(), Error> {
        self.0.turn.request(report).await.map(drop)
    }

    pub(super) fn claim(&self, key: &str) -> Result<(), Error> {
        if lock(&self.0.used_keys).insert(key.to_owned()) {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "The key `{key}` was used twice in one turn. Give each use a key of its own."
        )))
    }
}

/// For `parlor mcp --as`, which is no function of the task. They are not part of the public API.
#[doc(hidden)]
impl Task {
    pub fn frame(&self) -> &frames::Turn {
        &self.0.frame
    }

    /// Any report, and its reply as it came. A refusal is an error.
    pub async fn relay(&self, report: Report) -> Result<frames::Reply, Error> {
        if report.ends_turn() {
            return self.0.turn.end(report).await.map(|()| frames::Reply::Ok);
        }
        self.0.turn.exchange(report, false).await
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut task = f.debug_struct("Task");
        task.field("id", &self.id()).field("turn", &self.turn()).finish_non_exhaustive()
    }
}

pub(super) fn data_in(part: &Part) -> Option<&Value> {
    match &part.content {
        Content::Data(value) => Some(value),
        _ => None,
    }
}
