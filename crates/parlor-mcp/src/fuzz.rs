//! This crate's decoders, for the fuzzer.

use std::io;

use axum::http::{HeaderName, HeaderValue};
use futures_util::FutureExt;
use parlor_net::fuzz::{Target, assert_storable, piece_size, texts};
use serde_json::Value;
use tokio::io::AsyncReadExt;

use crate::content;
use crate::form::Form;
use crate::headers::{self, Mirror};
use crate::lines::{Line, Lines};
use crate::rpc::Message;

pub const TARGETS: &[Target] = &[
    Target { name: "mcp-message", check: message, seeds: || texts(MESSAGES) },
    Target {
        name: "mcp-lines",
        check: lines,
        seeds: || texts(&["a\r\n \nthis line is past the limit\nb", "=?base64?YQpi?="]),
    },
];

const MESSAGES: &[&str] = &[
    r#"{"jsonrpc": "2.0", "id": 1, "result": {"structuredContent": {"a": 1}, "content": [
        {"type": "image", "data": "AP8=", "mimeType": "image/png"}, {"type": "text", "text": "a"},
        {"type": "resource", "resource": {"uri": "file:///a%20b?c", "blob": "AP8="}},
        {"type": "resource_link", "uri": "u", "name": "n"}]}}"#,
    r#"{"jsonrpc": "2.0", "id": "a", "method": "elicitation/create", "params": {"message": "Which?",
        "requestedSchema": {"properties": {"ink": {"type": "string", "x-mcp-header": "Ink",
        "enum": ["k"], "enumNames": ["Black"], "oneOf": [{"const": "r", "title": "Red"}]}}}}}"#,
    r#"{"jsonrpc": "2.0", "id": null, "error": {"code": -32020, "message": "No.", "data": [1]}}"#,
];

fn message(input: &[u8]) -> bool {
    let Ok(message) = Message::parse(input) else { return false };
    assert_eq!(Message::read(message.clone().into_json()).as_ref(), Ok(&message));
    match &message {
        Message::Request { params, .. } | Message::Notification { params, .. } => request(params),
        Message::Response { outcome: Ok(result), .. } => {
            let readers = [content::of_tool_result, content::of_prompt, content::of_resource];
            assert_storable(&readers.map(|read| read(result)));
        }
        Message::Response { .. } => {}
    }
    true
}

fn request(params: &Value) {
    if let Some(ask) = Form::read(params).map(|form| form.ask(String::new())) {
        assert_storable(&ask);
        assert!(ask.choices.is_none_or(|it| parlor_net::choices::read(&it.into()).is_some()));
    }
    let mirrors = Mirror::all(&params["requestedSchema"]).unwrap_or_default();
    for (name, value) in mirrors.iter().filter_map(|mirror| mirror.header(params)) {
        assert!(HeaderName::try_from(name).is_ok() && HeaderValue::try_from(value).is_ok());
    }
}

/// The input as a server's output, and as a header's value.
fn lines(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    assert_eq!(headers::decode(&headers::encode(&text)).as_deref(), Some(&*text));
    headers::decode(&text);
    let read = async |at: usize| {
        let (start, rest) = input.split_at(at.min(input.len()));
        let (mut lines, mut all) = (Lines::new(start.chain(rest), 20), Vec::new());
        while let Some(line) = lines.next().await? {
            all.push(if let Line::Whole(line) = line { Some(line) } else { None });
        }
        io::Result::Ok(all)
    };
    let [whole, split] = [0, piece_size(input)].map(|at| read(at).now_or_never()?.ok());
    assert_eq!(whole, split);
    whole.is_some_and(|lines| !lines.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_decoders_bear_damage() {
        parlor_net::fuzz::rehearse(super::TARGETS);
    }
}
