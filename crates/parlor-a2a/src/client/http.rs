//! Calls over JSON-RPC and HTTP+JSON.

use std::time::Duration;

use futures_util::future::ready;
use futures_util::{StreamExt, TryStreamExt, stream};
use parlor_hub::board::words::{clip, headline};
use parlor_net::json;
use parlor_net::outbound::{Request, Url, header};
use serde_json::{Value, json};

use super::{Client, LARGEST_REPLY, Replies, Trouble};
use crate::wire::error::Code;
use crate::wire::method::Method;
use crate::wire::{VERSION_HEADER, Version, legacy};

const EVENTS: &str = "text/event-stream";
const LARGEST_ERROR: usize = 64 << 10;

pub async fn json_rpc(
    client: &Client,
    url: Url,
    method: Method,
    params: Value,
    patience: Duration,
) -> Result<Replies, Trouble> {
    let version = client.route.version;
    let is_legacy = version == Version::Legacy;
    let params = if is_legacy { legacy::params_down(params) } else { params };
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method.name(version), "params": params});
    let replies = exchange(client, client.remote.post(url).json(&body), method, patience).await?;
    let unwrap = move |mut reply: Value| match reply.get_mut("result").map(Value::take) {
        Some(result) if is_legacy => Ok(legacy::result_up(method, result)),
        Some(result) => Ok(result),
        None => Err(Trouble::Nonsense("it has neither `result` nor `error`".to_owned())),
    };
    Ok(replies.map(move |reply| reply.and_then(unwrap)).boxed())
}

pub async fn rest(
    client: &Client,
    mut url: Url,
    method: Method,
    params: Value,
    patience: Duration,
) -> Result<Replies, Trouble> {
    let id = params["id"].as_str().unwrap_or_default();
    let below = match method {
        Method::Send => vec!["message:send".to_owned()],
        Method::Stream => vec!["message:stream".to_owned()],
        Method::Cancel => vec!["tasks".to_owned(), format!("{id}:cancel")],
        Method::Subscribe => vec!["tasks".to_owned(), format!("{id}:subscribe")],
        _ => vec!["tasks".to_owned(), id.to_owned()],
    };
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(params["tenant"].as_str()).extend(below);
    }
    let request = match method {
        Method::Get => client.remote.get(url),
        _ => client.remote.post(url).json(&params),
    };
    exchange(client, request, method, patience).await
}

/// A server may answer either kind of method with one body or with events.
async fn exchange(
    client: &Client,
    request: Request,
    method: Method,
    patience: Duration,
) -> Result<Replies, Trouble> {
    let wanted = if method.streams() { EVENTS } else { "application/json" };
    let request = request.header(VERSION_HEADER, client.route.version.as_str());
    let response = request.header(header::ACCEPT, wanted).timeout(patience).send().await?;
    let (status, retry_after) = (response.status(), response.retry_after());
    if !status.is_success() {
        let body = response.bytes(LARGEST_ERROR).await.unwrap_or_default();
        let error = json::parse::<Value>(&body).unwrap_or_default();
        // These are about the request's way in, whatever A2A error comes with them.
        let is_http = matches!(status.as_u16(), 401 | 403 | 429 | 502..=504);
        let words = error["error"]["message"].as_str().map(Into::into);
        let words = words.unwrap_or_else(|| String::from_utf8_lossy(&body));
        let excerpt = headline(&client.remote.redact(&words), 200).trim_end_matches('.').to_owned();
        let refusal = refusal(&error).filter(|_| !is_http);
        return Err(refusal.unwrap_or(Trouble::Http { status, excerpt, retry_after }));
    }
    if response.media_type() != EVENTS {
        let reply = parse(&response.bytes(LARGEST_REPLY).await?)?;
        return Ok(stream::iter([Ok(reply)]).boxed());
    }
    let events = response.events(LARGEST_REPLY).try_filter(|event| ready(!event.data.is_empty()));
    Ok(events.map(|event| parse(event?.data.as_bytes())).boxed())
}

fn parse(json: &[u8]) -> Result<Value, Trouble> {
    let reply: Value = json::parse(json).map_err(|why| Trouble::Nonsense(why.to_string()))?;
    match refusal(&reply) {
        None if reply["error"].is_object() => Err(refused(Code::Internal, &reply["error"])),
        None => Ok(reply),
        Some(refusal) => Err(refusal),
    }
}

/// The error in a reply of either binding, if it is one that A2A has.
fn refusal(reply: &Value) -> Option<Trouble> {
    let error = &reply["error"];
    let details = ["data", "details"].into_iter().filter_map(|key| error[key].as_array()).flatten();
    let by_reason = |info: &Value| Code::find(|terms| info["reason"] == terms.reason);
    let by_number = || Code::find(|terms| error["code"] == terms.json_rpc);
    let by_status = || Code::find(|terms| error["status"] == terms.grpc.1);
    Some(refused(
        details.filter_map(by_reason).next().or_else(by_number).or_else(by_status)?,
        error,
    ))
}

fn refused(code: Code, error: &Value) -> Trouble {
    Trouble::Refused(code.because(clip(error["message"].as_str().unwrap_or_default(), 2_000)))
}
