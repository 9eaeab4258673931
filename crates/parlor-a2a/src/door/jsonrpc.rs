//! The JSON-RPC binding, in both versions. Its errors go out with HTTP 200, or clients lose their
//! codes.

use std::collections::BTreeMap;
use std::convert::Infallible;

use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures_util::{FutureExt, StreamExt, stream};
use parlor_hub::Hub;
use parlor_hub::board::words::{clip, suggest};
use parlor_net::{json, sse};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::{Answer, Call, Streamed, rest, slow};
use crate::wire::error::{Code, Error, invalid};
use crate::wire::method::Method;
use crate::wire::{Version, legacy};

type Fields = BTreeMap<String, Box<RawValue>>;

/// What a reply has to match.
#[derive(Clone)]
struct Envelope {
    /// Exactly as it was written.
    id: Option<Box<RawValue>>,
    version: Version,
    method: Option<Method>,
}

#[derive(Serialize)]
struct Reply<'a, T> {
    jsonrpc: &'static str,
    id: Option<&'a RawValue>,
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
    let mut envelope = Envelope { id: None, version: Version::Current, method: None };
    let mut call = match Call::admit(hub, Some(&agent), &head).await {
        Ok(call) => call,
        Err(error) => return (rest::status(&error), envelope.refuse(error)).into_response(),
    };
    let response = match perform(&mut call, &head, content, &mut envelope).await {
        Ok(Answer::Now(result)) => as_json(envelope.write(Ok(result))),
        Ok(Answer::Later(result)) => {
            let reply = result.map(move |result| Ok::<_, Infallible>(envelope.write(result)));
            let Ok(body) = slow::patiently(reply).await;
            as_json(body)
        }
        Ok(Answer::Stream(events)) => sse::response(events.map(move |it| envelope.event(it))),
        Err(error) if error.code == Code::Unauthenticated => {
            (rest::status(&error), envelope.refuse(error)).into_response()
        }
        Err(error) => envelope.refuse(error),
    };
    call.sign_off(response)
}

/// Fills in `envelope` as it learns more, so that an error is in the caller's own terms.
async fn perform(
    call: &mut Call,
    head: &Parts,
    content: Body,
    envelope: &mut Envelope,
) -> Result<Answer, Error> {
    let malformed = |words: &str| Code::InvalidRequest.because(words);
    let mut fields: Fields = json::parse(&call.read(content).await?)?;
    let id = fields.remove("id").filter(|id| !id.get().starts_with(['{', '[', 't', 'f']));
    envelope.id = Some(id.ok_or_else(|| malformed("`id` must be a string or a number."))?);
    let text = |name| serde_json::from_str::<String>(fields.get(name)?.get()).ok();
    if text("jsonrpc").as_deref() != Some("2.0") {
        return Err(malformed("`jsonrpc` must be \"2.0\"."));
    }
    let name = text("method").ok_or_else(|| malformed("`method` must be a string."))?;

    // With no version given, the method's name tells: those of 0.3 alone have a slash.
    let implied = if name.contains('/') { Version::Legacy } else { Version::Current };
    (envelope.version, envelope.method) = (implied, Method::named(&name, implied));
    call.settle_version(head, &[implied, Version::Current, Version::Legacy])?;
    let method = Method::named(&name, call.version).ok_or_else(|| unknown(&name, call.version))?;

    let params = fields.remove("params").map(|params| json::parse(params.get().as_bytes()));
    let params = match params.transpose()? {
        None | Some(Value::Null) => Map::new().into(),
        Some(params @ Value::Object(_)) => params,
        Some(_) => return Err(invalid("`params` must be an object.")),
    };
    match call.version {
        Version::Current => call.perform(method, params).await,
        Version::Legacy => call.perform(method, legacy::params_up(method, params)).await,
    }
}

fn unknown(name: &str, version: Version) -> Error {
    let names = Method::ALL.map(|method| method.name(version));
    let hint = suggest(name, names.into_iter().filter(|name| !name.is_empty())).unwrap_or_default();
    let (name, version) = (clip(name, 60), version.as_str());
    Code::MethodNotFound.because(format!("A2A {version} has no method `{name}`. {hint}"))
}

fn as_json(json: impl Into<Body>) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], json.into()).into_response()
}

impl Envelope {
    fn reply(&self, outcome: Result<Value, Error>, is_last: bool) -> Reply<'_, Value> {
        let (result, error) = match (outcome, self.version, self.method) {
            (Err(error), version, _) => (None, Some(error.for_json_rpc(version))),
            (Ok(result), Version::Legacy, Some(method)) => {
                (Some(legacy::result_down(method, result, is_last)), None)
            }
            (Ok(result), ..) => (Some(result), None),
        };
        Reply { jsonrpc: "2.0", id: self.id.as_deref(), result, error }
    }

    fn write(&self, outcome: Result<Value, Error>) -> Vec<u8> {
        // It cannot fail, since every key is a string.
        serde_json::to_vec(&self.reply(outcome, true)).unwrap_or_default()
    }

    fn event(&self, item: Result<Streamed, Error>) -> sse::Event {
        if let (Ok(Streamed { event, .. }), Version::Current) = (&item, self.version) {
            // The usual case, written without a copy.
            let (id, result) = (self.id.as_deref(), Some(event));
            return sse::Event::json(&Reply { jsonrpc: "2.0", id, result, error: None });
        }
        let is_last = item.as_ref().is_ok_and(|item| item.is_last);
        sse::Event::json(&self.reply(item.map(|item| json!(item.event)), is_last))
    }

    fn refuse(&self, error: Error) -> Response {
        // Where it expects a stream, a 0.3 client reads nothing but events.
        if self.version == Version::Legacy && self.method.is_some_and(Method::streams) {
            return sse::response(stream::iter([self.event(Err(error))]));
        }
        as_json(self.write(Err(error)))
    }
}
