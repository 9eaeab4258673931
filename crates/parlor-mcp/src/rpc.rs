//! JSON-RPC, as MCP narrows it.

use std::fmt;

use parlor_hub::board::words::clip;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const PARSE_ERROR: i64 = -32700;
pub(crate) const INVALID_REQUEST: i64 = -32600;
pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
pub(crate) const HEADER_MISMATCH: i64 = -32020;
pub(crate) const MISSING_CAPABILITY: i64 = -32021;
pub(crate) const UNSUPPORTED_VERSION: i64 = -32022;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error {
    pub code: i64,
    #[serde(default)]
    pub message: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub data: Box<Value>,
}

impl Error {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: Box::default() }
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(INVALID_PARAMS, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(INTERNAL_ERROR, message)
    }

    pub fn no_method(method: &str) -> Self {
        Self::new(METHOD_NOT_FOUND, format!("There is no method `{}` here.", clip(method, 60)))
    }

    #[must_use]
    pub fn with(self, data: Value) -> Self {
        Self { data: Box::new(data), ..self }
    }

    /// Only the modern era has these codes, and each means that the request was not carried out.
    pub fn is_modern(&self) -> bool {
        [HEADER_MISMATCH, MISSING_CAPABILITY, UNSUPPORTED_VERSION].contains(&self.code)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (error {})", clip(&self.message, 2_000), self.code)
    }
}

/// `params` is always an object.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    Request { id: Value, method: String, params: Value },
    Notification { method: String, params: Value },
    Response { id: Value, outcome: Result<Value, Error> },
}

impl Message {
    pub fn notification(method: &str, params: Value) -> Self {
        Self::Notification { method: method.to_owned(), params }
    }

    pub fn refusal(id: Value, error: Error) -> Self {
        Self::Response { id, outcome: Err(error) }
    }

    /// An error comes with the id to answer under, which is null if it could not be read.
    pub fn read(value: Value) -> Result<Self, (Value, Error)> {
        let invalid = |id: Value, why: &str| Err((id, Error::new(INVALID_REQUEST, why)));
        let Value::Object(mut fields) = value else {
            return invalid(Value::Null, "A message must be a JSON object.");
        };
        let given = fields.remove("id");
        let id = given.clone().filter(|id| id.is_string() || id.is_number()).unwrap_or_default();
        if fields.get("jsonrpc").and_then(Value::as_str) != Some("2.0") {
            return invalid(id, "A message needs `\"jsonrpc\": \"2.0\"`.");
        }
        let params = match fields.remove("params") {
            None | Some(Value::Null) => json!({}),
            Some(params @ Value::Object(_)) => params,
            Some(_) => return invalid(id, "`params` must be an object."),
        };
        match (fields.remove("method"), fields.remove("error"), fields.remove("result")) {
            (Some(Value::String(method)), ..) if given.is_none() => {
                Ok(Self::Notification { method, params })
            }
            (Some(Value::String(_)), ..) if id.is_null() => {
                invalid(id, "A request's `id` must be a string or a number.")
            }
            (Some(Value::String(method)), ..) => Ok(Self::Request { id, method, params }),
            (None, Some(error), _) if !error.is_null() => {
                let vague = |_| Error::internal(error.to_string());
                Ok(Self::refusal(id, Error::deserialize(&error).unwrap_or_else(vague)))
            }
            (None, _, Some(result)) => Ok(Self::Response { id, outcome: Ok(result) }),
            _ => invalid(id, "A message needs a `method`, a `result` or an `error`."),
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, (Value, Error)> {
        Self::read(parse(bytes).map_err(|error| (Value::Null, error))?)
    }

    pub fn into_json(self) -> Value {
        let fields = match self {
            Self::Request { id, method, params } => {
                vec![("id", id), ("method", method.into()), ("params", params)]
            }
            Self::Notification { method, params } => {
                vec![("method", method.into()), ("params", params)]
            }
            Self::Response { id, outcome: Ok(result) } => vec![("id", id), ("result", result)],
            Self::Response { id, outcome: Err(error) } => vec![("id", id), ("error", json!(error))],
        };
        [("jsonrpc", "2.0".into())].into_iter().chain(fields).collect()
    }
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Value, Error> {
    parlor_net::json::parse(bytes).map_err(|error| Error::new(PARSE_ERROR, error.to_string()))
}
