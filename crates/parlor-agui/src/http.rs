//! The routes.

use std::future::ready;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{FutureExt, StreamExt, stream};
use parlor_hub::board::{Content, Refusal, RefusalKind};
use parlor_hub::{Denied, Hub};
use parlor_net::{Arrival, body, json, sse};
use tokio::sync::mpsc;

use crate::input::Input;
use crate::run::{Run, error};
use crate::screen::Screen;
use crate::{NAME, intake, path};

/// Events that may wait for a slow reader.
const AHEAD: usize = 16;

/// A request that never became a run. Clients raise its status.
pub struct Fault(StatusCode, String);

impl From<Denied> for Fault {
    fn from(denied: Denied) -> Self {
        Self(denied.status, denied.message)
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Denied::from(refusal).into()
    }
}

impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        let code = self.0.canonical_reason().unwrap_or_default().to_lowercase().replace(' ', "_");
        (self.0, Json(error(&code, &self.1))).into_response()
    }
}

pub async fn run(
    State(hub): State<Hub>,
    Path(agent): Path<String>,
    arrival: Arrival,
    content: Body,
) -> Result<Response, Fault> {
    let visit = hub.admit(NAME, Some(&agent), &arrival).await?;
    let mut input = read(content, hub.fleet().edge.max_body).await?;
    let intake = match intake::take(&visit, &input).await {
        Ok(intake) => intake,
        // The protocol has a bad answer to an interrupt end its run.
        Err(refusal) if matches!(refusal.kind, RefusalKind::Unfit | RefusalKind::NotFound) => {
            let event = sse::Event::json(&error(refusal.kind.as_str(), &refusal.message));
            return Ok(sse::response(stream::iter([event])));
        }
        Err(refusal) => return Err(refusal.into()),
    };
    let (events, mut sent) = mpsc::channel(AHEAD);
    let screen = Screen::new(events, std::mem::take(&mut input.messages));
    let door_url = hub.base_url(&arrival.headers) + &path(&agent);
    // The run is part of the stream, so it stops when the client goes. The task does not.
    let playing = Run { visit, input, screen, door_url }.play(intake).into_stream();
    let events = stream::poll_fn(move |context| sent.poll_recv(context));
    Ok(sse::response(stream::select(events, playing.filter_map(|()| ready(None)))))
}

async fn read(content: Body, limit: usize) -> Result<Input, Fault> {
    let invalid = |words: String| Fault(StatusCode::BAD_REQUEST, words);
    let bytes = body::read(content, limit).await.map_err(Denied::from)?;
    let input: Input = json::parse(&bytes).map_err(|error| invalid(error.to_string()))?;
    input.check().map_err(invalid)?;
    Ok(input)
}

pub async fn wrong_method() -> impl IntoResponse {
    let words = "Start an AG-UI run here by POST.".to_owned();
    ([(header::ALLOW, "POST")], Fault(StatusCode::METHOD_NOT_ALLOWED, words))
}

/// A file of one of the caller's artifacts.
pub async fn file(
    State(hub): State<Hub>,
    Path((agent, task, file)): Path<(String, String, String)>,
    arrival: Arrival,
) -> Result<Response, Fault> {
    let view = hub.admit(NAME, Some(&agent), &arrival).await?.view(&task).await?;
    let mut parts = view.transcript.artifacts.iter().flat_map(|artifact| &artifact.parts);
    let part = parts.find(|part| matches!(&part.content, Content::Blob { id, .. } if *id == file));
    let absent = || Fault(StatusCode::NOT_FOUND, format!("Task {task} has no such file."));
    let name = part.ok_or_else(absent)?.name.as_deref();
    let unreadable = |_| RefusalKind::Unavailable.because("The file cannot be read just now.");
    let (size, bytes) = hub.blob(&file).await.map_err(unreadable)?;
    Ok(parlor_net::download(size, Body::from_stream(bytes), name))
}
