//! AMTP's errors, and the one place where the hub's become them.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use parlor_hub::Denied;
use parlor_hub::board::{Refusal, RefusalKind};
use parlor_net::body::BodyError;
use parlor_net::json::JsonError;
use serde_json::json;

use crate::stamp::{Stamp, now};

/// The question that a mail answers is no longer open.
pub(crate) const QUESTION_CLOSED: &str = "QUESTION_CLOSED";

#[derive(Clone, Debug)]
pub(crate) struct Error {
    pub status: StatusCode,
    pub code: &'static str,
    pub message: String,
}

impl Error {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "INVALID_MESSAGE_FORMAT", message)
    }

    pub fn unauthorized(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "AUTHENTICATION_FAILED", message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "AUTHENTICATION_FAILED", message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "MESSAGE_NOT_FOUND", message)
    }

    pub fn looping(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "LOOP_DETECTED", message)
    }

    pub fn later(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "TEMPORARY_FAILURE", message)
    }
}

/// Whether a sender that gets this status should try again.
pub(crate) fn is_transient(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status.as_u16(), 408 | 429)
}

impl From<Denied> for Error {
    fn from(Denied { status, message }: Denied) -> Self {
        let code = match status.as_u16() {
            404 => "AGENT_UNKNOWN",
            429 => "RATE_LIMIT_EXCEEDED",
            500.. => "TEMPORARY_FAILURE",
            _ => "AUTHENTICATION_FAILED",
        };
        Self { status, code, message }
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { kind, message, .. }: Refusal) -> Self {
        match kind {
            RefusalKind::Unavailable => Self::later(message),
            RefusalKind::Internal => {
                Self { status: StatusCode::INTERNAL_SERVER_ERROR, ..Self::later(message) }
            }
            RefusalKind::Limit | RefusalKind::Budget => {
                Self::new(StatusCode::TOO_MANY_REQUESTS, "RATE_LIMIT_EXCEEDED", message)
            }
            RefusalKind::Forbidden => Self::forbidden(message),
            RefusalKind::NotFound => Self::not_found(message),
            RefusalKind::UnknownAgent => Self::new(StatusCode::NOT_FOUND, "AGENT_UNKNOWN", message),
            RefusalKind::Closed | RefusalKind::Ended | RefusalKind::NoQuestion => {
                Self::new(StatusCode::CONFLICT, QUESTION_CLOSED, message)
            }
            RefusalKind::Unfit => {
                Self { code: "SCHEMA_VALIDATION_FAILED", ..Self::invalid(message) }
            }
            _ => Self::invalid(message),
        }
    }
}

impl From<BodyError> for Error {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::TooLarge(_) => {
                Self::new(StatusCode::PAYLOAD_TOO_LARGE, "MESSAGE_TOO_LARGE", error.to_string())
            }
            _ => Self::invalid(error.to_string()),
        }
    }
}

impl From<JsonError> for Error {
    fn from(error: JsonError) -> Self {
        Self::invalid(error.to_string())
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let error = json!({
            "code": self.code,
            "message": self.message,
            "timestamp": now(),
            "request_id": Stamp::fresh().id,
        });
        let advice = match self.status.as_u16() {
            401 => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            429 | 503 => Some([(header::RETRY_AFTER, "1")]),
            _ => None,
        };
        (self.status, advice, Json(json!({"error": error}))).into_response()
    }
}
