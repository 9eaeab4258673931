//! Every failure ends as one shape of response.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use parlor_hub::board::{Refusal, RefusalKind};
use parlor_hub::{Denied, http_status, wire_error};
use parlor_net::body::BodyError;
use parlor_net::json::JsonError;
use parlor_wire::{Error, ErrorBody};

pub(crate) struct Problem {
    status: StatusCode,
    pub error: Error,
}

impl Problem {
    pub fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self { status, error: Error { code: code.to_owned(), message: message.into(), hint: None } }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        RefusalKind::Invalid.because(message).into()
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        RefusalKind::Forbidden.because(message).into()
    }

    /// For a request whose only limit is its size.
    pub fn too_large(refusal: Refusal) -> Self {
        match refusal.kind {
            RefusalKind::Limit => Self { status: StatusCode::PAYLOAD_TOO_LARGE, ..refusal.into() },
            _ => refusal.into(),
        }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.error.hint = Some(hint.into());
        self
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self { status: http_status(refusal.kind), error: wire_error(&refusal) }
    }
}

impl From<Denied> for Problem {
    fn from(Denied { status, message }: Denied) -> Self {
        match status {
            StatusCode::UNAUTHORIZED => Self::new(status, "unauthorized", message).hint(
                "Use a key from `parlor key create`, or the token in .parlor/hub.json beside the \
                 hub's configuration.",
            ),
            StatusCode::TOO_MANY_REQUESTS => Self::new(status, "limit", message),
            StatusCode::SERVICE_UNAVAILABLE => Self::new(status, "unavailable", message),
            _ => Self::forbidden(message),
        }
    }
}

impl From<BodyError> for Problem {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::TooLarge(_) => {
                Self::new(StatusCode::PAYLOAD_TOO_LARGE, "limit", error.to_string())
                    .hint("Send large content as a file, or raise `max_body` under [server].")
            }
            BodyError::Cut => Self::invalid(error.to_string()),
        }
    }
}

impl From<JsonError> for Problem {
    fn from(error: JsonError) -> Self {
        Self::invalid(error.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(ErrorBody { error: self.error })).into_response()
    }
}
