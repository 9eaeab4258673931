//! The Responses API. It has no status for "needs an answer", so a question is a completed response.

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use parlor_hub::board::words::clip;
use parlor_hub::board::{self, Status};
use parlor_hub::{Hub, Visit};
use parlor_net::Arrival;
use serde::Deserialize;
use serde_json::{Value, json};

use super::place::Place;
use super::{Error, Reply, Request, chat, events};

/// A chat completion can be read and cancelled here too, since its own API has no way.
pub const PREFIXES: &[&str] = &[PREFIX, chat::PREFIX];
const PREFIX: &str = "resp_";

#[derive(Deserialize)]
pub struct Wishes {
    stream: Option<bool>,
    starting_after: Option<u64>,
}

pub async fn create(
    State(hub): State<Hub>,
    arrival: Arrival,
    content: Body,
) -> Result<Response, Error> {
    let body = super::read(&hub, content).await?;
    let (request, in_background) = (Request::read(&body, "input")?, body["background"] == true);
    drop(body);
    let mut reply = super::take(&hub, &arrival, &request).await?;
    if request.streams {
        return Ok(events::stream(reply, None));
    }
    let response = if in_background {
        object(&reply, &Status::Submitted, Vec::new())
    } else {
        let end = reply.end().await?;
        reply.check(&end.status)?;
        object(&reply, &end.status, vec![message(&reply, Some(&end.text))])
    };
    Ok(Json(response).into_response())
}

pub async fn retrieve(
    State(hub): State<Hub>,
    Path(id): Path<String>,
    arrival: Arrival,
    wishes: Result<Query<Wishes>, QueryRejection>,
) -> Result<Response, Error> {
    let (visit, place) = find(&hub, &id, &arrival).await?;
    let Query(wishes) = wishes.map_err(|error| Error::invalid(clip(&error.body_text(), 300)))?;
    let mut reply = Reply::open(visit, place, None, hub.base_url(&arrival.headers)).await?;
    if wishes.stream == Some(true) {
        return Ok(events::stream(reply, wishes.starting_after));
    }
    let response = match &reply.pending {
        Some(Status::Submitted) => object(&reply, &Status::Submitted, Vec::new()),
        Some(_) => object(&reply, &Status::Working(None), Vec::new()),
        None => {
            let end = reply.end().await?;
            let said = reply.check(&end.status).ok().map(|()| message(&reply, Some(&end.text)));
            object(&reply, &end.status, said.into_iter().collect())
        }
    };
    Ok(Json(response).into_response())
}

/// Cancels the response's task, even one that waits for an answer.
pub async fn cancel(
    State(hub): State<Hub>,
    Path(id): Path<String>,
    arrival: Arrival,
) -> Result<Json<Value>, Error> {
    let (visit, place) = find(&hub, &id, &arrival).await?;
    let task = place.task.to_string();
    let status = match visit.cancel(&task).await {
        Err(refusal) if refusal.kind == board::RefusalKind::Ended => visit.view(&task).await?,
        canceled => canceled?,
    };
    let status = status.transcript.status;
    if !matches!(status, Status::Ended { state: board::State::Canceled, .. }) {
        return Err(Error::invalid(format!("Task {task} has already ended.")).code("ended"));
    }
    let reply = Reply::open(visit, place, None, hub.base_url(&arrival.headers)).await?;
    Ok(Json(object(&reply, &status, Vec::new())))
}

async fn find(hub: &Hub, id: &str, arrival: &Arrival) -> Result<(Visit, Place), Error> {
    let Some(place) = Place::parse(id, PREFIXES) else {
        hub.callable(super::NAME, arrival).await?;
        return Err(not_found(id));
    };
    Ok((super::admit(hub, &place.agent, arrival).await?, place))
}

pub fn not_found(id: &str) -> Error {
    Error::new(StatusCode::NOT_FOUND, format!("There is no response {}.", clip(id, 100)))
}

pub fn object(reply: &Reply, status: &Status, output: Vec<Value>) -> Value {
    let word = match status {
        Status::Submitted => "queued",
        Status::Working(_) => "in_progress",
        Status::Asking(_) | Status::Ended { state: board::State::Completed, .. } => "completed",
        Status::Ended { state: board::State::Canceled, .. } => "cancelled",
        Status::Ended { .. } => "failed",
    };
    let error = reply.check(status).err().filter(|_| word == "failed").map(|error| {
        let code = if error.status.is_server_error() { "server_error" } else { "invalid_prompt" };
        json!({"code": code, "message": error.message})
    });
    let usage = status.is_settled().then(|| {
        json!({"input_tokens": 0, "output_tokens": 0, "total_tokens": 0,
               "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
               "output_tokens_details": {"reasoning_tokens": 0}})
    });
    json!({
        "id": reply.id(PREFIX), "object": "response", "created_at": reply.created,
        "model": reply.model, "status": word, "error": error, "incomplete_details": null,
        "output": output, "tools": [], "tool_choice": "none", "parallel_tool_calls": false,
        "usage": usage, "parlor": reply.facts(status),
    })
}

/// With no text, it is the item as it begins.
pub fn message(reply: &Reply, text: Option<&str>) -> Value {
    let status = if text.is_some() { "completed" } else { "in_progress" };
    json!({"id": reply.id("msg_"), "type": "message", "role": "assistant", "status": status,
           "content": Vec::from_iter(text.map(text_part))})
}

pub fn text_part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []})
}
