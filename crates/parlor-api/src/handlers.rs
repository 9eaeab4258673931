//! Decode, call the hub, encode.

use std::io;

use axum::Json;
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, stream};
use parlor_hub::board::RefusalKind;
use parlor_hub::{Operator, Principal, TaskItem};
use parlor_net::sse;
use parlor_wire::frames::{BeginStep, Reply, StepLookup, TurnRequest};
use parlor_wire::{
    Action, Agent, Blob, Bulk, BulkResult, ConsoleLink, Event, Filter, Question, Reloaded,
    RetryOptions, Stall, Submit, SubmitAnswer, Task, TaskPage, Why,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::extract::{Body, Known, Name, Params, Person, Script};
use crate::guard::asker::{Asker, either};
use crate::problem::Problem;
use crate::{Api, openapi};

type Answer<T> = Result<Json<T>, Problem>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct EventsQuery {
    /// The `seq` to go on from.
    #[serde(default)]
    after: u64,
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FollowQuery {
    /// The `seq` to go on from.
    #[serde(default)]
    after: u64,
    #[serde(default)]
    until: Until,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Until {
    #[default]
    End,
    /// Or the end, if that comes first.
    Question,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WatchQuery {
    /// The last `id` that the stream gave.
    cursor: Option<String>,
}

pub(crate) async fn submit(
    asker: Asker,
    Body(request): Body<Submit>,
) -> Result<(StatusCode, Json<Task>), Problem> {
    let (task, is_repeat) = either!(asker.submit(request).await)?;
    Ok((if is_repeat { StatusCode::OK } else { StatusCode::CREATED }, Json(task)))
}

pub(crate) async fn tasks(asker: Asker, Params(filter): Params<Filter>) -> Answer<TaskPage> {
    Ok(Json(either!(asker.tasks(&filter).await)?))
}

pub(crate) async fn task(asker: Asker, Name(id): Name) -> Answer<Task> {
    Ok(Json(either!(asker.task(&id).await)?))
}

pub(crate) async fn events(
    asker: Asker,
    Name(id): Name,
    Params(query): Params<EventsQuery>,
) -> Answer<Vec<Event>> {
    Ok(Json(either!(asker.events(&id, query.after, query.limit).await)?))
}

fn last_event_id(headers: &HeaderMap) -> Option<&str> {
    headers.get("last-event-id")?.to_str().ok().filter(|id| !id.is_empty())
}

pub(crate) async fn follow(
    asker: Asker,
    Name(id): Name,
    Params(query): Params<FollowQuery>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let after = last_event_id(&headers).map_or(Ok(query.after), str::parse).map_err(|_| {
        Problem::invalid("`Last-Event-ID` must be the `seq` of one of this task's events.")
    })?;
    let until_question = query.until == Until::Question;
    let items = either!(asker.follow(&id, after, until_question).await?.boxed());
    Ok(sse::response(items.map(|item| match item {
        TaskItem::Event(event) => sse::Event::json(&event).id(event.seq).named("event"),
        TaskItem::Task(task) => sse::Event::json(&task).named("task"),
    })))
}

pub(crate) async fn watch(
    Person(operator): Person,
    Params(query): Params<WatchQuery>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let (start, events) =
        operator.watch(last_event_id(&headers).or(query.cursor.as_deref())).await?;
    // A watcher that is cut off before its first event still needs a place to go on from.
    let opening = stream::iter([sse::Event::json(&json!({})).id(start).named("cursor")]);
    Ok(sse::response(
        opening.chain(
            events.map(|(cursor, event)| sse::Event::json(&event).id(cursor).named("event")),
        ),
    ))
}

pub(crate) async fn questions(asker: Asker, Name(id): Name) -> Answer<Vec<Question>> {
    Ok(Json(either!(asker.questions(&id).await)?))
}

pub(crate) async fn tree(Person(operator): Person, Name(id): Name) -> Answer<Vec<Task>> {
    Ok(Json(operator.tree(&id).await?))
}

pub(crate) async fn why(Person(operator): Person, Name(id): Name) -> Answer<Why> {
    Ok(Json(operator.why(&id).await?))
}

async fn act(operator: Operator, action: Action, id: String) -> Answer<Task> {
    Ok(Json(operator.act(action, &id, &RetryOptions::default()).await?))
}

pub(crate) async fn cancel(asker: Asker, Name(id): Name) -> Answer<Task> {
    match asker {
        Asker::Person(operator) => act(operator, Action::Cancel, id).await,
        Asker::Stranger(caller) => Ok(Json(caller.cancel(&id).await?)),
    }
}

pub(crate) async fn pause(Person(operator): Person, Name(id): Name) -> Answer<Task> {
    act(operator, Action::Pause, id).await
}

pub(crate) async fn resume(Person(operator): Person, Name(id): Name) -> Answer<Task> {
    act(operator, Action::Resume, id).await
}

pub(crate) async fn retry(
    Person(operator): Person,
    Name(id): Name,
    Body(options): Body<RetryOptions>,
) -> Answer<Task> {
    Ok(Json(operator.act(Action::Retry, &id, &options).await?))
}

pub(crate) async fn bulk(
    Person(operator): Person,
    Body(request): Body<Bulk>,
) -> Answer<BulkResult> {
    Ok(Json(operator.bulk(&request).await?))
}

pub(crate) async fn inbox(Person(operator): Person) -> Answer<Vec<Question>> {
    Ok(Json(operator.inbox().await?))
}

pub(crate) async fn answer(asker: Asker, Body(request): Body<SubmitAnswer>) -> Answer<Question> {
    Ok(Json(either!(asker.answer(request).await)?))
}

pub(crate) async fn stalls(Person(operator): Person) -> Answer<Vec<Stall>> {
    Ok(Json(operator.stalls().await?))
}

pub(crate) async fn agents(asker: Asker) -> Answer<Vec<Agent>> {
    Ok(Json(match asker {
        Asker::Person(operator) => operator.agents().await?,
        Asker::Stranger(caller) => caller.agents(),
    }))
}

pub(crate) async fn pause_agent(Person(operator): Person, Name(agent): Name) -> Answer<Agent> {
    Ok(Json(operator.pause_agent(&agent, true).await?))
}

pub(crate) async fn resume_agent(Person(operator): Person, Name(agent): Name) -> Answer<Agent> {
    Ok(Json(operator.pause_agent(&agent, false).await?))
}

pub(crate) async fn console_link(Person(operator): Person) -> Answer<ConsoleLink> {
    Ok(Json(ConsoleLink { url: operator.console_link().await? }))
}

pub(crate) async fn reload(Person(operator): Person, State(api): State<Api>) -> Answer<Reloaded> {
    let (request, outcome) = oneshot::channel();
    // If nobody takes the request, dropping it says so.
    let _ = api.reloads.send(request).await;
    let nobody =
        |_| RefusalKind::Unavailable.because("This hub is not taking a new configuration.");
    let reloaded = outcome.await.map_err(nobody)??;
    // The new configuration is in force even if the board cannot be written just now.
    let _ = operator.audit("reloaded", &reloaded.changes.join(" "), Vec::new()).await;
    Ok(Json(reloaded))
}

pub(crate) async fn upload(
    Known(principal): Known,
    State(api): State<Api>,
    request: Request,
) -> Answer<Blob> {
    let declared = request.body().size_hint().lower().try_into().unwrap_or(usize::MAX);
    api.hub.check_upload(declared).map_err(Problem::too_large)?;
    let bytes = parlor_net::body::stream(request.into_body()).map_err(io::Error::other).boxed();
    let stored = match principal {
        Principal::Caller(caller) => caller.put_blob(bytes).await,
        _ => api.hub.put_blob(bytes).await,
    };
    Ok(Json(stored.map_err(Problem::too_large)?))
}

pub(crate) async fn download(
    Known(principal): Known,
    State(api): State<Api>,
    Name(id): Name,
) -> Result<Response, Problem> {
    let (size, bytes) = match principal {
        Principal::Caller(caller) => caller.blob(&id).await?,
        _ => api.hub.blob(&id).await?,
    };
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_LENGTH, size.to_string()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
    ];
    Ok((headers, axum::body::Body::from_stream(bytes)).into_response())
}

pub(crate) async fn report(
    Script(turn): Script,
    State(api): State<Api>,
    Body(request): Body<TurnRequest>,
) -> Json<Reply> {
    Json(api.hub.script_report(&turn, request.report).await)
}

pub(crate) async fn begin_step(
    Script(turn): Script,
    State(api): State<Api>,
    Body(step): Body<BeginStep>,
) -> Answer<StepLookup> {
    Ok(Json(api.hub.script_step(&turn, step.key).await?))
}

pub(crate) async fn description(
    _: Known,
    State(api): State<Api>,
    headers: HeaderMap,
) -> Json<Value> {
    Json(openapi::describe(&api.hub.base_url(&headers)))
}
