//! The door: each agent is a tool, and three more tools wait for, answer and cancel a task.

mod answers;
mod attend;
mod forms;
mod http;
mod oauth;
mod outcome;
mod resources;
#[cfg(test)]
mod round_trips;
mod tasks;
mod tools;

use std::net::IpAddr;
use std::time::SystemTime;

use async_trait::async_trait;
use axum::Router;
use axum::routing::{get, post};
use parlor_hub::board::words::clip;
use parlor_hub::board::{Refusal, RefusalKind};
use parlor_hub::{Hub, Visit};
use serde_json::{Value, json};
pub use tools::OWN_TOOLS;

use crate::protocol;
use crate::server::{Call, Error, Peer, Service};

pub const NAME: &str = "mcp";
const PATH: &str = "/mcp";

pub fn path(_agent: &str) -> String {
    PATH.to_owned()
}

pub fn routes(hub: Hub) -> Router {
    Router::new()
        .route(PATH, post(http::serve).fallback(http::wrong_method))
        .route(oauth::PATH, get(oauth::metadata))
        .route(&format!("{}/{{*path}}", oauth::PATH), get(oauth::metadata))
        .with_state(Door { hub, opened: SystemTime::now() })
}

#[derive(Clone)]
struct Door {
    hub: Hub,
    opened: SystemTime,
}

/// The door, for one request of one caller.
struct Caller {
    door: Door,
    /// One for each agent that it may call.
    visits: Vec<Visit>,
    address: Option<IpAddr>,
}

impl Caller {
    fn visit(&self, agent: &str) -> Option<&Visit> {
        self.visits.iter().find(|visit| visit.agent() == agent)
    }

    /// Whether the task is this caller's is for the visit to say.
    async fn visit_for(&self, task: &str) -> Result<&Visit, Refusal> {
        let agent = self.door.hub.agent_of(task).await?;
        agent.and_then(|agent| self.visit(&agent)).ok_or_else(|| Refusal::no_task(clip(task, 60)))
    }
}

#[async_trait]
impl Service for Caller {
    fn instructions(&self) -> String {
        tools::INSTRUCTIONS.to_owned()
    }

    async fn tools(&self) -> Result<Vec<Value>, Error> {
        Ok(self.list_tools().await)
    }

    async fn call(&self, call: Call) -> Result<Value, Error> {
        self.call_tool(&call).await
    }

    fn capabilities(&self, peer: Peer) -> Value {
        let mut capabilities = json!({"tools": {}, "resources": {}});
        if peer.is_modern() {
            capabilities["extensions"] = json!({protocol::TASKS: {}});
        }
        capabilities
    }

    async fn other(&self, method: &str, params: Value, peer: Peer) -> Result<Value, Error> {
        match method {
            "resources/list" => self.list_resources().await.map_err(rpc_error),
            "resources/templates/list" => Ok(resources::templates()),
            "resources/read" => self.read_resource(&params, peer).await,
            "tasks/get" | "tasks/update" | "tasks/cancel" if peer.is_modern() => {
                self.serve_task(method, &params, peer).await
            }
            _ => Err(Error::no_method(method)),
        }
    }
}

fn rpc_error(refusal: Refusal) -> Error {
    match refusal.kind {
        RefusalKind::Unavailable | RefusalKind::Internal => Error::internal(refusal.message),
        _ => Error::invalid_params(refusal.message),
    }
}
