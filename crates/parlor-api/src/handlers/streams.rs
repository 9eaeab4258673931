//! Following a task, or the whole board.

use axum::http::HeaderMap;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use parlor_hub::TaskItem;
use parlor_net::sse;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::extract::{Name, Params, Person};
use crate::guard::asker::{Asker, either};
use crate::problem::Problem;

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
