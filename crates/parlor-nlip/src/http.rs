//! The HTTP binding.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use parlor_hub::Hub;
use parlor_hub::board::words::clip;
use parlor_net::body::{self, BodyError};
use parlor_net::json;

use crate::reply::Reply;
use crate::request::Request;
use crate::tokens::Tokens;
use crate::wire::{Part, Received};
use crate::{NAME, conversation};

/// The least patient of the known clients gives up after 30 seconds.
const PATIENCE: Duration = Duration::from_secs(25);

pub async fn serve(
    State(hub): State<Hub>,
    agent: Option<Path<String>>,
    arrival: parlor_net::Arrival,
    content: Body,
) -> Response {
    let request = match read(content, hub.fleet().edge.max_body).await {
        Ok(received) => Request::from(received),
        Err(reply) => return respond(reply, Vec::new(), false),
    };
    let Request { is_control, has_control_flag, mut tokens, parts } = request;
    let arrival = adopt_key(&hub, &mut tokens, arrival).await;
    let mut place = tokens.place();
    let reply = match (hub.admit(NAME, agent.as_deref().map(String::as_str), &arrival).await, parts)
    {
        (Err(denied), _) => denied.into(),
        (_, Err(fault)) => Reply::error(StatusCode::BAD_REQUEST, fault),
        _ if is_control => Reply::control(),
        (Ok(visit), Ok(parts)) => {
            let exchange =
                conversation::exchange(&visit, &mut place, parts, patience(&arrival.headers));
            exchange.await.unwrap_or_else(Reply::from)
        }
    };
    respond(reply, tokens.into_reply(place.as_ref()), has_control_flag)
}

pub async fn wrong_method() -> Response {
    let reply = Reply::error(StatusCode::METHOD_NOT_ALLOWED, "Send an NLIP message here by POST.");
    respond(reply, Vec::new(), false)
}

async fn read(content: Body, limit: usize) -> Result<Received, Reply> {
    let bytes = body::read(content, limit).await.map_err(|error| match error {
        BodyError::TooLarge(_) => Reply::error(StatusCode::PAYLOAD_TOO_LARGE, error.to_string()),
        BodyError::Cut => Reply::error(StatusCode::BAD_REQUEST, error.to_string()),
    })?;
    json::parse(&bytes)
        .map_err(|error| Reply::error(StatusCode::BAD_REQUEST, clip(&error.to_string(), 400)))
}

/// One of this hub's keys may come as a token. Any other credential is not ours to judge.
async fn adopt_key(
    hub: &Hub,
    tokens: &mut Tokens,
    arrival: parlor_net::Arrival,
) -> parlor_net::Arrival {
    for (index, key) in tokens.credentials() {
        let keyed = arrival.clone().with_token(key.trim_start_matches("Bearer "));
        if hub.authenticate(&keyed).await.is_ok() {
            tokens.remove(index);
            return if arrival.headers.contains_key(header::AUTHORIZATION) {
                arrival
            } else {
                keyed
            };
        }
    }
    arrival
}

/// A client may ask for a shorter wait with `Prefer: wait=SECONDS` (RFC 7240).
fn patience(headers: &HeaderMap) -> Duration {
    let lists = headers.get_all("prefer").iter().filter_map(|list| list.to_str().ok());
    let mut wishes = lists.flat_map(|list| list.split(',')).filter_map(|it| it.split_once('='));
    let wait = wishes.find(|(name, _)| name.trim().eq_ignore_ascii_case("wait"));
    let seconds = wait.and_then(|(_, seconds)| seconds.trim().parse().ok());
    seconds.map_or(PATIENCE, Duration::from_secs).min(PATIENCE)
}

fn respond(reply: Reply, tokens: Vec<Part>, control_flag: bool) -> Response {
    let status = reply.status;
    let challenge =
        (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
    (status, challenge, Json(reply.into_message(tokens, control_flag))).into_response()
}
