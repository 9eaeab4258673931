//! Calling an A2A agent. Nothing here needs a hub.

pub mod card;
mod chat;
mod feed;
mod grpc;
mod http;
mod meaning;
mod trouble;

use std::time::Duration;

pub use chat::{Chat, Heard};
pub use feed::Feed;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use parlor_net::outbound::{self, ErrorKind, Remote, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
pub use trouble::Trouble;

use crate::wire::method::Method;
use crate::wire::model::{self, Message, Task};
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

pub fn read<T: DeserializeOwned>(method: Method, reply: Value) -> Result<T, Trouble> {
    let reply = protojson::read(method.response(), reply);
    let reply = reply.map_err(|misfit| Trouble::Nonsense(misfit.to_string()))?;
    if reply.as_object().is_none_or(serde_json::Map::is_empty) {
        return Err(Trouble::Nonsense("it holds no task, message or update".to_owned()));
    }
    model::typed(reply).map_err(Trouble::Nonsense)
}
