//! Errors in OpenAI's shape, from which its clients raise their typed ones.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use parlor_hub::board::words::clip;
use parlor_hub::board::{Refusal, RefusalKind, State};
use parlor_hub::{Denied, Role, http_status};
use parlor_net::body::BodyError;
use serde_json::{Value, json};

const MAKE_A_KEY: &str = "OpenAI's clients always send a key, and it must be one of this hub's. \
                          Its operator makes one with `parlor key create NAME --agent AGENT`.";

#[derive(Debug)]
pub struct Error {
    pub status: StatusCode,
    pub message: String,
    code: Option<&'static str>,
    param: Option<&'static str>,
    /// Clients repeat a request after a 409, a 429 or a 5xx, unless they are told not to.
    is_final: bool,
}

impl Error {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), code: None, param: None, is_final: true }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn code(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }

    pub fn param(self, param: &'static str) -> Self {
        Self { param: Some(param), ..self }
    }

    pub fn no_model(name: &str, callable: &[Role]) -> Self {
        let names: Vec<&str> = callable.iter().map(|role| role.name.as_str()).collect();
        let choice = match names.is_empty() {
            true => "No agent with the `openai` door is open to you.".to_owned(),
            false => format!("You may use: {}.", clip(&names.join(", "), 2_000)),
        };
        let words = format!("There is no model `{}` for you here. {choice}", clip(name, 60));
        Self::new(StatusCode::NOT_FOUND, words).code("model_not_found").param("model")
    }

    /// A task that did not complete is an error, since clients take any success for the answer.
    pub fn of_task(task: &str, state: State, last_words: Option<&str>) -> Self {
        let (status, verb) = parlor_hub::unsuccessful(state)
            .unwrap_or((StatusCode::INTERNAL_SERVER_ERROR, "failed"));
        let code = match state {
            State::Canceled => "task_canceled",
            State::Rejected => "task_rejected",
            _ => "task_failed",
        };
        let words = format!("Task {task} {verb}. {}", last_words.unwrap_or_default());
        Self::new(status, words.trim_end()).code(code)
    }

    pub fn body(&self) -> Value {
        let kind = match self.status.as_u16() {
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        json!({"error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}})
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let advice = self.is_final.then_some([("x-should-retry", "false")]);
        (self.status, advice, Json(self.body())).into_response()
    }
}

impl From<Denied> for Error {
    fn from(Denied { status, message }: Denied) -> Self {
        match status {
            StatusCode::UNAUTHORIZED => {
                Self::new(status, format!("{message} {MAKE_A_KEY}")).code("invalid_api_key")
            }
            _ => Self { is_final: false, ..Self::new(status, message) },
        }
    }
}

impl From<BodyError> for Error {
    fn from(error: BodyError) -> Self {
        Denied::from(error).into()
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { kind, message, .. }: Refusal) -> Self {
        use RefusalKind as Kind;
        // Here 422 means that the agent rejected the task.
        let status = if kind == Kind::Unfit { StatusCode::BAD_REQUEST } else { http_status(kind) };
        let is_final = !matches!(kind, Kind::Unavailable | Kind::Limit);
        Self { is_final, ..Self::new(status, message).code(kind.as_str()) }
    }
}
