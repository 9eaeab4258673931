//! Parlor's own routes. Internal to Parlor; `parlor-sdk` is the public API.

mod extract;
mod guard;
mod handlers;
mod openapi;
mod problem;
mod routes;
mod work;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::routing::get;
use parlor_hub::Hub;
use parlor_hub::board::words::clip;
use parlor_hub::board::{Refusal, RefusalKind};
use parlor_wire::Reloaded;
use tokio::sync::{mpsc, oneshot};

pub use guard::{Audience, guarded};
use problem::Problem;

const PREFIX: &str = "/api/v1";

/// Asks whoever owns the configuration to read it again.
pub type ReloadRequest = oneshot::Sender<Result<Reloaded, Refusal>>;

#[derive(Clone)]
struct Api {
    hub: Hub,
    reloads: mpsc::Sender<ReloadRequest>,
}

/// The API. It is served behind [`guarded`], as doors are.
pub fn routes(hub: Hub, reloads: mpsc::Sender<ReloadRequest>) -> Router {
    let add = |router: Router<Api>, route: routes::Route| {
        router.route(&format!("{PREFIX}{}", route.path), route.handler)
    };
    let api = routes::all().into_iter().fold(Router::new(), add);
    api.method_not_allowed_fallback(wrong_method).with_state(Api { hub, reloads })
}

/// For every listener.
pub fn health(hub: Hub) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .with_state(hub)
}

async fn ready(State(hub): State<Hub>) -> (StatusCode, &'static str) {
    match hub.is_ready() {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    }
}

async fn no_route(request: Request) -> Problem {
    let message = format!("There is nothing at {}.", clip(request.uri().path(), 200));
    let hint =
        format!("`parlor agents` lists the doors, and {PREFIX}/openapi.json describes the API.");
    RefusalKind::NotFound.because(message).hint(hint).into()
}

async fn wrong_method(request: Request) -> Problem {
    let message =
        format!("{} does not take {}.", clip(request.uri().path(), 200), request.method());
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "invalid", message)
}
