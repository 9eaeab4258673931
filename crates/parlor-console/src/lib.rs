//! The web console. Internal to Parlor; `parlor-sdk` is the public API.
//!
//! Every page is rendered here, whole. To stay live, the page's script fetches it again when the
//! board changes and patches the differences in, so there is one renderer and nothing to catch up.

mod actions;
mod assets;
mod fields;
mod files;
#[doc(hidden)]
pub mod fuzz;
mod live;
mod pages;
mod reply;
mod schema;
mod session;
mod site;
mod stats;
mod view;

use axum::routing::{get, post};
use axum::{Router, middleware};
use parlor_hub::Hub;

/// A setting of the hub: the domain of its agents' mail addresses.
#[derive(PartialEq)]
pub struct MailDomain(pub String);

/// Most paths begin with `/console`, so that none can be taken for a `public_url`'s own prefix.
pub fn routes(hub: Hub) -> Router {
    Router::new()
        .route("/", get(pages::board::page))
        .route("/tasks/{id}", get(pages::task::page))
        .route("/console/inbox", get(pages::inbox::page))
        .route("/console/fleet", get(pages::fleet::page))
        .route("/console/fleet/{agent}", get(pages::agent::page))
        .route("/console/chat", get(pages::chat::agents))
        .route("/console/chat/{agent}", get(pages::chat::page))
        .route("/console/audit", get(pages::audit::page))
        .route("/answer/{token}", get(pages::link::page).post(pages::link::answer))
        .route("/console/sign-in", get(session::by_link).post(session::by_key))
        .route("/console/sign-out", post(session::sign_out))
        .route("/console/act", post(actions::on_tasks))
        .route("/console/agent", post(actions::on_agent))
        .route("/console/answer", post(actions::answer))
        .route("/console/say", post(actions::say))
        .route("/console/files", post(files::upload))
        .route("/console/files/{id}", get(files::download))
        .route("/console/live", get(live::changes))
        .route("/console/assets/{version}/{name}", get(assets::serve))
        .route_layer(middleware::from_fn_with_state(hub.clone(), reply::finish))
        .with_state(hub)
}
