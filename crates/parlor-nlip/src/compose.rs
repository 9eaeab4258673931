//! The board's parts as NLIP's.

use parlor_hub::board::{self, Content};
use serde_json::{Value, json};

use crate::media;
use crate::wire::{Message, Part, Payload};

/// All the plain words go at the top level, after the id of the `question` that they answer.
pub fn request(parts: Vec<board::Part>, question: Option<&str>) -> Message {
    let (mut lines, mut attached) = (Vec::new(), Vec::new());
    for part in parts {
        let text = part.as_text().map(str::to_owned);
        match attachment(part) {
            Some(part) => attached.push(part),
            None => lines.extend(text),
        }
    }
    let words = question.map(|id| format!("{id} ")).unwrap_or_default() + &lines.join("\n");
    let first = match words.is_empty() && !attached.is_empty() {
        true => attached.remove(0),
        false => Part::text(words),
    };
    Message::new(first, attached)
}

/// None for plain words, which go at the top level, and for a blob that has not been read.
pub fn attachment(part: board::Part) -> Option<Part> {
    let media_type = part.media_type.as_deref();
    let attached = match part.content {
        Content::Blob { .. } => return None,
        Content::Text(text) => Part::new("structured", &media::language(media_type?)?, text),
        Content::Data(data) => {
            spelt_out(&data).unwrap_or_else(|| Part::new("structured", "json", object(data)))
        }
        Content::Url(url) => Part::new("structured", "uri", url),
        Content::Bytes(bytes) => {
            let subformat = media::binary_subformat(media_type, part.name.as_deref());
            Part { content: Payload::Bytes(bytes), ..Part::new("binary", &subformat, ()) }
        }
    };
    Some(Part { label: part.name, ..attached })
}

/// A location or an extension, in the shape in which agents are given one.
fn spelt_out(data: &Value) -> Option<Part> {
    let fields = data.as_object().filter(|fields| fields.len() == 3)?;
    let format =
        fields.get("format")?.as_str().filter(|it| ["location", "generic"].contains(it))?;
    let content = match fields.get("content")?.clone() {
        text @ Value::String(_) => text,
        other => object(other),
    };
    Some(Part::new(format, fields.get("subformat")?.as_str()?, content))
}

/// The reference library fails on any content but a string or an object.
fn object(data: Value) -> Value {
    if data.is_object() { data } else { json!({"value": data}) }
}
