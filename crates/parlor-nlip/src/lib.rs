//! The door for NLIP, Ecma's Natural Language Interaction Protocol. Internal to Parlor.

mod conversation;
mod http;
mod media;
mod reply;
mod request;
mod tokens;
mod wire;

use axum::Router;
use axum::routing::post;
use parlor_hub::Hub;

pub const NAME: &str = "nlip";

pub fn path(agent: &str) -> String {
    format!("/agents/{agent}/nlip")
}

pub fn routes(hub: Hub) -> Router {
    let door = post(http::serve).fallback(http::wrong_method);
    Router::new().route("/nlip", door.clone()).route(&path("{name}"), door).with_state(hub)
}
