//! The door. Each binding finds a method and its parameters, and [`Call::perform`] does the rest.

mod card;
mod grpc;
mod jsonrpc;
mod offer;
mod operations;
mod push;
mod rest;
mod send;
mod show;
mod slow;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;
use axum::routing::{any, get, post};
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
pub use offer::{Extended, Extension, Offer};
use parlor_hub::board::words::clip;
use parlor_hub::{Courier, Hub, Role, Visit};
use parlor_net::{Arrival, body, media};
use serde_json::Value;

use crate::NAME;
use crate::wire::error::{Code, Error};
use crate::wire::{self, VERSION_HEADER, Version};

const KEYS_PATH: &str = ".well-known/jwks.json";

/// Without the final slash, JavaScript clients look for the card one level up.
pub fn path(agent: &str) -> String {
    format!("/agents/{agent}/")
}

pub fn routes(hub: Hub) -> Router {
    let mut router = Router::new()
        .route("/agents/{name}", post(jsonrpc::serve))
        .route(&format!("/agents/{{name}}/{KEYS_PATH}"), get(card::serve_keys))
        .route(&format!("{}/{{method}}", wire::grpc::SERVICE), post(grpc::serve));
    for path in rest::PATHS {
        router = router.route(&format!("/agents/{{name}}/{path}"), any(rest::serve));
    }
    for prefix in ["", "/agents/{name}"] {
        for file in ["agent-card.json", "agent.json"] {
            router = router.route(&format!("{prefix}/.well-known/{file}"), get(card::serve));
        }
    }
    router.with_state(hub)
}

pub fn courier() -> Arc<dyn Courier> {
    Arc::new(push::Push)
}

/// One request that has been let in.
struct Call {
    hub: Hub,
    visit: Visit,
    role: Role,
    headers: HeaderMap,
    version: Version,
    /// Those that the caller asked for and the agent has.
    extensions: Vec<String>,
}

enum Answer {
    Now(Value),
    /// The request has taken effect, and the reply may be long in coming.
    Later(BoxFuture<'static, Result<Value, Error>>),
    /// An error is the last item.
    Stream(BoxStream<'static, Result<Streamed, Error>>),
}

struct Streamed {
    event: wire::model::Event,
    is_last: bool,
}

impl Call {
    async fn admit(hub: Hub, agent: Option<&str>, head: &Parts) -> Result<Self, Error> {
        let visit = hub.admit(NAME, agent, &Arrival::of(head)).await?;
        let role = hub.fleet().behind(NAME, Some(visit.agent()))?.clone();
        let names = Version::ALL.map(Version::extensions_header);
        let asked: Vec<String> = names.iter().flat_map(|name| parameter(head, name)).collect();
        let is_asked = |uri: &&String| {
            asked.iter().flat_map(|list| list.split(',')).any(|asked| asked.trim() == *uri)
        };
        let offered = Offer::of(&role).extensions.iter().map(|extension| &extension.uri);
        let extensions = offered.filter(is_asked).cloned().collect();
        let (headers, version) = (head.headers.clone(), Version::Current);
        Ok(Self { hub, visit, role, headers, version, extensions })
    }

    fn offer(&self) -> &Offer {
        Offer::of(&self.role)
    }

    /// `spoken` holds the binding's versions. The first is assumed if the request names none.
    fn settle_version(&mut self, head: &Parts, spoken: &[Version]) -> Result<(), Error> {
        let named = parameter(head, VERSION_HEADER).into_iter().find(|it| !it.is_empty());
        let asked = named.as_deref().or(spoken.first().map(|it| it.as_str())).unwrap_or_default();
        let served = self.offer().versions.iter().filter(|version| spoken.contains(version));
        let served: Vec<&str> = served.map(|version| version.as_str()).collect();
        let version = Version::parse(asked).filter(|version| served.contains(&version.as_str()));
        self.version = version.ok_or_else(|| {
            let advice = match served[..] {
                [] => "use an interface from the agent's card".to_owned(),
                _ => format!("use a client for A2A {}", served.join(" or ")),
            };
            let asked = clip(asked, 20);
            Code::VersionNotSupported.because(format!("A2A {asked} is not served here; {advice}."))
        })?;
        Ok(())
    }

    /// Tells the caller which extensions are in force.
    fn sign_off(&self, mut response: Response) -> Response {
        let list = HeaderValue::try_from(self.extensions.join(", ")).ok();
        if let Some(list) = list.filter(|list| !list.is_empty()) {
            response.headers_mut().insert(self.version.extensions_header(), list);
        }
        response
    }

    /// The body of a JSON binding.
    async fn read(&self, content: Body) -> Result<Vec<u8>, Error> {
        let bytes = body::read(content, self.hub.fleet().edge.max_body).await?;
        match media::of_body(&self.headers) {
            Some(kind) if !bytes.is_empty() && !kind.ends_with("json") => {
                let kind = clip(&kind, 60);
                let words = format!("A request cannot be `{kind}`; send `application/json`.");
                Err(Code::ContentTypeNotSupported.because(words))
            }
            _ => Ok(bytes),
        }
    }
}

fn query(head: &Parts) -> impl Iterator<Item = (String, String)> {
    url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned()
}

/// What the headers and the query give under `name`.
fn parameter(head: &Parts, name: &str) -> Vec<String> {
    let in_headers = head.headers.get_all(name).iter();
    let in_headers = in_headers.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    let in_query = query(head).filter(|(key, _)| key.eq_ignore_ascii_case(name));
    in_headers.chain(in_query.map(|(_, value)| value)).collect()
}
