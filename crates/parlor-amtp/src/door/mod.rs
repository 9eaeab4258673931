//! The gateway for this hub's domain.

mod inbox;
mod intake;
mod records;
mod replies;
mod status;

use std::sync::Arc;

use axum::extract::{FromRequestParts, Query, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use axum::routing::{delete, get};
use axum::{Json, Router, middleware};
use parlor_hub::board::Timestamp;
use parlor_hub::board::words::clip;
use parlor_hub::{Courier, Hub, Lobby, Role};
use parlor_net::Arrival;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::Error;
use crate::mail::{VERSION, VERSION_HEADER, check_version};
use crate::stamp::now;
use crate::{NAME, Post, attachments};

pub fn routes(hub: Hub) -> Router {
    Router::new()
        .route("/amtp/v1/messages", get(status::list).post(intake::receive))
        .route("/amtp/v1/messages/{id}", get(status::one))
        .route("/amtp/v1/messages/{id}/status", get(status::one))
        .route("/amtp/v1/inbox/{address}", get(inbox::list))
        .route("/amtp/v1/inbox/{address}/{id}", delete(inbox::acknowledge))
        .route("/amtp/v1/discovery/agents", get(discover))
        .route("/amtp/v1/attachments/{token}", get(attachments::serve))
        .method_not_allowed_fallback(wrong_method)
        .route_layer(middleware::map_response(state_version))
        .with_state(hub)
}

pub fn courier() -> Arc<dyn Courier> {
    Arc::new(replies::Replies)
}

async fn state_version(mut response: Response) -> Response {
    response.headers_mut().insert(VERSION_HEADER, HeaderValue::from_static(VERSION));
    response
}

async fn wrong_method() -> Error {
    let status = StatusCode::METHOD_NOT_ALLOWED;
    Error { status, ..Error::invalid("That path does not take that method.") }
}

/// Whoever is at the gateway. It may have shown no key.
pub(crate) struct Guest {
    pub hub: Hub,
    pub lobby: Lobby,
    pub post: Post,
}

impl FromRequestParts<Hub> for Guest {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, hub: &Hub) -> Result<Self, Error> {
        let lobby = hub.lobby(NAME, &Arrival::of(parts)).await?;
        if let Some(version) = parts.headers.get(VERSION_HEADER) {
            check_version(&String::from_utf8_lossy(version.as_bytes()))?;
        }
        Ok(Self { hub: hub.clone(), lobby, post: Post::of(hub) })
    }
}

impl Guest {
    /// Callers with no key are all one, and anybody can claim an address.
    fn check_known(&self) -> Result<(), Error> {
        if self.lobby.is_public() {
            return Err(Error::unauthorized(
                "This needs a key, sent as `Authorization: Bearer KEY`.",
            ));
        }
        Ok(())
    }
}

/// The query of any list.
#[derive(Deserialize)]
struct Filter {
    limit: Option<usize>,
    #[serde(default)]
    offset: usize,
    since: Option<jiff::Timestamp>,
    status: Option<String>,
    sender: Option<String>,
    recipient: Option<String>,
    address: Option<String>,
    capability: Option<String>,
    delivery_mode: Option<String>,
}

impl<S: Sync> FromRequestParts<S> for Filter {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Error> {
        let query = Query::try_from_uri(&parts.uri).map(|Query(filter)| filter);
        query.map_err(|error| Error::invalid(format!("{}.", clip(&error.body_text(), 200))))
    }
}

impl Filter {
    fn limit(&self) -> usize {
        self.limit.unwrap_or(100).clamp(1, 1_000)
    }

    fn since(&self) -> Timestamp {
        Timestamp(self.since.map_or(0, jiff::Timestamp::as_millisecond))
    }
}

fn fits(wanted: &Option<String>, value: &str) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted.is_empty() || wanted.eq_ignore_ascii_case(value))
}

async fn discover(
    State(hub): State<Hub>,
    arrival: Arrival,
    filter: Filter,
) -> Result<Json<Value>, Error> {
    let (post, roles) = (Post::of(&hub), hub.callable(NAME, &arrival).await?);
    let describe = |role: &Role| {
        let address = post.address(&role.name).to_string();
        let skills: Vec<&str> = role.skills.iter().map(|skill| skill.name.as_str()).collect();
        let is_wanted = fits(&filter.address, &address)
            && fits(&filter.delivery_mode, "push")
            && skills.iter().chain(&[""]).any(|skill| fits(&filter.capability, skill));
        is_wanted.then(|| {
            json!({
                "address": address,
                "delivery_mode": "push",
                "active": true,
                "description": role.description,
                "capabilities": skills,
            })
        })
    };
    let agents: Vec<Value> = roles.iter().filter_map(describe).collect();
    let (agent_count, domain) = (agents.len(), &post.domain);
    Ok(Json(
        json!({"agents": agents, "agent_count": agent_count, "domain": domain, "timestamp": now()}),
    ))
}
