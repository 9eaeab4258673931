//! A2A's errors, in each binding's terms, and which of them each refusal is.

use parlor_hub::Denied;
use parlor_hub::board::words::clip;
use parlor_hub::board::{Refusal, RefusalKind, TaskId};
use parlor_net::body::BodyError;
use parlor_net::json::JsonError;
use serde_json::{Map, Value, json};

use super::Version;

pub const ERROR_INFO: &str = "type.googleapis.com/google.rpc.ErrorInfo";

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
    ContentTypeNotSupported,
    ExtensionRequired,
    VersionNotSupported,
    Unauthenticated,
    Forbidden,
    NoAgent,
    TooLarge,
    TooMany,
    Unavailable,
}

/// A gRPC status: its number and its name.
type Rpc = (u8, &'static str);
const INVALID: Rpc = (3, "INVALID_ARGUMENT");
const NOT_FOUND: Rpc = (5, "NOT_FOUND");
const EXHAUSTED: Rpc = (8, "RESOURCE_EXHAUSTED");
const PRECONDITION: Rpc = (9, "FAILED_PRECONDITION");

pub struct Terms {
    pub code: Code,
    pub reason: &'static str,
    pub json_rpc: i64,
    pub http: u16,
    pub grpc: Rpc,
}

const fn terms(code: Code, reason: &'static str, json_rpc: i64, http: u16, grpc: Rpc) -> Terms {
    Terms { code, reason, json_rpc, http, grpc }
}

/// Where several share a number, the first is what that number means by itself.
#[rustfmt::skip]
pub const TERMS: &[Terms] = &[
    terms(Code::Internal, "INTERNAL_ERROR", -32603, 500, (13, "INTERNAL")),
    terms(Code::InvalidParams, "INVALID_PARAMS", -32602, 400, INVALID),
    terms(Code::InvalidRequest, "INVALID_REQUEST", -32600, 400, INVALID),
    terms(Code::Parse, "JSON_PARSE", -32700, 400, INVALID),
    terms(Code::TaskNotFound, "TASK_NOT_FOUND", -32001, 404, NOT_FOUND),
    terms(Code::MethodNotFound, "METHOD_NOT_FOUND", -32601, 404, (12, "UNIMPLEMENTED")),
    terms(Code::UnsupportedOperation, "UNSUPPORTED_OPERATION", -32004, 400, PRECONDITION),
    terms(Code::TaskNotCancelable, "TASK_NOT_CANCELABLE", -32002, 400, PRECONDITION),
    terms(Code::PushNotSupported, "PUSH_NOTIFICATION_NOT_SUPPORTED", -32003, 400, PRECONDITION),
    terms(Code::ContentTypeNotSupported, "CONTENT_TYPE_NOT_SUPPORTED", -32005, 400, INVALID),
    terms(Code::ExtensionRequired, "EXTENSION_SUPPORT_REQUIRED", -32008, 400, PRECONDITION),
    terms(Code::VersionNotSupported, "VERSION_NOT_SUPPORTED", -32009, 400, PRECONDITION),
    terms(Code::Unauthenticated, "UNAUTHENTICATED", -32600, 401, (16, "UNAUTHENTICATED")),
    terms(Code::Forbidden, "PERMISSION_DENIED", -32600, 403, (7, "PERMISSION_DENIED")),
    terms(Code::NoAgent, "AGENT_NOT_FOUND", -32600, 404, NOT_FOUND),
    terms(Code::TooMany, "RESOURCE_EXHAUSTED", -32603, 429, EXHAUSTED),
    terms(Code::TooLarge, "REQUEST_TOO_LARGE", -32600, 413, EXHAUSTED),
    terms(Code::Unavailable, "UNAVAILABLE", -32603, 503, (14, "UNAVAILABLE")),
];

#[derive(Debug)]
pub struct Error {
    pub code: Code,
    pub message: String,
    details: Map<String, Value>,
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), details: Map::new() }
    }

    pub fn terms(self) -> &'static Terms {
        TERMS.iter().find(|terms| terms.code == self).unwrap_or(&TERMS[0])
    }

    pub fn find(is_it: impl Fn(&Terms) -> bool) -> Option<Self> {
        TERMS.iter().find(|terms| is_it(terms)).map(|terms| terms.code)
    }
}

pub fn invalid(message: impl Into<String>) -> Error {
    Code::InvalidParams.because(message)
}

impl Error {
    /// For a failure after the task was stored, so that its caller can still find it.
    pub fn while_following(task: TaskId, refusal: Refusal) -> Self {
        let mut error = Self::from(refusal);
        error.message += &format!(" Task {task} is stored; subscribe to it, or get it.");
        error.details.insert("taskId".to_owned(), task.to_string().into());
        error
    }

    /// A `google.rpc.ErrorInfo`.
    pub fn info(&self) -> Value {
        let (reason, domain) = (self.code.terms().reason, "a2a-protocol.org");
        json!({"@type": ERROR_INFO, "reason": reason, "domain": domain, "metadata": self.details})
    }

    pub fn for_json_rpc(&self, version: Version) -> Value {
        let (code, data) = match (version, self.code) {
            (Version::Current, code) => (code, json!([self.info()])),
            (Version::Legacy, Code::ExtensionRequired) => (Code::UnsupportedOperation, self.info()),
            (Version::Legacy, code) => (code, self.info()),
        };
        json!({"code": code.terms().json_rpc, "message": self.message, "data": data})
    }

    pub fn for_rest(&self) -> Value {
        let Terms { http, grpc: (_, status), .. } = self.code.terms();
        let (message, details) = (&self.message, [self.info()]);
        json!({"error": {"code": http, "status": status, "message": message, "details": details}})
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        use RefusalKind as Kind;
        let code = match refusal.kind {
            Kind::NotFound => Code::TaskNotFound,
            Kind::Invalid | Kind::Ambiguous | Kind::Unfit => Code::InvalidParams,
            Kind::Conflict | Kind::Ended | Kind::NoQuestion | Kind::Closed => {
                Code::UnsupportedOperation
            }
            Kind::UnknownAgent => Code::NoAgent,
            Kind::Forbidden => Code::Forbidden,
            Kind::Budget | Kind::Limit => Code::TooMany,
            Kind::Unavailable => Code::Unavailable,
            Kind::Stale | Kind::Cycle | Kind::Internal => Code::Internal,
        };
        let mut error = code.because(refusal.message);
        error.details.insert("refusal".to_owned(), refusal.kind.as_str().into());
        if !refusal.questions.is_empty() {
            let ids: Vec<String> = refusal.questions.iter().map(ToString::to_string).collect();
            error.details.insert("questions".to_owned(), ids.join(",").into());
            error.message +=
                "\nName it in the message's metadata: {\"parlor\": {\"question\": ID}}.";
        }
        error
    }
}

impl From<Denied> for Error {
    fn from(Denied { status, message }: Denied) -> Self {
        let code = match status.as_u16() {
            404 => Some(Code::NoAgent),
            status => Code::find(|terms| terms.http == status),
        };
        code.unwrap_or(Code::Forbidden).because(message)
    }
}

impl From<BodyError> for Error {
    fn from(error: BodyError) -> Self {
        let is_large = matches!(error, BodyError::TooLarge(_));
        if is_large { Code::TooLarge } else { Code::InvalidRequest }.because(error.to_string())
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
