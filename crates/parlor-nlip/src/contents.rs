//! What a message holds, as the board's parts.

use parlor_hub::board::words::clip;
use parlor_hub::board::{Content, Part, stored_size};
use serde_json::{Value, json};

use crate::media;
use crate::wire::{self, Payload, Received};

pub const MOST_TOKENS: usize = 16;
const TOKEN_BYTES: u64 = 8 << 10;

pub struct Contents {
    pub is_control: bool,
    /// It said `"control": true`, and so looks for that in the reply.
    pub has_control_flag: bool,
    pub is_error: bool,
    pub tokens: Vec<wire::Part>,
    /// Everything else, or the first thing that is wrong with the message.
    pub parts: Result<Vec<Part>, String>,
}

impl From<Received> for Contents {
    fn from(mut top: Received) -> Self {
        let says =
            |field: &Value, word| field.as_str().is_some_and(|it| it.eq_ignore_ascii_case(word));
        let has_control_flag = top.control == true;
        let is_control = has_control_flag || says(&top.messagetype, "control");
        let is_error = says(&top.messagetype, "error") || says(&top.format, "error");
        let submessages = std::mem::take(&mut top.submessages);
        let mut tokens = Vec::new();
        let read = [top].into_iter().chain(submessages).enumerate().map(|(place, received)| {
            read(received, &mut tokens).map_err(|why| match place.checked_sub(1) {
                None => format!("In the message, {why}."),
                Some(index) => format!("In `submessages[{index}]`, {why}."),
            })
        });
        // Every part is read, even after a bad one, for the sake of the tokens among them.
        let read: Vec<_> = read.collect();
        let parts = read.into_iter().filter_map(Result::transpose).collect();
        Self { is_control, has_control_flag, is_error, tokens, parts }
    }
}

/// Takes the first part with this label out of `parts`.
pub fn take_labelled(parts: &mut Vec<Part>, label: &str) -> Option<Part> {
    let place = parts.iter().position(|part| part.name.as_deref() == Some(label))?;
    Some(parts.remove(place))
}

/// Gives nothing for a token, or for text that is blank.
fn read(received: Received, tokens: &mut Vec<wire::Part>) -> Result<Option<Part>, String> {
    let given = check(received)?;
    let kind = given.format.to_ascii_lowercase();
    if kind == "token" {
        return keep(given, tokens).map(|()| None);
    }
    let wire::Part { format, subformat, content, label } = given;
    let variety = subformat.to_ascii_lowercase();
    let part = match kind.as_str() {
        "text" | "error" => match words(content)? {
            Value::Null => return Ok(None),
            Value::String(text) if text.trim().is_empty() => return Ok(None),
            Value::String(text) => Part::text(text),
            data => Part::new(Content::Data(data)),
        },
        "structured" => match words(content)? {
            Value::String(url) if variety == "uri" => Part::new(Content::Url(url)),
            Value::String(text) if !variety.ends_with("json") => {
                Part { media_type: Some(media::of_language(&variety)), ..Part::text(text) }
            }
            data => Part::new(Content::Data(data)),
        },
        "binary" | "image" | "audio" | "video" | "document" => {
            let media_type = Some(media::of_binary(&kind, &variety, label.as_deref()));
            Part { media_type, ..Part::new(Content::Bytes(bytes(content)?)) }
        }
        "location" | "generic" => {
            let mut data = json!({"format": kind, "subformat": subformat});
            data["content"] = content.into_json();
            Part::new(Content::Data(data))
        }
        _ => {
            return Err(format!(
                "`format` cannot be `{}`; use text, token, structured, binary, location or generic",
                clip(&format, 40)
            ));
        }
    };
    Ok(Some(Part { name: label, ..part }))
}

fn keep(token: wire::Part, tokens: &mut Vec<wire::Part>) -> Result<(), String> {
    if tokens.len() == MOST_TOKENS {
        return Err(format!("there is a token past the limit of {MOST_TOKENS}"));
    }
    if stored_size(&token) > TOKEN_BYTES {
        return Err(format!("the token is larger than the limit of {TOKEN_BYTES} bytes"));
    }
    tokens.push(token);
    Ok(())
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
    string("messagetype", received.messagetype)?;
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

fn words(content: Payload) -> Result<Value, &'static str> {
    match content {
        Payload::Json(value) => Ok(value),
        Payload::Bytes(bytes) => String::from_utf8(bytes)
            .map(Value::String)
            .map_err(|_| "`content` is bytes that are not UTF-8; send them as `binary`"),
    }
}

fn bytes(content: Payload) -> Result<Vec<u8>, &'static str> {
    let fault = "binary `content` must be a string of base64, or in CBOR a byte string";
    match content {
        Payload::Bytes(bytes) => Ok(bytes),
        Payload::Json(Value::String(text)) => parlor_net::base64::decode(&text).ok_or(fault),
        Payload::Json(_) => Err(fault),
    }
}
