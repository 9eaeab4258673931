//! A2A's errors, and which of them each refusal is.

use parlor_hub::board::words::clip;
use parlor_hub::board::{Refusal, RefusalKind, TaskId};
use parlor_net::body::BodyError;
use parlor_net::json::JsonError;
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Parse,
    InvalidRequest,
    MethodNotFound,
    InvalidParams,
    Internal,
    TaskNotFound,
    TaskNotCancelable,
    PushNotSupported,
    UnsupportedOperation,
    VersionNotSupported,
}

#[derive(Debug)]
pub struct Error {
    code: Code,
    message: String,
    details: Vec<(&'static str, String)>,
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), details: Vec::new() }
    }

    fn number_and_reason(self) -> (i32, &'static str) {
        match self {
            Self::Parse => (-32700, "JSON_PARSE"),
            Self::InvalidRequest => (-32600, "INVALID_REQUEST"),
            Self::MethodNotFound => (-32601, "METHOD_NOT_FOUND"),
            Self::InvalidParams => (-32602, "INVALID_PARAMS"),
            Self::Internal => (-32603, "INTERNAL_ERROR"),
            Self::TaskNotFound => (-32001, "TASK_NOT_FOUND"),
            Self::TaskNotCancelable => (-32002, "TASK_NOT_CANCELABLE"),
            Self::PushNotSupported => (-32003, "PUSH_NOTIFICATION_NOT_SUPPORTED"),
            Self::UnsupportedOperation => (-32004, "UNSUPPORTED_OPERATION"),
            Self::VersionNotSupported => (-32009, "VERSION_NOT_SUPPORTED"),
        }
    }
}

impl Error {
    pub fn no_push() -> Self {
        Code::PushNotSupported
            .because("This agent sends no push notifications; use SubscribeToTask or GetTask.")
    }

    /// For a failure after the task was stored, so that its caller can still find it.
    pub fn while_following(task: TaskId, refusal: Refusal) -> Self {
        let mut error = Self::from(refusal);
        error.message += &format!(" Task {task} is stored; follow it with GetTask.");
        error.details.push(("taskId", task.to_string()));
        error
    }

    pub fn into_json_rpc(self) -> Value {
        let (number, reason) = self.code.number_and_reason();
        let details = self.details.into_iter().map(|(key, text)| (key.to_owned(), text.into()));
        let info = json!({
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": reason,
            "domain": "a2a-protocol.org",
            "metadata": details.collect::<Map<_, _>>(),
        });
        json!({"code": number, "message": self.message, "data": [info]})
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        use RefusalKind as Kind;
        let code = match refusal.kind {
            Kind::NotFound => Code::TaskNotFound,
            Kind::Invalid | Kind::Ambiguous | Kind::Unfit | Kind::Limit => Code::InvalidParams,
            Kind::Conflict | Kind::Ended | Kind::NoQuestion | Kind::Closed => {
                Code::UnsupportedOperation
            }
            Kind::UnknownAgent | Kind::Forbidden => Code::InvalidRequest,
            Kind::Stale | Kind::Cycle | Kind::Budget | Kind::Unavailable | Kind::Internal => {
                Code::Internal
            }
        };
        let mut error = code.because(refusal.message);
        error.details.push(("refusal", refusal.kind.as_str().to_owned()));
        if !refusal.questions.is_empty() {
            let ids: Vec<String> = refusal.questions.iter().map(ToString::to_string).collect();
            error.details.push(("questions", ids.join(",")));
            error.message +=
                "\nName it in the message's metadata: {\"parlor\": {\"question\": ID}}.";
        }
        error
    }
}

impl From<BodyError> for Error {
    fn from(error: BodyError) -> Self {
        Code::InvalidRequest.because(error.to_string())
    }
}

impl From<JsonError> for Error {
    fn from(error: JsonError) -> Self {
        match error {
            JsonError::Shape(_) => {
                let why = clip(&error.to_string(), 300);
                Code::InvalidRequest
                    .because(format!("{why} Send one request object; batches are not supported."))
            }
            JsonError::Syntax(_) | JsonError::TooDeep => Code::Parse.because(error.to_string()),
        }
    }
}
