//! The Responses API. The provider is asked to store nothing, so each request has all the history.

use serde_json::{Map, Value, json};

use super::dialogue::content;
use super::{
    Call, Finish, Medium, Message, Model, Piece, Reading, Reply, Request, Tokens, filled,
    fragments, items,
};

/// The key under which a reply keeps the items that go back to its author.
const OUTPUT: &str = "output";

pub(super) fn body(model: &Model, request: &Request<'_>) -> Value {
    let input = request.messages.iter().flat_map(|message| match message {
        Message::User(pieces) => vec![json!({"role": "user", "content": content(pieces, part)})],
        Message::Assistant(reply) => assistant(model, reply),
        Message::Result { call, text } => {
            vec![json!({"type": "function_call_output", "call_id": call, "output": text})]
        }
    });
    let mut body = json!({"store": false});
    body["input"] = input.collect();
    if !request.system.is_empty() {
        body["instructions"] = request.system.into();
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            let (name, description) = (&tool.name, &tool.description);
            // Strict mode takes only a part of JSON Schema, and most tools use more.
            json!({"type": "function", "name": name, "description": description,
                   "parameters": tool.schema, "strict": false})
        });
        body["tools"] = tools.collect();
    }
    if let Some(schema) = request.schema {
        let format =
            json!({"type": "json_schema", "name": "result", "schema": schema, "strict": false});
        body["text"] = json!({"format": format});
    }
    body
}

fn part(piece: &Piece) -> Value {
    match piece {
        Piece::Text(text) => json!({"type": "input_text", "text": text}),
        Piece::File(file) => match file.medium {
            Medium::Image => {
                json!({"type": "input_image", "image_url": file.data_url(), "detail": "auto"})
            }
            Medium::Audio => file.audio_part(),
            Medium::Pdf => {
                json!({"type": "input_file", "filename": file.name, "file_data": file.data_url()})
            }
        },
    }
}

fn assistant(model: &Model, reply: &Reply) -> Vec<Value> {
    match reply.echo.get(OUTPUT) {
        Some(output) if reply.author == model.author() => {
            let is_wanted = |item: &&Value| model.echo_reasoning || item["type"] != "reasoning";
            items(output).filter(is_wanted).cloned().collect()
        }
        _ => {
            let said = (!reply.text.is_empty()).then(|| message_item(&reply.text));
            said.into_iter().chain(reply.calls.iter().map(call_item)).collect()
        }
    }
}

fn message_item(text: &str) -> Value {
    json!({"type": "message", "role": "assistant", "content": text})
}

fn call_item(call: &Call) -> Value {
    let arguments = call.valid_arguments();
    json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
}

#[derive(Default)]
pub(super) struct Stream {
    streamed: String,
    items: Vec<Value>,
    /// The whole response, once it is over.
    last: Option<Value>,
}

impl Reading for Stream {
    fn take(&mut self, event: &Value) {
        match event["type"].as_str() {
            Some("response.output_text.delta") => self.streamed.extend(event["delta"].as_str()),
            Some("response.output_item.done") => self.items.push(event["item"].clone()),
            Some("response.completed" | "response.incomplete") => {
                self.last = Some(event["response"].clone());
            }
            None if event["output"].is_array() => self.last = Some(event.clone()),
            _ => {}
        }
    }

    fn text(&self) -> &str {
        &self.streamed
    }

    fn finish(self: Box<Self>, _: bool) -> Option<Reply> {
        let last = self.last?;
        let output: Vec<&Value> = match self.items.is_empty() {
            true => items(&last["output"]).collect(),
            false => self.items.iter().collect(),
        };
        let calls = output.iter().filter(|item| item["type"] == "function_call").map(|item| Call {
            id: item["call_id"].as_str().unwrap_or_default().to_owned(),
            name: item["name"].as_str().unwrap_or_default().to_owned(),
            arguments: fragments::arguments(&item["arguments"]),
            echo: Value::Null,
        });
        let calls = fragments::with_ids(calls);
        let messages = || output.iter().filter(|item| item["type"] == "message");
        let refusal: String = messages().map(|item| words(item, "refusal")).collect();
        let finish = match (last["status"].as_str(), last["incomplete_details"]["reason"].as_str())
        {
            _ if !refusal.is_empty() => Finish::Refused(refusal),
            (_, Some("content_filter")) => Finish::Refused(super::failure::FILTERED.to_owned()),
            (Some("incomplete"), _) => Finish::Cut,
            (Some("completed") | None, _) => Finish::Whole,
            _ => return None,
        };
        let usage = &last["usage"];
        let tokens = usage["input_tokens"].as_u64().map(|input| Tokens {
            input,
            cached: usage["input_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0),
            output: usage["output_tokens"].as_u64().unwrap_or(0),
        });
        let said: String = messages().map(|item| words(item, "text")).collect();
        let echo = Map::from_iter([(OUTPUT.to_owned(), echo(&output, &calls))]);
        let text = if said.is_empty() { self.streamed } else { said };
        Some(Reply { text, calls, echo, finish, tokens, ..Reply::default() })
    }
}

fn words(item: &Value, field: &str) -> String {
    items(&item["content"]).filter_map(|part| part[field].as_str()).collect()
}

/// The output in its order, less whatever refers to something stored at the provider.
fn echo(output: &[&Value], calls: &[Call]) -> Value {
    let mut calls = calls.iter();
    let kept = output.iter().filter_map(|item| match item["type"].as_str()? {
        "reasoning" => {
            let has_content =
                filled(&item["encrypted_content"]).is_some() || item["content"][0].is_object();
            has_content.then(|| Value::clone(item))
        }
        "function_call" => calls.next().map(call_item),
        "message" => {
            let mut message = message_item(&words(item, "text"));
            filled(&item["phase"]).into_iter().for_each(|phase| message["phase"] = phase.into());
            Some(message)
        }
        _ => None,
    });
    kept.collect()
}
