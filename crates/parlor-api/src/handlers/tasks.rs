//! Starting, reading, answering and acting on tasks.

use axum::Json;
use axum::http::StatusCode;
use parlor_hub::Operator;
use parlor_wire::{
    Action, Bulk, BulkResult, Event, Filter, Question, RetryOptions, Stall, Submit, SubmitAnswer,
    Task, TaskPage, Why,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Answer;
use crate::extract::{Body, Name, Params, Person};
use crate::guard::asker::{Asker, either};
use crate::problem::Problem;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct EventsQuery {
    /// The `seq` to go on from.
    #[serde(default)]
    after: u64,
    limit: Option<usize>,
}

pub(crate) async fn submit(
    asker: Asker,
    Body(request): Body<Submit>,
) -> Result<(StatusCode, Json<Task>), Problem> {
    let (task, is_repeat) = either!(asker.submit(request).await)?;
    Ok((if is_repeat { StatusCode::OK } else { StatusCode::CREATED }, Json(task)))
}

pub(crate) async fn list(asker: Asker, Params(filter): Params<Filter>) -> Answer<TaskPage> {
    Ok(Json(either!(asker.tasks(&filter).await)?))
}

pub(crate) async fn read(asker: Asker, Name(id): Name) -> Answer<Task> {
    Ok(Json(either!(asker.task(&id).await)?))
}

pub(crate) async fn events(
    asker: Asker,
    Name(id): Name,
    Params(query): Params<EventsQuery>,
) -> Answer<Vec<Event>> {
    Ok(Json(either!(asker.events(&id, query.after, query.limit).await)?))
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
