//! Push notifications. A config is a subscription on the board, which keeps the order and retries.

use std::time::Duration;

use async_trait::async_trait;
use parlor_hub::board::words::clip;
use parlor_hub::board::{Fingerprint, Refusal, Subscribe, Trigger, stored_size};
use parlor_hub::{Courier, Hub, Parcel, Undelivered};
use parlor_net::outbound::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName};
use parlor_net::outbound::{ErrorKind, Url};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Call, show};
use crate::NAME;
use crate::wire::error::{Code, Error, invalid};
use crate::wire::method::Method;
use crate::wire::{MEDIA_TYPE, Version, legacy};

/// Fewer than a task's subscriptions, so that a caller cannot crowd out the agent's own.
const MOST_CONFIGS: usize = 10;
const LONGEST_ID: usize = 200;
const LARGEST_CONFIG: u64 = 32 << 10;
const PATIENCE: Duration = Duration::from_secs(10);
const TOKEN_HEADER: HeaderName = HeaderName::from_static("x-a2a-notification-token");

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    #[serde(skip_serializing_if = "String::is_empty")]
    tenant: String,
    id: String,
    task_id: String,
    url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    authentication: Option<Authentication>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Authentication {
    scheme: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    credentials: Option<String>,
}

/// A config as it is stored.
#[derive(Serialize, Deserialize)]
struct Target {
    version: Version,
    config: Config,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Lookup {
    task_id: String,
    id: String,
    page_size: usize,
    page_token: String,
}

impl Config {
    fn request(&self) -> Result<(Url, HeaderMap), &'static str> {
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("`url` must begin with https:// or http://")?;
        let authorization = self.authentication.as_ref().and_then(|it| {
            Some((AUTHORIZATION, format!("{} {}", it.scheme, it.credentials.as_ref()?)))
        });
        let token = self.token.clone().map(|token| (TOKEN_HEADER, token));
        let headers = authorization.into_iter().chain(token);
        let headers = headers.map(|(name, text)| Some((name, text.try_into().ok()?)));
        let headers = headers.collect::<Option<_>>();
        Ok((url, headers.ok_or("its token and credentials must be fit for HTTP headers")?))
    }
}

/// Callers choose ids, and must not be able to name anybody else's subscription.
fn name(id: &str) -> String {
    format!("push {id}")
}

impl Call {
    pub(super) fn check_push(&self) -> Result<(), Error> {
        let words = "This agent sends no push notifications; subscribe to the task, or get it.";
        if self.offer().push { Ok(()) } else { Err(Code::PushNotSupported.because(words)) }
    }

    /// `task` is empty for a task that is about to begin.
    pub(super) async fn order(
        &self,
        task: &str,
        mut config: Config,
    ) -> Result<(Subscribe, Config), Error> {
        let refuse =
            |why: &dyn std::fmt::Display| invalid(format!("The webhook is refused: {why}."));
        let others = if task.is_empty() { Vec::new() } else { self.configs(task).await? };
        if config.id.is_empty() {
            // The same URL again replaces its config, so a request is safe to repeat.
            config.id = Fingerprint::of(&config.url).to_string();
        }
        if config.id.len() > LONGEST_ID {
            return Err(refuse(&format!("its `id` is longer than {LONGEST_ID} bytes")));
        }
        if stored_size(&config) > LARGEST_CONFIG {
            return Err(refuse(&format!("its config is larger than {} KiB", LARGEST_CONFIG >> 10)));
        }
        if others.iter().filter(|other| other.id != config.id).count() >= MOST_CONFIGS {
            return Err(refuse(&format!("a task may have {MOST_CONFIGS}, so delete one")));
        }
        let (url, _) = config.request().map_err(|why| refuse(&why))?;
        // A name that does not resolve now may do so by the time there is news.
        if let Err(error) = self.hub.fleet().guard.check(&url).await
            && !error.is_transient()
        {
            return Err(refuse(&error));
        }
        let target = json!(Target { version: self.version, config: config.clone() });
        let (name, courier) = (name(&config.id), NAME.to_owned());
        Ok((Subscribe { name, courier, target, on: Trigger::Change }, config))
    }

    /// In the order of their ids.
    async fn configs(&self, task: &str) -> Result<Vec<Config>, Refusal> {
        let orders = self.visit.subscriptions(task, NAME).await?;
        let targets = orders.iter().filter_map(|order| Target::deserialize(&order.target).ok());
        let mut configs: Vec<Config> =
            targets.map(|it| Config { task_id: task.to_owned(), ..it.config }).collect();
        configs.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(configs)
    }

    pub(super) async fn set_push(&self, config: Config) -> Result<Value, Error> {
        let task = required("taskId", &config.task_id)?.to_owned();
        let (order, config) = self.order(&task, config).await?;
        self.visit.subscribe(&task, order).await?;
        Ok(json!(config))
    }

    pub(super) async fn get_push(
        &self,
        Lookup { task_id, id, .. }: Lookup,
    ) -> Result<Value, Error> {
        // In 0.3 a task's one config needs no id.
        let is_any = id.is_empty() && self.version == Version::Legacy;
        let id = if is_any { "" } else { required("id", &id)? };
        let found = self.configs(&task_id).await?.into_iter().find(|it| is_any || it.id == id);
        found.map(|config| json!(config)).ok_or_else(|| {
            let words = format!("Task {task_id} has no push config `{}`.", clip(id, 60));
            Code::TaskNotFound.because(words)
        })
    }

    pub(super) async fn list_push(&self, lookup: Lookup) -> Result<Value, Error> {
        let mut configs = self.configs(&lookup.task_id).await?;
        configs.retain(|config| config.id > lookup.page_token);
        let is_cut = (1..configs.len()).contains(&lookup.page_size);
        configs.truncate(if is_cut { lookup.page_size } else { usize::MAX });
        let next = configs.last().filter(|_| is_cut).map_or("", |last| &last.id);
        Ok(json!({"configs": configs, "nextPageToken": next}))
    }

    pub(super) async fn delete_push(&self, lookup: Lookup) -> Result<Value, Error> {
        self.visit.unsubscribe(&lookup.task_id, NAME, &name(required("id", &lookup.id)?)).await?;
        Ok(json!({}))
    }
}

fn required<'a>(name: &str, value: &'a str) -> Result<&'a str, Error> {
    if value.is_empty() { Err(invalid(format!("`{name}` is required."))) } else { Ok(value) }
}

pub struct Push;

#[async_trait]
impl Courier for Push {
    async fn deliver(&self, hub: &Hub, parcel: &Parcel<'_>) -> Result<(), Undelivered> {
        let never = |why: &str| Undelivered::Never(why.to_owned());
        let Target { version, config } =
            Target::deserialize(parcel.target).map_err(|_| never("its config is damaged"))?;
        let (url, headers) = config.request().map_err(never)?;
        let body = body(version, parcel).await.map_err(|it| Undelivered::Later(it.message))?;
        let Some((media_type, body)) = body else { return Ok(()) };
        let place = parlor_net::outbound::name(&url);
        let request = hub.fleet().guard.post(url).headers(headers).timeout(PATIENCE);
        let request = request.header(CONTENT_TYPE, media_type).body(body.to_string());
        let status = request.send().await.map_err(|error| match error.kind {
            ErrorKind::Forbidden | ErrorKind::Invalid => Undelivered::Never(error.to_string()),
            _ => Undelivered::Later(error.to_string()),
        })?;
        let why = format!("{place} answered {}", status.status());
        match status.status().as_u16() {
            200..300 => Ok(()),
            408 | 425 | 429 | 500.. => Err(Undelivered::Later(why)),
            _ => Err(Undelivered::Never(why)),
        }
    }
}

/// 1.0 sends each event. 0.3 sends the whole task, so a new status is enough to send it for.
async fn body(
    version: Version,
    &Parcel { visit, view, ref update, .. }: &Parcel<'_>,
) -> Result<Option<(&'static str, Value)>, Refusal> {
    Ok(match version {
        Version::Current => {
            let event = show::update(visit, &show::Ids::of(view), update.clone()).await?;
            Some((MEDIA_TYPE, json!(event)))
        }
        Version::Legacy if show::status_in(update).is_some() => {
            let task = json!(show::task(visit, view.clone()).await?);
            Some(("application/json", legacy::result_down(Method::Get, task, false)))
        }
        Version::Legacy => None,
    })
}
