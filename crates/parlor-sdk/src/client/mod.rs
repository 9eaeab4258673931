//! Starting, following and answering tasks from outside.

mod blobs;
mod follow;
mod operate;
mod requests;
mod sse;
mod transport;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parlor_wire::{Part, Question, SubmitAnswer, Task, Why};

pub(crate) use self::blobs::Chunks;
pub use self::follow::{Follow, Update};
pub use self::requests::{Retry, Submission};
use self::transport::Transport;
use crate::endpoint::Endpoint;
use crate::locator::Locator;
use crate::{Error, File, Message};

/// A connection to a hub. Clones share it.
///
/// Wherever an id is taken, a unique prefix of it is enough.
///
/// If the hub has never answered this client, a request fails at once with
/// [`Error::Unreachable`]. Once it has, requests that are safe to repeat ride out an outage for as
/// long as [`Builder::patience`] says.
///
/// ```no_run
/// # async fn run() -> Result<(), parlor_sdk::Error> {
/// let client = parlor_sdk::Client::new()?;
/// let task = client.send("painter", "A lighthouse").await?;
/// if !client.wait(&task.id).await?.state.has_ended() {
///     client.answer(&task.id, "Ink").await?;
/// }
/// println!("{}", client.wait(&task.id).await?.text);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Client {
    transport: Arc<Transport>,
}

/// Sets up a [`Client`].
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    url: Option<String>,
    token: Option<String>,
    patience: Option<Duration>,
    waits_for_hub: bool,
}

impl Builder {
    /// The hub's address, such as `http://127.0.0.1:7410`.
    pub fn url(mut self, url: impl Into<String>) -> Self {
        self.url = Some(url.into());
        self
    }

    /// The token to show to the hub.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    /// How long one outage may last before a request or a follower gives up: a minute by default,
    /// and for ever with [`Duration::MAX`].
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = Some(patience);
        self
    }

    /// Is patient from the first request on, for a program that may start while the hub is down.
    pub fn wait_for_hub(mut self) -> Self {
        self.waits_for_hub = true;
        self
    }

    /// Finds what was not given, as [`Client::new`] does. It makes no request.
    pub fn build(self) -> Result<Client, Error> {
        let patience = self.patience.unwrap_or(Duration::from_secs(60));
        let locator = Locator::new(self.url, self.token);
        if locator.is_bus() {
            let words = "Only workers can dial NATS. Give a client the hub's HTTP address.";
            return Err(Error::Invalid(words.into()));
        }
        let endpoint = locator.locate()?;
        let transport = Transport::new(locator, endpoint, patience);
        if self.waits_for_hub {
            transport.note_reached();
        }
        Ok(Client { transport: Arc::new(transport) })
    }
}

impl Client {
    /// Finds the hub by `PARLOR_URL` and `PARLOR_TOKEN`, or else by `.parlor/hub.json` in the
    /// working folder or above it. It makes no request.
    pub fn new() -> Result<Self, Error> {
        Self::builder().build()
    }

    /// Begins a client with settings of your own.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// It never gives up, because a handler is cancelled when its turn is lost.
    pub(crate) fn for_handlers(locator: Locator, endpoint: Endpoint) -> Self {
        let transport = Transport::new(locator, endpoint, Duration::MAX);
        transport.note_reached();
        Self { transport: Arc::new(transport) }
    }

    /// The hub's address, as last known.
    pub fn url(&self) -> String {
        self.transport.endpoint().url().to_owned()
    }

    /// Starts a task. Awaiting the submission gives the task as soon as it is stored.
    pub fn send(&self, agent: &str, request: impl Into<Message>) -> Submission {
        Submission::new(self.clone(), agent, request.into())
    }

    /// A task, with its open questions and artifacts.
    pub async fn get(&self, task: &str) -> Result<Task, Error> {
        self.transport.get(&["tasks", task], &()).await
    }

    /// A task's events, from its first until it ends or asks.
    pub fn follow(&self, task: &str) -> Follow {
        Follow::task(self.clone(), task)
    }

    /// The task, once it ends or asks.
    pub async fn wait(&self, task: &str) -> Result<Task, Error> {
        let now = self.get(task).await?;
        if now.state.has_ended() {
            return Ok(now);
        }
        self.follow(&now.id).after(now.seq).finish().await
    }

    /// Answers a question, given its id or that of a task with exactly one question open.
    pub async fn answer(&self, to: &str, answer: impl Into<Message>) -> Result<Question, Error> {
        let parts = answer.into().into_parts(self).await?;
        self.submit_answer(SubmitAnswer { to: to.into(), parts, ..Default::default() }).await
    }

    /// Ends a task and its descendants.
    pub async fn cancel(&self, task: &str) -> Result<Task, Error> {
        self.transport.post_once(&["tasks", task, "cancel"], None::<&()>).await
    }

    /// Tries an ended task again. Awaiting the retry gives the new task.
    pub fn retry(&self, task: &str) -> Retry {
        Retry::new(self.clone(), task)
    }

    /// Gives a task no more turns until it is resumed.
    pub async fn pause(&self, task: &str) -> Result<Task, Error> {
        self.transport.post_once(&["tasks", task, "pause"], None::<&()>).await
    }

    /// Lets a paused task go on.
    pub async fn resume(&self, task: &str) -> Result<Task, Error> {
        self.transport.post_once(&["tasks", task, "resume"], None::<&()>).await
    }

    /// Why a task is where it is, and what would help.
    pub async fn why(&self, task: &str) -> Result<Why, Error> {
        self.transport.get(&["tasks", task, "why"], &()).await
    }

    /// The oldest 1,000 open questions that wait for a person or a stranger.
    pub async fn inbox(&self) -> Result<Vec<Question>, Error> {
        self.transport.get(&["questions"], &()).await
    }

    /// The files in a task's artifacts.
    pub fn files(&self, task: &Task) -> Vec<File> {
        let parts = task.artifacts.iter().flat_map(|artifact| &artifact.parts);
        parts.filter_map(|part| self.file(part)).collect()
    }

    /// The file in a part, if it holds one.
    pub fn file(&self, part: &Part) -> Option<File> {
        File::from_part(self, part)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("url", &self.url()).finish_non_exhaustive()
    }
}
