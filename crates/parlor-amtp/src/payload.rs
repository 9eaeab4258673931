//! Between a mail's payload, which may be any JSON, and a message's parts.

use parlor_hub::board::Prompt;
use parlor_wire::{Content, Part};
use serde_json::{Map, Value};

/// The fields in which senders put plain words.
const TEXT_FIELDS: [&str; 2] = ["text", "message"];

/// Nothing is lost: a payload that holds more than words is also passed on whole.
pub(crate) fn parts(payload: &Value, subject: Option<&str>) -> Vec<Part> {
    let data = |value: &Value| Part::new(Content::Data(value.clone()));
    let fields = match payload {
        Value::Null => return subject.map(Part::text).into_iter().collect(),
        Value::String(text) => return vec![Part::text(text)],
        Value::Object(fields) => fields,
        other => return vec![data(other)],
    };
    let text = TEXT_FIELDS.iter().find_map(|name| fields.get(*name)?.as_str());
    let rest = match (fields.len() - usize::from(text.is_some()), fields.get("data")) {
        (0, _) if text.is_some() => None,
        (1, Some(only)) => Some(data(only)),
        _ => Some(data(payload)),
    };
    text.filter(|text| !text.is_empty()).map(Part::text).into_iter().chain(rest).collect()
}

/// Files are left out, to go as attachments. A link joins the text, since an attachment must state
/// its size and hash.
pub(crate) fn of(parts: &[Part]) -> Map<String, Value> {
    let (mut lines, mut data) = (Vec::new(), Vec::new());
    for part in parts {
        match &part.content {
            Content::Text(text) | Content::Url(text) => lines.push(text.as_str()),
            Content::Data(value) => data.push(value.clone()),
            Content::Bytes(_) | Content::Blob(_) => {}
        }
    }
    let mut payload = Map::new();
    if !lines.is_empty() || data.is_empty() {
        payload.insert("text".to_owned(), lines.join("\n").into());
    }
    let data = if data.len() > 1 { Some(data.into()) } else { data.pop() };
    payload.extend(data.map(|data| ("data".to_owned(), data)));
    payload
}

pub(crate) fn of_question(prompt: &Prompt) -> Map<String, Value> {
    let mut payload = of(&[Part::text(&prompt.text)]);
    payload.extend(prompt.form.as_field().map(|(name, value)| (name.to_owned(), value)));
    payload
}
