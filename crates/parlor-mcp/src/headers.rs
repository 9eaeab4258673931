//! The HTTP headers that repeat parts of a modern request.

use base64::prelude::{BASE64_STANDARD, Engine};
use parlor_net::outbound::Request;
use serde_json::Value;

use crate::protocol;
use crate::rpc::Message;

pub const VERSION: &str = "mcp-protocol-version";
pub const SESSION: &str = "mcp-session-id";
pub const METHOD: &str = "mcp-method";
pub const NAME: &str = "mcp-name";
const MARK: &str = "x-mcp-header";

/// What `Mcp-Name` must say for such a request.
pub fn name<'a>(method: &str, params: &'a Value) -> Option<&'a str> {
    let field = match method {
        "tools/call" | "prompts/get" => "name",
        "resources/read" => "uri",
        "tasks/get" | "tasks/update" | "tasks/cancel" => "taskId",
        _ => return None,
    };
    params[field].as_str()
}

/// Makes `request` carry the message.
pub fn carry(mut request: Request, message: Message) -> Request {
    if let Message::Request { method, params, .. } = &message
        && let Some(version) = params["_meta"][protocol::VERSION].as_str()
    {
        request = request.header(VERSION, version).header(METHOD, method.as_str());
        if let Some(name) = name(method, params) {
            request = request.header(NAME, encode(name));
        }
    }
    request.header("accept", "application/json, text/event-stream").json(&message.into_json())
}

fn wrapped(value: &str) -> Option<&str> {
    value.strip_prefix("=?base64?")?.strip_suffix("?=")
}

pub fn encode(value: &str) -> String {
    let is_plain = value.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && value.trim() == value;
    match is_plain && wrapped(value).is_none() {
        true => value.to_owned(),
        false => format!("=?base64?{}?=", BASE64_STANDARD.encode(value)),
    }
}

pub fn decode(value: &str) -> Option<String> {
    match wrapped(value) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(value.to_owned()),
    }
}

/// An argument that a tool wants repeated in a header.
#[derive(Clone, Debug, PartialEq)]
pub struct Mirror {
    header: String,
    path: Vec<String>,
}

impl Mirror {
    /// Those of a tool's input schema, or why the tool cannot be used over HTTP.
    pub fn all(schema: &Value) -> Result<Vec<Self>, String> {
        let mut found = Vec::new();
        collect(schema, &[], &mut found)?;
        match marks(schema) == found.len() {
            true => Ok(found),
            false => Err(format!("it has `{MARK}` on something that is not a property")),
        }
    }

    pub fn header(&self, arguments: &Value) -> Option<(String, String)> {
        let value = match self.path.iter().fold(arguments, |inner, key| &inner[key]) {
            Value::String(text) => encode(text),
            value @ (Value::Bool(_) | Value::Number(_)) => value.to_string(),
            _ => return None,
        };
        Some((self.header.clone(), value))
    }
}

fn collect(schema: &Value, outer: &[String], found: &mut Vec<Mirror>) -> Result<(), String> {
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        let path = [outer, std::slice::from_ref(key)].concat();
        if let Some(mark) = property.get(MARK) {
            let fits =
                |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
            let name = mark.as_str().filter(|name| !name.is_empty() && name.bytes().all(fits));
            let name = name.ok_or_else(|| format!("its `{MARK}` cannot be a header's name"))?;
            let header = format!("mcp-param-{}", name.to_ascii_lowercase());
            if found.iter().any(|other| other.header == header) {
                return Err(format!("two of its arguments have the header `{name}`"));
            }
            if !matches!(property["type"].as_str(), Some("string" | "integer" | "boolean")) {
                return Err(format!("its header `{name}` is no string, integer or boolean"));
            }
            found.push(Mirror { header, path: path.clone() });
        }
        collect(property, &path, found)?;
    }
    Ok(())
}

fn marks(schema: &Value) -> usize {
    match schema {
        Value::Object(fields) => {
            let here = usize::from(fields.get(MARK).is_some_and(Value::is_string));
            here + fields.values().map(marks).sum::<usize>()
        }
        Value::Array(items) => items.iter().map(marks).sum(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_are_mirrored_safely_and_a_misplaced_mark_is_refused() {
        let marked = json!({"type": "string", MARK: "Town"});
        let schema = json!({"properties": {"to": {"properties": {"town": marked}}}});
        let mirror = &Mirror::all(&schema).unwrap()[0];
        let header = |town: Value| mirror.header(&json!({"to": {"town": town}})).map(|pair| pair.1);
        assert_eq!(header(json!("Oslo")).unwrap(), "Oslo");
        assert_eq!(header(json!("a\nb")).unwrap(), "=?base64?YQpi?=");
        assert_eq!(header(Value::Null), None);
        assert!(Mirror::all(&json!({"properties": {"a": marked, "b": marked}})).is_err());
        assert!(Mirror::all(&json!({"properties": {"a": {"items": marked}}})).is_err());
    }
}
