//! The HTTP+JSON binding.

use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryFutureExt};
use parlor_hub::Hub;
use parlor_hub::board::words::clip;
use parlor_net::{json, sse};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Answer, Call, query, slow};
use crate::wire::error::{Code, Error};
use crate::wire::method::Method;
use crate::wire::schema::Kind;
use crate::wire::{MEDIA_TYPE, Version};

/// Below an agent's own path. `{task}` may end in a verb, such as `:cancel`.
pub const PATHS: [&str; 7] = [
    "message:send",
    "message:stream",
    "tasks",
    "tasks/{task}",
    "tasks/{task}/pushNotificationConfigs",
    "tasks/{task}/pushNotificationConfigs/{config}",
    "extendedAgentCard",
];

#[derive(Deserialize)]
pub struct Place {
    name: String,
    task: Option<String>,
    config: Option<String>,
}

pub async fn serve(State(hub): State<Hub>, Path(place): Path<Place>, request: Request) -> Response {
    let (head, content) = request.into_parts();
    let mut call = match Call::admit(hub, Some(&place.name), &head).await {
        Ok(call) => call,
        Err(error) => return refuse(&head.headers, &error),
    };
    let (allowed, ids) = find(&place, head.uri.path());
    let Some((_, method)) = allowed.iter().find(|(verb, _)| head.method == *verb) else {
        let verbs = Vec::from_iter(allowed.iter().map(|(verb, _)| *verb)).join(", ");
        let words = format!("{} takes only {verbs}.", clip(head.uri.path(), 200));
        let mut error = Code::MethodNotFound.because(words).for_rest();
        error["error"]["code"] = 405.into();
        let response = as_json(&head.headers, error.to_string());
        return (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, verbs)], response)
            .into_response();
    };
    let response = respond(&mut call, &head, content, *method, ids).await;
    call.sign_off(response.unwrap_or_else(|error| refuse(&head.headers, &error)))
}

/// What each HTTP method means at the path, and the parameters that the path holds.
fn find(place: &Place, path: &str) -> (&'static [(&'static str, Method)], Map<String, Value>) {
    use Method::*;
    let ids =
        |ids: &[(&str, &str)]| ids.iter().map(|(k, v)| (k.to_string(), (*v).into())).collect();
    let last = path.rsplit('/').next().unwrap_or_default();
    let Some(task) = place.task.as_deref() else {
        let allowed: &[_] = match last {
            "message:send" => &[("POST", Send)],
            "message:stream" => &[("POST", Stream)],
            "tasks" => &[("GET", List)],
            _ => &[("GET", ExtendedCard)],
        };
        return (allowed, Map::new());
    };
    match (place.config.as_deref(), task.rsplit_once(':')) {
        (Some(id), _) => {
            (&[("GET", GetPush), ("DELETE", DeletePush)], ids(&[("taskId", task), ("id", id)]))
        }
        _ if last == "pushNotificationConfigs" => {
            (&[("GET", ListPush), ("POST", SetPush)], ids(&[("taskId", task)]))
        }
        (_, Some((id, "cancel"))) => (&[("POST", Cancel)], ids(&[("id", id)])),
        // The specification's text has one, and its definitions the other.
        (_, Some((id, "subscribe"))) => {
            (&[("GET", Subscribe), ("POST", Subscribe)], ids(&[("id", id)]))
        }
        _ => (&[("GET", Get)], ids(&[("id", task)])),
    }
}

async fn respond(
    call: &mut Call,
    head: &Parts,
    content: Body,
    method: Method,
    ids: Map<String, Value>,
) -> Result<Response, Error> {
    call.settle_version(head, &[Version::Current])?;
    let mut params: Map<String, Value> = match &call.read(content).await?[..] {
        [] => query(head).map(|(name, text)| typed(method, name, text)).collect(),
        body => json::parse(body)?,
    };
    params.extend(ids);
    Ok(match call.perform(method, params.into()).await? {
        Answer::Now(result) => as_json(&head.headers, result.to_string()),
        Answer::Later(result) => {
            let reply = result.map_ok(|result| result.to_string().into_bytes());
            as_json(&head.headers, slow::patiently(reply).await?)
        }
        Answer::Stream(events) => sse::response(events.map(|item| match item {
            Ok(item) => sse::Event::json(&item.event),
            Err(error) => sse::Event::json(&error.for_rest()).named("error"),
        })),
    })
}

/// In JSON a number may be a string, but `true` may not.
fn typed(method: Method, name: String, text: String) -> (String, Value) {
    let mut flags = method.request().iter().filter(|field| matches!(field.kind, Kind::Flag));
    let is_flag = flags.any(|field| field.name.eq_ignore_ascii_case(&name.replace('_', "")));
    let flag = text.to_ascii_lowercase().parse::<bool>().ok().filter(|_| is_flag);
    (name, flag.map_or(text.into(), Value::from))
}

pub fn status(error: &Error) -> StatusCode {
    StatusCode::from_u16(error.code.terms().http).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

pub fn refuse(asked: &HeaderMap, error: &Error) -> Response {
    (status(error), as_json(asked, error.for_rest().to_string())).into_response()
}

/// A2A's own media type is newer than some clients, so it goes to those that use it themselves.
fn as_json(asked: &HeaderMap, json: impl Into<Body>) -> Response {
    let given = [header::ACCEPT, header::CONTENT_TYPE].map(|name| asked.get(name)?.to_str().ok());
    let knows = given.into_iter().flatten().any(|types| types.contains(MEDIA_TYPE));
    let media_type = if knows { MEDIA_TYPE } else { "application/json" };
    ([(header::CONTENT_TYPE, media_type)], json.into()).into_response()
}
