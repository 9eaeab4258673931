//! Calling an A2A agent. Nothing here needs a hub.

pub mod card;
mod chat;
mod feed;
mod grpc;
mod http;

use std::fmt;
use std::time::Duration;

pub use chat::{Chat, Heard};
pub use feed::Feed;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use parlor_hub::board::append_parts;
use parlor_hub::board::words::headline;
use parlor_net::outbound::{self, ErrorKind, Remote, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::wire::error::{Code, Error};
use crate::wire::method::Method;
use crate::wire::model::{self, Artifact, Event, Message, Status, Task};
use crate::wire::{Binding, Version, protojson};

/// Of one reply or event: enough for 64 MiB of files in base64.
const LARGEST_REPLY: usize = 96 << 20;
/// For a request that does no work.
const QUICK: Duration = Duration::from_secs(30);

type Replies<T = Value> = BoxStream<'static, Result<T, Trouble>>;

/// One way to reach an agent, from its card.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    pub binding: Binding,
    pub version: Version,
    pub url: String,
    pub tenant: String,
    pub streams: bool,
}

#[derive(Debug)]
pub enum Trouble {
    Net(outbound::Error),
    /// An HTTP error that is not one of A2A's.
    Http {
        status: StatusCode,
        excerpt: String,
        retry_after: Option<Duration>,
    },
    Refused(Error),
    /// What is wrong with the reply.
    Nonsense(String),
}

impl Trouble {
    pub fn code(&self) -> Option<Code> {
        if let Self::Refused(error) = self { Some(error.code) } else { None }
    }

    /// The HTTP status that it has, or that it amounts to.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Http { status, .. } => Some(status.as_u16()),
            Self::Refused(error) => Some(error.code.terms().http),
            Self::Net(_) | Self::Nonsense(_) => None,
        }
    }

    /// The same request may work later, with no change on our side.
    pub fn is_passing(&self) -> bool {
        match self {
            Self::Net(error) => error.is_transient(),
            _ => matches!(self.status(), Some(408 | 429 | 500..)),
        }
    }
}

impl From<outbound::Error> for Trouble {
    fn from(error: outbound::Error) -> Self {
        match error.kind {
            ErrorKind::Malformed | ErrorKind::TooLarge => Self::Nonsense(error.to_string()),
            _ => Self::Net(error),
        }
    }
}

/// A clause.
impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Net(error) => error.fmt(f),
            Self::Http { status, excerpt, .. } if excerpt.is_empty() => {
                write!(f, "it answered {status}")
            }
            Self::Http { status, excerpt, .. } => write!(f, "it answered {status}: {excerpt}"),
            Self::Refused(Error { code, message, .. }) => {
                let message = headline(message, 500);
                write!(f, "it answered {}: {}", code.terms().reason, message.trim_end_matches('.'))
            }
            Self::Nonsense(why) => write!(f, "its reply is not A2A: {}", headline(why, 300)),
        }
    }
}

#[derive(Clone)]
pub struct Client {
    pub remote: Remote,
    pub route: Route,
}

impl Client {
    /// The first event is the reply. `patience` is how long the agent may keep silent.
    pub async fn send(&self, message: &Message, patience: Duration) -> Result<Feed, Trouble> {
        let (method, params) = match self.route.streams {
            true => (Method::Stream, json!({"message": message})),
            false => {
                let configuration = json!({"returnImmediately": true});
                (Method::Send, json!({"message": message, "configuration": configuration}))
            }
        };
        let events = self.open(method, params, patience).await?;
        Ok(Feed::new(self.clone(), message.task_id.clone(), Some(events)))
    }

    /// The first event is the task. In 0.3 a stream need not begin with that, so there it polls.
    pub async fn rejoin(&self, task: &str, patience: Duration) -> Feed {
        let mut events = None;
        if self.route.streams && self.route.version == Version::Current {
            events = self.open(Method::Subscribe, json!({"id": task}), patience).await.ok();
        }
        Feed::new(self.clone(), task.to_owned(), events)
    }

    pub async fn get(&self, task: &str) -> Result<Task, Trouble> {
        self.call(Method::Get, json!({"id": task})).await
    }

    pub async fn cancel(&self, task: &str) -> Result<Task, Trouble> {
        self.call(Method::Cancel, json!({"id": task})).await
    }

    async fn call(&self, method: Method, params: Value) -> Result<Task, Trouble> {
        let reply = async { self.open(method, params, QUICK).await?.try_next().await };
        let late = || outbound::Error::new(ErrorKind::Timeout, "it gave no whole reply in time");
        let reply = tokio::time::timeout(QUICK * 2, reply).await.map_err(|_| late())??;
        reply.ok_or_else(|| Trouble::Nonsense("it is empty".to_owned()))
    }

    async fn open<T: DeserializeOwned + 'static>(
        &self,
        method: Method,
        mut params: Value,
        patience: Duration,
    ) -> Result<Replies<T>, Trouble> {
        let Route { binding, url, tenant, .. } = &self.route;
        let url = Url::parse(url).map_err(|error| Trouble::Nonsense(error.to_string()))?;
        if !tenant.is_empty() {
            params["tenant"] = json!(tenant);
        }
        let remote = self.remote.clone();
        let redact = move |trouble| match trouble {
            Trouble::Refused(error) => {
                Trouble::Refused(error.code.because(remote.redact(&error.message)))
            }
            Trouble::Nonsense(why) => Trouble::Nonsense(remote.redact(&why)),
            other => other,
        };
        let replies = match binding {
            Binding::JsonRpc => http::json_rpc(self, url, method, params, patience).await,
            Binding::Rest => http::rest(self, url, method, params, patience).await,
            Binding::Grpc => grpc::call(&self.remote, url, method, &params, patience).await,
        };
        let replies = replies.map_err(&redact)?;
        Ok(replies.map(move |reply| reply.and_then(|it| read(method, it)).map_err(&redact)).boxed())
    }
}

fn read<T: DeserializeOwned>(method: Method, reply: Value) -> Result<T, Trouble> {
    let reply = protojson::read(method.response(), reply);
    let reply = reply.map_err(|misfit| Trouble::Nonsense(misfit.to_string()))?;
    if reply.as_object().is_none_or(serde_json::Map::is_empty) {
        return Err(Trouble::Nonsense("it holds no task, message or update".to_owned()));
    }
    model::typed(reply).map_err(Trouble::Nonsense)
}

impl Event {
    /// Its task's id and its context's, either of which may be empty.
    pub fn ids(&self) -> (&str, &str) {
        match self {
            Self::Task(it) => (&it.id, &it.context_id),
            Self::Message(it) => (&it.task_id, &it.context_id),
            Self::StatusUpdate(it) => (&it.task_id, &it.context_id),
            Self::ArtifactUpdate(it) => (&it.task_id, &it.context_id),
        }
    }
}

impl Status {
    /// Whether a task that shows this is still at the question `asked`. Some servers take the
    /// question out of the status once they have an answer, and change the state only later.
    pub fn repeats(&self, asked: &Self) -> bool {
        let id = |status: &Self| Some(status.message.as_ref()?.message_id.clone());
        (self.state, &self.timestamp) == (asked.state, &asked.timestamp)
            && (self.message.is_none() || (id(self), self.words()) == (id(asked), asked.words()))
    }
}

impl Artifact {
    /// The official servers keep each streamed piece of text as a part of its own.
    pub fn joined(self) -> Self {
        let mut parts = Vec::new();
        append_parts(&mut parts, model::board_parts(self.parts));
        Self { parts: model::parts(parts), ..self }
    }
}

impl Message {
    /// Makes it the answer to `asked`. Another Parlor may need to be told which question that is.
    pub fn answer(&mut self, task: &str, asked: &Status) {
        task.clone_into(&mut self.task_id);
        let theirs = asked.message.as_ref().and_then(|question| question.metadata.get("parlor"));
        self.metadata.extend(theirs.map(|theirs| ("parlor".to_owned(), theirs.clone())));
    }
}
