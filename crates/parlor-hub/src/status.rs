//! Refusals and endings as HTTP statuses, for every protocol that has no codes of its own.

use http::StatusCode;
use parlor_board::{Refusal, RefusalKind, State};
use parlor_net::body::BodyError;

use crate::Denied;

pub fn http_status(kind: RefusalKind) -> StatusCode {
    use RefusalKind as Kind;
    match kind {
        Kind::Invalid => StatusCode::BAD_REQUEST,
        Kind::Forbidden => StatusCode::FORBIDDEN,
        Kind::NotFound | Kind::UnknownAgent => StatusCode::NOT_FOUND,
        Kind::Conflict
        | Kind::Ended
        | Kind::NoQuestion
        | Kind::Ambiguous
        | Kind::Closed
        | Kind::Stale
        | Kind::Cycle => StatusCode::CONFLICT,
        Kind::Unfit => StatusCode::UNPROCESSABLE_ENTITY,
        Kind::Budget | Kind::Limit => StatusCode::TOO_MANY_REQUESTS,
        Kind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Kind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl From<Refusal> for Denied {
    fn from(refusal: Refusal) -> Self {
        Self { status: http_status(refusal.kind), message: refusal.message }
    }
}

impl From<BodyError> for Denied {
    fn from(error: BodyError) -> Self {
        let status = match error {
            BodyError::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            BodyError::Cut => StatusCode::BAD_REQUEST,
        };
        Self { status, message: error.to_string() }
    }
}

/// For a task that ended without completing: a status, since clients take any success for the
/// answer, and words that follow "The task".
pub fn unsuccessful(state: State) -> Option<(StatusCode, &'static str)> {
    match state {
        State::Canceled => Some((StatusCode::CONFLICT, "was canceled")),
        State::Rejected => Some((StatusCode::UNPROCESSABLE_ENTITY, "was rejected")),
        State::Failed => Some((StatusCode::INTERNAL_SERVER_ERROR, "failed")),
        State::Queued | State::Running | State::Waiting | State::Completed => None,
    }
}
