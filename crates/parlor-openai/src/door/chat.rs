//! Chat Completions.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use parlor_hub::Hub;
use parlor_net::Arrival;
use parlor_net::sse::{self, Event};
use serde_json::{Value, json};

use super::reply::Beat;
use super::{Error, Reply, Request};

pub const PREFIX: &str = "chatcmpl-";

pub async fn create(
    State(hub): State<Hub>,
    arrival: Arrival,
    content: Body,
) -> Result<Response, Error> {
    let body = super::read(&hub, content).await?;
    let request = Request::read(&body, "messages")?;
    if !body["n"].is_null() && body["n"] != 1 {
        return Err(Error::invalid("An agent gives one reply, so `n` must be 1.").param("n"));
    }
    let wants_usage = body["stream_options"]["include_usage"] == true;
    drop(body);
    let mut reply = super::take(&hub, &arrival, &request).await?;
    if request.streams {
        reply.keep_drafts();
        let events = chunks(reply, wants_usage).map(|chunk| Event::json(&chunk));
        return Ok(sse::response(events.chain(stream::iter([Event::marker("[DONE]")]))));
    }
    let end = reply.end().await?;
    reply.check(&end.status)?;
    let message = json!({"role": "assistant", "content": end.text, "refusal": null});
    let choice = json!({"index": 0, "message": message, "logprobs": null, "finish_reason": "stop"});
    let mut completion = envelope(&reply, "chat.completion", json!([choice]));
    (completion["usage"], completion["parlor"]) = (usage(), reply.facts(&end.status));
    Ok(Json(completion).into_response())
}

fn envelope(reply: &Reply, object: &str, choices: Value) -> Value {
    json!({"id": reply.id(PREFIX), "object": object, "created": reply.created,
           "model": reply.model, "choices": choices})
}

/// What an agent spends is not its caller's to see, but clients expect the numbers.
fn usage() -> Value {
    json!({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0})
}

fn chunk(reply: &Reply, delta: Value, finish: Option<&str>) -> Value {
    let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
    envelope(reply, "chat.completion.chunk", json!([choice]))
}

pub fn chunks(reply: Reply, wants_usage: bool) -> impl Stream<Item = Value> {
    // Clients join up repeats of a field, so the role is sent once.
    let first = chunk(&reply, json!({"role": "assistant", "content": ""}), None);
    let rest = stream::unfold(Some(reply), move |reply| async move {
        let mut reply = reply?;
        let delta = match reply.next().await {
            Ok(Beat::Progress(text)) => json!({"reasoning_content": format!("{text}\n")}),
            Ok(Beat::Text(text)) => json!({"content": text}),
            Ok(Beat::End(end)) => {
                let last = reply.check(&end.status).map(|()| {
                    let mut last = chunk(&reply, json!({}), Some("stop"));
                    last["parlor"] = reply.facts(&end.status);
                    last
                });
                return Some((closing(&reply, last, wants_usage), None));
            }
            Err(error) => return Some((closing(&reply, Err(error), wants_usage), None)),
        };
        Some((vec![chunk(&reply, delta, None)], Some(reply)))
    });
    stream::iter([first]).chain(rest.flat_map(stream::iter))
}

/// A client raises on an error chunk, and would take a stream that just stops for a whole one.
fn closing(reply: &Reply, last: Result<Value, Error>, wants_usage: bool) -> Vec<Value> {
    let counted = (wants_usage && last.is_ok()).then(|| {
        let mut counted = envelope(reply, "chat.completion.chunk", json!([]));
        counted["usage"] = usage();
        counted
    });
    [last.unwrap_or_else(|error| error.body())].into_iter().chain(counted).collect()
}
