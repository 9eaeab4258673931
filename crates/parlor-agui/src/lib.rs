//! The door for AG-UI 1.0, by which front ends talk to agents. Internal to Parlor.
//!
//! A run brings the client's whole list of messages. Ours have ids that follow from the task, so a
//! run sends whatever that list lacks: starting, resuming and reattaching are all the same to it.

mod artifacts;
#[doc(hidden)]
pub mod fuzz;
mod http;
mod input;
mod intake;
mod interrupts;
#[cfg(test)]
mod round_trips;
mod run;
mod screen;
mod work;

use axum::Router;
use axum::routing::{get, post};
use parlor_hub::Hub;

pub const NAME: &str = "ag-ui";
const VERSION: &str = "1.0";

pub fn path(agent: &str) -> String {
    format!("/agents/{agent}/ag-ui")
}

pub fn routes(hub: Hub) -> Router {
    Router::new()
        .route(&path("{name}"), post(http::run).fallback(http::wrong_method))
        .route(&format!("{}/files/{{task}}/{{file}}", path("{name}")), get(http::file))
        .with_state(hub)
}
