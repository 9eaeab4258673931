//! This crate's decoders, for the fuzzer.

use std::collections::HashSet;

use parlor_net::fuzz::{Target, assert_storable, texts};
use parlor_net::json;
use serde_json::{Map, Value};

use crate::caller::Api;
use crate::door::Request;

pub const TARGETS: &[Target] = &[
    Target { name: "openai-request", check: request, seeds: || texts(REQUESTS) },
    Target { name: "openai-reply", check: reply, seeds: || texts(REPLIES) },
];

const REQUESTS: &[&str] = &[
    r#"{"model": "a", "stream": true, "metadata": {"a": 1}, "messages": [
        {"role": "system", "content": "s"}, {"role": "assistant", "content": null},
        {"role": "user", "content": [{"type": "text", "text": "a"},
            {"type": "image_url", "image_url": {"url": "data:image/png;base64,AP8="}},
            {"type": "input_audio", "input_audio": {"data": "AP8=", "format": "mp3"}}]}]}"#,
    r#"{"model": "a", "instructions": "s", "conversation": {"id": "c"}, "input": [
        {"type": "reasoning"}, {"role": "user", "content": [
            {"type": "input_file", "file_url": "https://a.example", "filename": "a.pdf"}]}]}"#,
];

const REPLIES: &[&str] = &[
    r#"[{"choices": [{"delta": {"content": "a", "reasoning_content": "r",
            "reasoning_details": [{"type": "t", "index": 0, "text": "a"}],
            "tool_calls": [{"index": 0, "id": "c", "function": {"name": "f", "arguments": "{"}}]}}]},
        {"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": "}"}}]},
            "finish_reason": "length"}], "usage": {"prompt_tokens": 1, "total_tokens": 2}}]"#,
    r#"[{"type": "response.output_text.delta", "delta": "a"},
        {"type": "response.output_item.done",
            "item": {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}},
        {"type": "response.completed", "response": {"status": "completed", "usage": {"input_tokens": 1},
            "output": [{"type": "message", "content": [{"text": "a"}]}]}}]"#,
];

fn request(input: &[u8]) -> bool {
    let Ok(body) = json::parse::<Map<String, Value>>(input).map(Value::from) else { return false };
    let read = ["messages", "input"].into_iter().flat_map(|field| Request::read(&body, field).ok());
    read.inspect(|it| assert_storable(&[it.last(), it.with_earlier()])).count() > 0
}

/// A list of a model's events, as each API reads them.
fn reply(input: &[u8]) -> bool {
    let Ok(events) = json::parse::<Vec<Value>>(input) else { return false };
    let read = |api: Api| {
        let mut reading = api.reading();
        for event in &events {
            // What has been streamed cannot be taken back.
            let streamed = reading.text().to_owned();
            reading.take(event);
            assert!(reading.text().starts_with(&streamed));
        }
        let Some(reply) = reading.finish(false) else { return false };
        assert_storable(&reply);
        let mut ids = HashSet::new();
        for call in &reply.calls {
            assert!(!call.id.is_empty() && !call.name.is_empty() && ids.insert(&call.id));
            assert_storable(&call.parse());
        }
        true
    };
    read(Api::Chat) | read(Api::Responses)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_decoders_bear_damage() {
        parlor_net::fuzz::rehearse(super::TARGETS);
    }
}
