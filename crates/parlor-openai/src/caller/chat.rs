//! Chat Completions.

use serde_json::{Map, Value, json};

use super::dialogue::content;
use super::fragments::Calls;
use super::{
    Call, Finish, Medium, Message, Model, Piece, Reading, Reply, Request, Tokens, filled, items,
};

const REASONING: [&str; 2] = ["reasoning", "reasoning_content"];
const SIGNED_REASONING: [&str; 2] = ["reasoning_details", "thinking_blocks"];

pub(super) fn body(model: &Model, request: &Request<'_>) -> Value {
    let system =
        (!request.system.is_empty()).then(|| json!({"role": "system", "content": request.system}));
    let messages = request.messages.iter().map(|message| match message {
        Message::User(pieces) => json!({"role": "user", "content": content(pieces, part)}),
        Message::Assistant(reply) => assistant(model, reply),
        Message::Result { call, text } => {
            json!({"role": "tool", "tool_call_id": call, "content": text})
        }
    });
    let mut body = json!({});
    body["messages"] = system.into_iter().chain(messages).collect();
    if model.streams() {
        body["stream_options"] = json!({"include_usage": true});
    }
    // vLLM refuses an empty list.
    if !request.tools.is_empty() {
        let functions = request.tools.iter().map(|tool| {
            json!({"name": tool.name, "description": tool.description, "parameters": tool.schema})
        });
        body["tools"] = functions.map(|it| json!({"type": "function", "function": it})).collect();
    }
    if let Some(schema) = request.schema {
        let format = json!({"name": "result", "schema": schema});
        body["response_format"] = json!({"type": "json_schema", "json_schema": format});
    }
    body
}

fn part(piece: &Piece) -> Value {
    match piece {
        Piece::Text(text) => json!({"type": "text", "text": text}),
        Piece::File(file) => match file.medium {
            Medium::Image => json!({"type": "image_url", "image_url": {"url": file.data_url()}}),
            Medium::Audio => file.audio_part(),
            Medium::Pdf => {
                json!({"type": "file", "file": {"filename": file.name, "file_data": file.data_url()}})
            }
        },
    }
}

fn assistant(model: &Model, reply: &Reply) -> Value {
    let echoes = model.echo_reasoning && reply.author == model.author();
    let call = |call: &Call| {
        let function = json!({"name": call.name, "arguments": call.valid_arguments()});
        let mut sent = json!({"id": call.id, "type": "function", "function": function});
        if echoes && !call.echo.is_null() {
            sent["extra_content"] = call.echo.clone();
        }
        sent
    };
    let mut message = json!({"role": "assistant", "content": reply.text});
    if !reply.calls.is_empty() {
        message["content"] = json!(Some(&reply.text).filter(|text| !text.is_empty()));
        message["tool_calls"] = reply.calls.iter().map(call).collect();
    }
    reply.echo.iter().filter(|_| echoes).for_each(|(key, value)| message[key] = value.clone());
    message
}

#[derive(Default)]
pub(super) struct Stream {
    text: String,
    refusal: String,
    calls: Calls,
    echo: Map<String, Value>,
    reason: Option<String>,
    tokens: Option<Tokens>,
    /// It came as one body, so it cannot have been cut.
    is_whole: bool,
}

impl Reading for Stream {
    fn take(&mut self, event: &Value) {
        let choice = &event["choices"][0];
        self.is_whole |= choice["message"].is_object() && !choice["delta"].is_object();
        let delta = &choice[if choice["delta"].is_object() { "delta" } else { "message" }];
        self.text.extend(delta["content"].as_str());
        self.text.extend(items(&delta["content"]).filter_map(|part| part["text"].as_str()));
        self.refusal.extend(delta["refusal"].as_str());
        items(&delta["tool_calls"]).for_each(|fragment| self.calls.take(fragment));
        for key in REASONING {
            if let Some(more) = filled(&delta[key])
                && let Value::String(known) = self.echo.entry(key).or_insert(json!(""))
            {
                known.push_str(more);
            }
        }
        for key in SIGNED_REASONING {
            for block in items(&delta[key]).filter_map(Value::as_object) {
                if let Value::Array(blocks) = self.echo.entry(key).or_insert(json!([])) {
                    add_block(blocks, block);
                }
            }
        }
        if let Some(reason) = filled(&choice["finish_reason"]) {
            self.reason = Some(reason.to_owned());
        }
        let usage = &event["usage"];
        if let Some(input) = usage["prompt_tokens"].as_u64() {
            let cached = usage["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0);
            // Gemini leaves its reasoning out of the completion's count, but not out of the total.
            let rest = usage["total_tokens"].as_u64().unwrap_or(0).saturating_sub(input);
            let output = usage["completion_tokens"].as_u64().unwrap_or(0).max(rest);
            self.tokens = Some(Tokens { input, cached, output });
        }
    }

    fn text(&self) -> &str {
        &self.text
    }

    fn finish(self: Box<Self>, is_closed: bool) -> Option<Reply> {
        let Self { text, refusal, calls, echo, reason, tokens, is_whole } = *self;
        let finish = match reason.as_deref() {
            None if !is_closed && !is_whole => return None,
            Some("error" | "abort" | "insufficient_system_resource") => return None,
            _ if !refusal.is_empty() => Finish::Refused(refusal),
            Some("content_filter") => Finish::Refused(super::failure::FILTERED.to_owned()),
            Some("length" | "model_length") => Finish::Cut,
            _ => Finish::Whole,
        };
        Some(Reply { text, calls: calls.finish(), echo, finish, tokens, ..Reply::default() })
    }
}

/// A block of reasoning comes in pieces, and its signature, which comes last, is for the whole.
fn add_block(blocks: &mut Vec<Value>, block: &Map<String, Value>) {
    let goes_on = |last: &&mut Value| {
        ["type", "index"].iter().all(|key| last.get(key) == block.get(*key))
            && filled(&last["signature"]).is_none()
            && filled(&last["data"]).is_none()
    };
    let Some(last) = blocks.last_mut().filter(goes_on) else {
        return blocks.push(block.clone().into());
    };
    for (key, value) in block {
        match (key.as_str(), &mut last[key], value) {
            ("text" | "thinking" | "summary", Value::String(known), Value::String(more)) => {
                known.push_str(more);
            }
            (.., Value::Null) => {}
            (_, known, _) => *known = value.clone(),
        }
    }
}
