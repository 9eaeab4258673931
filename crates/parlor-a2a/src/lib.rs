//! The door for A2A, the Agent2Agent protocol. Internal to Parlor.

mod card;
mod decode;
mod encode;
mod error;
mod jsonrpc;
mod operations;

use axum::Router;
use axum::routing::{get, post};
use parlor_hub::Hub;

pub const NAME: &str = "a2a";

const VERSION: &str = "1.0";

/// Without the final slash, JavaScript clients look for the card one level up.
pub fn path(agent: &str) -> String {
    format!("/agents/{agent}/")
}

pub fn routes(hub: Hub) -> Router {
    let mut router = Router::new().route("/agents/{name}", post(jsonrpc::serve));
    for prefix in ["", "/agents/{name}"] {
        for file in ["agent-card.json", "agent.json"] {
            router = router.route(&format!("{prefix}/.well-known/{file}"), get(card::serve));
        }
    }
    router.with_state(hub)
}
