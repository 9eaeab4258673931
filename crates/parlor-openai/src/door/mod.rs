//! The door: each agent is a model.

mod chat;
mod chores;
mod drafts;
mod error;
mod events;
mod files;
mod finding;
mod marks;
mod place;
mod reply;
mod request;
mod responses;
#[cfg(test)]
mod round_trips;
mod tries;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::routing::{MethodRouter, any, get, post};
use axum::{Json, Router};
use parlor_hub::board::words::clip;
use parlor_hub::{Hub, Role, Visit};
use parlor_net::Arrival;
use serde_json::{Value, json};

use error::Error;
use reply::Reply;
pub(crate) use request::Request;

pub const NAME: &str = "openai";

/// Clients take the base, and name the agent as the model.
pub fn path(_agent: &str) -> String {
    "/v1".to_owned()
}

pub fn routes(hub: Hub) -> Router {
    let only = |route: MethodRouter<Hub>| route.fallback(wrong_method);
    Router::new()
        .route("/v1/models", only(get(models)))
        .route("/v1/models/{model}", only(get(model)))
        .route("/v1/chat/completions", only(post(chat::create)))
        .route("/v1/responses", only(post(responses::create)))
        .route("/v1/responses/{id}", only(get(responses::retrieve)))
        .route("/v1/responses/{id}/cancel", only(post(responses::cancel)))
        .route("/v1/files/{id}/content", only(get(files::content)))
        .route("/v1/{*rest}", any(no_route))
        .with_state(hub)
}

async fn wrong_method(method: Method, uri: Uri) -> Error {
    let words = format!("{} does not take {method}.", clip(uri.path(), 100));
    Error::new(StatusCode::METHOD_NOT_ALLOWED, words)
}

async fn no_route(uri: Uri) -> Error {
    let words = format!(
        "There is no {} here. This hub serves /v1/models, /v1/chat/completions and /v1/responses.",
        clip(uri.path(), 100)
    );
    Error::new(StatusCode::NOT_FOUND, words).code("unknown_url")
}

async fn models(State(hub): State<Hub>, arrival: Arrival) -> Result<Json<Value>, Error> {
    let roles = hub.callable(NAME, &arrival).await?;
    Ok(Json(json!({"object": "list", "data": roles.iter().map(card).collect::<Vec<_>>()})))
}

async fn model(
    State(hub): State<Hub>,
    Path(name): Path<String>,
    arrival: Arrival,
) -> Result<Json<Value>, Error> {
    let roles = hub.callable(NAME, &arrival).await?;
    let found = roles.iter().find(|role| role.name == name);
    found.map(card).map(Json).ok_or_else(|| Error::no_model(&name, &roles))
}

fn card(role: &Role) -> Value {
    json!({"id": role.name, "object": "model", "created": 0, "owned_by": "parlor",
           "description": role.description})
}

/// An agent that this caller may not call is as unknown as one that is not there.
async fn admit(hub: &Hub, agent: &str, arrival: &Arrival) -> Result<Visit, Error> {
    match hub.admit(NAME, Some(agent), arrival).await {
        Err(denied) if matches!(denied.status, StatusCode::NOT_FOUND | StatusCode::FORBIDDEN) => {
            Err(Error::no_model(agent, &hub.callable(NAME, arrival).await?))
        }
        admitted => Ok(admitted?),
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok().filter(|value| !value.is_empty())
}

async fn read(hub: &Hub, content: Body) -> Result<Value, Error> {
    let bytes = parlor_net::body::read(content, hub.fleet().edge.max_body).await?;
    let body: serde_json::Map<String, Value> =
        parlor_net::json::parse(&bytes).map_err(|error| Error::invalid(error.to_string()))?;
    Ok(body.into())
}

/// Gives the request to its agent, unless it is a front end's chore or a repeat.
async fn take(hub: &Hub, arrival: &Arrival, request: &Request) -> Result<Reply, Error> {
    let visit = admit(hub, &request.model, arrival).await?;
    if let Some(text) = chores::answer(request, &arrival.headers) {
        return Ok(Reply::canned(&request.model, vec![text]));
    }
    let place = finding::deliver(hub, &visit, request, &arrival.headers).await?;
    let history = finding::history(hub, &visit, request, &arrival.headers);
    Reply::open(visit, place, history, hub.base_url(&arrival.headers)).await
}
