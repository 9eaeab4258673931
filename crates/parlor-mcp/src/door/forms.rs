//! A question as a form, for clients that can show one, and the filled form as its answer.

use parlor_hub::board::{Asking, Content, Form, Part, Prompt};
use serde_json::{Map, Value, json};

pub(super) const METHOD: &str = "elicitation/create";
const FIELD: &str = "answer";

/// Keyed by the question's id, which is never used again.
pub(super) fn requests(asking: &Asking, notice: Option<&str>) -> Value {
    json!({asking.question.to_string(): {"method": METHOD, "params": params(&asking.prompt, notice)}})
}

pub(super) fn params(prompt: &Prompt, notice: Option<&str>) -> Value {
    let single = |mut field: Value| {
        field["title"] = "Answer".into();
        json!({"type": "object", "properties": {FIELD: field}, "required": [FIELD]})
    };
    let schema = match &prompt.form {
        Form::Free => single(json!({"type": "string"})),
        Form::Choices(_) | Form::Approval => {
            single(json!({"type": "string", "enum": prompt.form.choices()}))
        }
        Form::Schema(schema) => {
            flat(schema).or_else(|| field(schema).map(single)).unwrap_or_else(|| {
                single(json!({"type": "string", "description": format!("JSON that fits {schema}")}))
            })
        }
    };
    let message =
        notice.map_or_else(|| prompt.text.clone(), |notice| format!("{notice}\n\n{}", prompt.text));
    json!({"message": message, "requestedSchema": schema})
}

/// The schema as a form, if it is an object of plain values.
fn flat(schema: &Value) -> Option<Value> {
    let properties = schema["properties"].as_object().filter(|fields| !fields.is_empty())?;
    let fields = properties.iter().map(|(name, property)| Some((name.clone(), field(property)?)));
    let (fields, required) =
        (fields.collect::<Option<Map<_, _>>>()?, schema["required"].as_array());
    Some(
        json!({"type": "object", "properties": fields, "required": required.cloned().unwrap_or_default()}),
    )
}

/// With only the keywords that forms have. The board checks the answer against the rest.
fn field(schema: &Value) -> Option<Value> {
    let own: &[&str] = match schema["type"].as_str()? {
        "string" => &["minLength", "maxLength", "enum"],
        "number" | "integer" => &["minimum", "maximum"],
        "boolean" => &[],
        _ => return None,
    };
    let keywords = ["type", "title", "description", "default"].iter().chain(own);
    let present = |key: &&str| {
        Some((key.to_string(), schema.get(key).filter(|value| !value.is_null())?.clone()))
    };
    Some(keywords.filter_map(present).collect())
}

pub(super) fn part(answer: Value) -> Part {
    match answer {
        Value::String(text) => Part::text(text),
        data => Part::new(Content::Data(data)),
    }
}

/// `prompt` is None for a question that is no longer open.
pub(super) fn answer(prompt: Option<&Prompt>, content: &Value) -> Result<Part, String> {
    let is_whole = prompt.is_some_and(|prompt| match &prompt.form {
        Form::Schema(schema) => flat(schema).is_some(),
        _ => false,
    });
    match content.get(FIELD) {
        Some(answer) if !is_whole => Ok(part(answer.clone())),
        None if !is_whole && prompt.is_some() => {
            Err(format!("The form came back with no `{FIELD}`."))
        }
        _ => Ok(part(content.as_object().cloned().unwrap_or_default().into())),
    }
}
