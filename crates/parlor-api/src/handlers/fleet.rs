//! The agents, and the hub itself.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use parlor_hub::board::RefusalKind;
use parlor_wire::{Agent, ConsoleLink, Reloaded};
use serde_json::Value;
use tokio::sync::oneshot;

use super::Answer;
use crate::extract::{Known, Name, Person};
use crate::guard::asker::Asker;
use crate::{Api, openapi};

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

pub(crate) async fn description(
    _: Known,
    State(api): State<Api>,
    headers: HeaderMap,
) -> Json<Value> {
    Json(openapi::describe(&api.hub.base_url(&headers)))
}
