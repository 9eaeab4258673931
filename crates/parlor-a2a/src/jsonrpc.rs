//! The JSON-RPC binding. Its errors go out with HTTP 200, or clients lose their codes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{FutureExt, StreamExt, stream};
use parlor_hub::board::words::clip;
use parlor_hub::{Denied, Hub, View, Visit};
use parlor_net::{body, json, sse};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::timeout;

use crate::encode::{self, Event, Ids};
use crate::error::{Code, Error};
use crate::operations::{self, Feed};
use crate::{NAME, VERSION, decode};

/// Python's usual HTTP client gives up on a reply after five seconds without a byte.
const SILENCE: Duration = Duration::from_secs(2);

type Fields = BTreeMap<String, Box<RawValue>>;

/// A request's id, exactly as it was written.
#[derive(Clone, Default, Serialize)]
struct Id(Option<Box<RawValue>>);

#[derive(Serialize)]
struct Reply<'a, T> {
    jsonrpc: &'static str,
    id: &'a Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Value>,
}

pub async fn serve(
    State(hub): State<Hub>,
    Path(agent): Path<String>,
    request: Request,
) -> Response {
    let (head, content) = request.into_parts();
    let visit = match hub.admit(NAME, Some(&agent), &parlor_net::Arrival::of(&head)).await {
        Ok(visit) => visit,
        Err(denied) => {
            // Lets the sender finish, so that it reads the refusal, but keeps none of it.
            let _ = body::read(content, 0).await;
            return turn_away(denied);
        }
    };
    let (id, fields) = match read(content, hub.fleet().edge.max_body).await {
        Ok(request) => request,
        Err(error) => return Id::default().refuse(error),
    };
    call(visit, &head, &id, fields).await.unwrap_or_else(|error| id.refuse(error))
}

fn turn_away(Denied { status, message }: Denied) -> Response {
    let mut response = Id::default().refuse(Code::InvalidRequest.because(message));
    *response.status_mut() = status;
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

async fn read(content: Body, limit: usize) -> Result<(Id, Fields), Error> {
    let mut fields: Fields = json::parse(&body::read(content, limit).await?)?;
    let id = fields.remove("id").filter(|id| !id.get().starts_with(['{', '[', 't', 'f']));
    let id =
        id.ok_or_else(|| Code::InvalidRequest.because("`id` must be a string or a number."))?;
    Ok((Id(Some(id)), fields))
}

async fn call(visit: Visit, head: &Parts, id: &Id, fields: Fields) -> Result<Response, Error> {
    let text = |name| serde_json::from_str::<String>(fields.get(name)?.get()).ok();
    if text("jsonrpc").as_deref() != Some("2.0") {
        return Err(Code::InvalidRequest.because("`jsonrpc` must be \"2.0\"."));
    }
    let method = text("method");
    let method =
        method.ok_or_else(|| Code::InvalidRequest.because("`method` must be a string."))?;
    if let Err(error) = check_version(head, &method) {
        // On these, a 0.3 client reads nothing but events.
        if ["message/stream", "tasks/resubscribe"].contains(&method.as_str()) {
            return Ok(sse::response(stream::iter([id.event(Err(error))])));
        }
        return Err(error);
    }
    let params = fields.get("params").map(|params| params.get()).filter(|json| *json != "null");
    let params = params.unwrap_or("{}");
    if !params.starts_with('{') {
        return Err(Code::InvalidParams.because("`params` must be an object."));
    }
    let bare = |view: View| as_json(id.write(Ok(encode::task(&view))));
    Ok(match method.as_str() {
        "SendMessage" => {
            let (id, sent) = (id.clone(), operations::send(visit, decode::send(params)?));
            patiently(sent.map(move |sent| match sent {
                Ok(view) => id.write(Ok(Event::Task(encode::task(&view)))),
                Err(error) => id.write::<()>(Err(error)),
            }))
            .await
        }
        "SendStreamingMessage" => {
            id.stream(operations::stream(visit, decode::send(params)?).await?)
        }
        "SubscribeToTask" => {
            id.stream(operations::subscribe(visit, decode::lookup(params)?).await?)
        }
        "GetTask" => bare(operations::get(visit, decode::lookup(params)?).await?),
        "CancelTask" => bare(operations::cancel(visit, decode::lookup(params)?).await?),
        other => return Err(not_offered(other)),
    })
}

/// With no version given, the method's name tells: those of 0.3 alone have a slash.
fn check_version(head: &Parts, method: &str) -> Result<(), Error> {
    let in_header = head.headers.get("a2a-version").map(|value| value.to_str().unwrap_or("?"));
    let in_query = || {
        let mut pairs = head.uri.query()?.split('&').filter_map(|pair| pair.split_once('='));
        pairs.find(|(name, _)| name.eq_ignore_ascii_case("a2a-version")).map(|(_, value)| value)
    };
    let implied = if method.contains('/') { "0.3" } else { VERSION };
    let version = in_header.or_else(in_query).filter(|given| !given.is_empty()).unwrap_or(implied);
    if version.split('.').take(2).eq(VERSION.split('.')) {
        return Ok(());
    }
    let version = clip(version, 20);
    Err(Code::VersionNotSupported
        .because(format!("A2A {version} is not supported; use a client for A2A {VERSION}.")))
}

fn not_offered(method: &str) -> Error {
    match method {
        "CreateTaskPushNotificationConfig"
        | "GetTaskPushNotificationConfig"
        | "ListTaskPushNotificationConfigs"
        | "DeleteTaskPushNotificationConfig" => Error::no_push(),
        "ListTasks" | "GetExtendedAgentCard" => {
            Code::UnsupportedOperation.because(format!("This agent does not offer {method}."))
        }
        _ => Code::MethodNotFound.because(format!(
            "There is no method `{}`; use SendMessage, SendStreamingMessage, GetTask, \
             SubscribeToTask or CancelTask.",
            clip(method, 60)
        )),
    }
}

/// A slow reply begins with spaces, which JSON allows, so that the client keeps waiting.
async fn patiently(reply: impl Future<Output = Vec<u8>> + Send + 'static) -> Response {
    let mut reply = Box::pin(reply);
    if let Ok(json) = timeout(SILENCE, &mut reply).await {
        return as_json(json);
    }
    let rest = stream::unfold(Some(reply), |reply| async {
        let mut reply = reply?;
        Some(match timeout(SILENCE, &mut reply).await {
            Ok(json) => (json, None),
            Err(_) => (vec![b' '], Some(reply)),
        })
    });
    as_json(Body::from_stream(stream::iter([vec![b' ']]).chain(rest).map(Ok::<_, Infallible>)))
}

fn as_json(json: impl Into<Body>) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], json.into()).into_response()
}

impl Id {
    fn reply<T>(&self, outcome: Result<T, Error>) -> Reply<'_, T> {
        let (result, error) = match outcome {
            Ok(result) => (Some(result), None),
            Err(error) => (None, Some(error.into_json_rpc())),
        };
        Reply { jsonrpc: "2.0", id: self, result, error }
    }

    fn write<T: Serialize>(&self, outcome: Result<T, Error>) -> Vec<u8> {
        // It cannot fail, since every key is a string.
        serde_json::to_vec(&self.reply(outcome)).unwrap_or_default()
    }

    fn refuse(&self, error: Error) -> Response {
        as_json(self.write::<()>(Err(error)))
    }

    fn event(&self, outcome: Result<Event<'_>, Error>) -> sse::Event {
        sse::Event::json(&self.reply(outcome))
    }

    fn stream(&self, (view, feed): (View, Feed)) -> Response {
        let first = self.event(Ok(Event::Task(encode::task(&view))));
        let View { task, thread, .. } = view;
        let rest = stream::unfold((self.clone(), thread, feed), move |mut state| async move {
            let (id, thread, feed) = &mut state;
            let ids = Ids { task_id: task, context_id: thread };
            let event = match feed.next().await? {
                Ok(update) => id.event(Ok(encode::update(ids, &update))),
                Err(error) => id.event(Err(error)),
            };
            Some((event, state))
        });
        sse::response(stream::iter([first]).chain(rest))
    }
}
