//! Streamable HTTP, with no sessions to keep.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use parlor_hub::{Denied, Hub, Visit};
use parlor_net::{Arrival, body, sse};
use serde_json::Value;
use tokio::sync::mpsc;

use super::{Caller, Door, NAME, oauth};
use crate::rpc::{self, Error, Message};
use crate::server::{Peer, respond, unsupported};
use crate::{headers, protocol};

/// A reply that is ready by then goes as plain JSON. A later one needs a stream's keep-alives.
const PROMPTLY: Duration = Duration::from_secs(1);
const LARGEST_BATCH: usize = 16;
const OUTBOX: usize = 64;
/// Outside the range that JSON-RPC reserves. The HTTP status tells the cases apart.
const DENIED: i64 = -31000;
/// Ends the session id of a legacy client that can show forms.
const ELICITS: &str = ".forms";

pub(super) async fn wrong_method() -> Response {
    let error = Error::new(rpc::INVALID_REQUEST, "Send MCP here by POST.");
    ([(header::ALLOW, "POST")], refuse(StatusCode::METHOD_NOT_ALLOWED, Value::Null, error))
        .into_response()
}

pub(super) async fn serve(State(door): State<Door>, arrival: Arrival, content: Body) -> Response {
    let (hub, headers) = (door.hub.clone(), &arrival.headers);
    let visits = match hub.visits(NAME, &arrival).await {
        Ok(visits) => visits,
        Err(denied) => return deny(&hub, headers, denied),
    };
    let mut caller = Caller { door, visits, address: arrival.peer.address.map(|peer| peer.ip()) };
    let message = match read(headers, content, hub.fleet().edge.max_body).await {
        Ok(Value::Array(batch)) => return serve_batch(&caller, headers, batch).await,
        Ok(value) => Message::read(value),
        Err((status, error)) => return refuse(status, Value::Null, error),
    };
    let (id, method, params) = match message {
        Ok(Message::Request { id, method, params }) => (id, method, params),
        Ok(other) => return accept(&caller, other).await,
        Err((id, error)) => return refuse(StatusCode::BAD_REQUEST, id, error),
    };
    let peer = match peer(headers, &method, &params) {
        Ok(peer) => peer,
        Err(error) => return refuse(StatusCode::BAD_REQUEST, id, error),
    };
    if let Some(parent) = params["_meta"][protocol::TRACE].as_str() {
        caller.visits.iter_mut().for_each(|visit| visit.trace_from(parent));
    }
    // A 401 is what makes a client go and sign in.
    if let ("tools/call", Some(agent)) = (method.as_str(), params["name"].as_str())
        && caller.visit(agent).is_none()
        && caller.visits.iter().any(Visit::is_anonymous)
        && let Err(denied) = hub.admit(NAME, Some(agent), &arrival).await
        && denied.status == StatusCode::UNAUTHORIZED
    {
        return deny(&hub, headers, denied);
    }
    let session = (method == "initialize" && peer.elicits)
        .then(|| [(headers::SESSION, parlor_hub::new_token() + ELICITS)]);
    let may_stream = method == "tools/call" && text(headers, "accept").is_some_and(takes_streams);
    let peer = Peer { elicits: peer.elicits && (may_stream || peer.is_modern()), ..peer };
    (session, answer(caller, id, method, params, peer, may_stream).await).into_response()
}

fn takes_streams(accept: &str) -> bool {
    accept.contains("text/event-stream")
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

async fn read(
    headers: &HeaderMap,
    content: Body,
    limit: usize,
) -> Result<Value, (StatusCode, Error)> {
    let invalid = |status, words: String| (status, Error::new(rpc::INVALID_REQUEST, words));
    if parlor_net::media::of_body(headers).as_deref() != Some("application/json") {
        let words = "Send `Content-Type: application/json`.".to_owned();
        return Err(invalid(StatusCode::UNSUPPORTED_MEDIA_TYPE, words));
    }
    let bytes = body::read(content, limit).await.map_err(Denied::from);
    let bytes = bytes.map_err(|denied| invalid(denied.status, denied.message))?;
    rpc::parse(&bytes).map_err(|error| (StatusCode::BAD_REQUEST, error))
}

/// A session id holds all that there is to know of the session, so any node can serve it.
fn peer(headers: &HeaderMap, method: &str, params: &Value) -> Result<Peer, Error> {
    let named = text(headers, headers::VERSION);
    if let Some(version) = params["_meta"][protocol::VERSION].as_str() {
        let name = headers::name(method, params).map(|name| (headers::NAME, name));
        let mirrored = [(headers::VERSION, version), (headers::METHOD, method)];
        let is_modern = protocol::legacy(version).is_none() || named == Some(protocol::MODERN);
        for (header, wanted) in mirrored.into_iter().chain(name).filter(|_| is_modern) {
            if text(headers, header).and_then(headers::decode).as_deref() != Some(wanted) {
                let words = format!("The header `{header}` is missing, or differs from the body.");
                return Err(Error::new(rpc::HEADER_MISMATCH, words));
            }
        }
    }
    let version = match named {
        Some(protocol::MODERN) if method != "initialize" => protocol::MODERN,
        Some(named) if method != "initialize" => {
            protocol::legacy(named).ok_or_else(|| unsupported(named))?
        }
        _ => protocol::UNSTATED,
    };
    let elicits = text(headers, headers::SESSION).is_some_and(|id| id.ends_with(ELICITS));
    Peer { version, elicits, has_tasks: false }.of_request(method, params)
}

/// The work runs inside the response, so it is dropped if the client leaves.
async fn answer(
    caller: Caller,
    id: Value,
    method: String,
    params: Value,
    peer: Peer,
    may_stream: bool,
) -> Response {
    let (outbox, mut outgoing) = mpsc::channel(OUTBOX);
    let work = async move {
        let outcome = respond(&caller, &method, params, peer, outbox.clone()).await;
        let _ = outbox.send(Message::Response { id, outcome }).await;
    };
    let work = work.into_stream().filter_map(|()| async { None });
    let said = stream::poll_fn(move |context| outgoing.poll_recv(context));
    let wanted = move |message: &Message| may_stream || matches!(message, Message::Response { .. });
    let messages =
        stream::select(work, said).filter(move |message| std::future::ready(wanted(message)));
    let mut messages = messages.boxed();
    let first = match may_stream {
        true => tokio::time::timeout(PROMPTLY, messages.next()).await.ok().flatten(),
        false => messages.next().await,
    };
    match first {
        Some(Message::Response { id, outcome: Err(error) }) => {
            refuse(status(&error, peer), id, error)
        }
        Some(reply @ Message::Response { .. }) => Json(reply.into_json()).into_response(),
        first => {
            let event = |message: Message| sse::Event::json(&message.into_json()).named("message");
            sse::response(stream::iter(first).chain(messages).map(event))
        }
    }
}

fn status(error: &Error, peer: Peer) -> StatusCode {
    match error.code {
        _ if !peer.is_modern() => StatusCode::OK,
        rpc::METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
        _ if error.is_modern() => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

/// A notification needs nothing done: cancelling a request ends only its wait, which is short.
async fn accept(caller: &Caller, message: Message) -> Response {
    if let Message::Response { id, outcome } = message
        && let Err(refusal) = caller.take_form(&id, outcome.unwrap_or_default()).await
    {
        let error = super::rpc_error(refusal);
        let status = match error.code {
            rpc::INTERNAL_ERROR => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        return refuse(status, Value::Null, error);
    }
    StatusCode::ACCEPTED.into_response()
}

async fn serve_batch(caller: &Caller, headers: &HeaderMap, batch: Vec<Value>) -> Response {
    let version = text(headers, headers::VERSION).unwrap_or(protocol::UNSTATED);
    if version != protocol::UNSTATED || !(1..=LARGEST_BATCH).contains(&batch.len()) {
        let words = format!(
            "Only MCP {} has batches, of 1 to {LARGEST_BATCH} messages.",
            protocol::UNSTATED
        );
        return refuse(
            StatusCode::BAD_REQUEST,
            Value::Null,
            Error::new(rpc::INVALID_REQUEST, words),
        );
    }
    let one = async |value| match Message::read(value) {
        Ok(Message::Request { id, method, params }) => {
            let outcome =
                respond(caller, &method, params, Peer::default(), mpsc::channel(1).0).await;
            Some(Message::Response { id, outcome }.into_json())
        }
        Ok(_) => None,
        Err((id, error)) => Some(Message::refusal(id, error).into_json()),
    };
    let replies: Vec<Value> =
        join_all(batch.into_iter().map(one)).await.into_iter().flatten().collect();
    if replies.is_empty() {
        StatusCode::ACCEPTED.into_response()
    } else {
        Json(replies).into_response()
    }
}

fn deny(hub: &Hub, headers: &HeaderMap, denied: Denied) -> Response {
    let challenge =
        oauth::challenge(hub, headers).filter(|_| denied.status == StatusCode::UNAUTHORIZED);
    let challenge = challenge.map(|value| [(header::WWW_AUTHENTICATE, value)]);
    (challenge, refuse(denied.status, Value::Null, Error::new(DENIED, denied.message)))
        .into_response()
}

fn refuse(status: StatusCode, id: Value, error: Error) -> Response {
    (status, Json(Message::refusal(id, error).into_json())).into_response()
}
