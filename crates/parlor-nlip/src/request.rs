//! What a message asks for.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use parlor_hub::board::words::clip;
use parlor_hub::board::{Content, Part};
use serde_json::{Value, json};

use crate::media;
use crate::tokens::Tokens;
use crate::wire::{self, Received};

pub struct Request {
    pub is_control: bool,
    /// It said `"control": true`, and so looks for that in the reply.
    pub has_control_flag: bool,
    pub tokens: Tokens,
    /// What is meant for the agent, or the first thing that is wrong with the message.
    pub parts: Result<Vec<Part>, String>,
}

impl From<Received> for Request {
    fn from(mut top: Received) -> Self {
        let has_control_flag = top.control == true;
        let is_typed =
            top.messagetype.as_str().is_some_and(|it| it.eq_ignore_ascii_case("control"));
        let submessages = std::mem::take(&mut top.submessages);
        let mut tokens = Tokens::default();
        let read = [top].into_iter().chain(submessages).enumerate().map(|(place, received)| {
            read(received, &mut tokens).map_err(|why| match place.checked_sub(1) {
                None => format!("In the message, {why}."),
                Some(index) => format!("In `submessages[{index}]`, {why}."),
            })
        });
        // Every part is read, even after a bad one, for the sake of the tokens among them.
        let read: Vec<_> = read.collect();
        let parts = read.into_iter().filter_map(Result::transpose).collect();
        Self { is_control: is_typed || has_control_flag, has_control_flag, tokens, parts }
    }
}

/// Gives nothing for a token, or for text that is blank.
fn read(received: Received, tokens: &mut Tokens) -> Result<Option<Part>, String> {
    let wire::Part { format, subformat, content, label } = check(received)?;
    let (kind, variety) = (format.to_ascii_lowercase(), subformat.to_ascii_lowercase());
    let part = match (kind.as_str(), content) {
        ("token", content) => {
            return tokens.add(wire::Part { format, subformat, content, label }).map(|()| None);
        }
        ("text", Value::Null) => return Ok(None),
        ("text", Value::String(text)) if text.trim().is_empty() => return Ok(None),
        ("text" | "error", Value::String(text)) => Part::text(text),
        ("structured", Value::String(url)) if variety == "uri" => Part::new(Content::Url(url)),
        ("structured", Value::String(text)) if !variety.ends_with("json") => {
            Part { media_type: Some(media::of_language(&variety)), ..Part::text(text) }
        }
        ("text" | "error" | "structured", data) => Part::new(Content::Data(data)),
        ("binary" | "image" | "audio" | "video" | "document", content) => {
            let media_type = Some(media::of_binary(&kind, &variety));
            Part { media_type, name: label, ..Part::new(Content::Bytes(bytes(content)?)) }
        }
        ("location" | "generic", content) => {
            let mut data = json!({"format": kind, "subformat": subformat});
            data["content"] = content;
            Part::new(Content::Data(data))
        }
        _ => {
            return Err(format!(
                "`format` cannot be `{}`; use text, token, structured, binary, location or generic",
                clip(&format, 40)
            ));
        }
    };
    Ok(Some(part))
}

fn check(received: Received) -> Result<wire::Part, String> {
    if let Some(field) = received.repeated {
        return Err(format!("`{field}` is given twice"));
    }
    let string = |field: &str, value| match value {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text)),
        _ => Err(format!("`{field}` must be a string")),
    };
    let format = string("format", received.format)?.ok_or("`format` is missing")?;
    let assumed = format.eq_ignore_ascii_case("text").then(|| "english".to_owned());
    let subformat = string("subformat", received.subformat)?.or(assumed);
    Ok(wire::Part {
        format,
        subformat: subformat.ok_or("`subformat` is missing")?,
        content: received.content.ok_or("`content` is missing")?,
        label: string("label", received.label)?.filter(|label| !label.is_empty()),
    })
}

fn bytes(content: Value) -> Result<Vec<u8>, &'static str> {
    let fault = "binary `content` must be a string of base64";
    let Value::String(mut text) = content else { return Err(fault) };
    // Many encoders break their lines.
    text.retain(|letter| !matches!(letter, '\r' | '\n'));
    STANDARD_PAD_INDIFFERENT.decode(text).map_err(|_| fault)
}
