//! What a script does during its own turn.

use axum::Json;
use axum::extract::State;
use parlor_wire::frames::{BeginStep, Reply, StepLookup, TurnRequest};

use super::Answer;
use crate::Api;
use crate::extract::{Body, Script};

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
