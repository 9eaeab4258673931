use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{Actor, By, Content, Part, QuestionId, TaskId, Timestamp, is_default, text_of};
use crate::words::{clip, headline};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: QuestionId,
    /// The task that asked.
    pub task: TaskId,
    pub root: TaskId,
    pub agent: String,
    pub key: String,
    pub prompt: Prompt,
    pub addressee: Addressee,
    pub asked_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deadline: Option<Timestamp>,
    /// None while it is open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub closure: Option<Closure>,
}

/// A question's content, to which its answer is bound.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub form: Form,
    /// It asks somebody to sign in or grant access elsewhere, and to answer once that is done.
    #[serde(default, skip_serializing_if = "is_default")]
    pub auth: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    #[default]
    Free,
    Choices(Vec<String>),
    Schema(Value),
    /// "yes" or "no", from a person.
    Approval,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Addressee {
    /// The root's caller.
    Caller(Actor),
    Operators,
    /// An ancestor whose call said that it answers.
    Task(TaskId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Closure {
    Answered(Box<Answer>),
    Expired,
    /// The task ended, or asked something else under the same key.
    Withdrawn,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// For a choice or an approval: the choice as the agent spelt it.
    pub text: String,
    /// The value that passed the schema.
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "present")]
    pub data: Option<Value>,
    /// Whatever else came with it, such as files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attachments: Vec<Part>,
    /// The sender's own id for the message.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message_id: Option<String>,
    pub by: By,
    pub at: Timestamp,
}

/// A stored `null` is a value, not the lack of one.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl Prompt {
    /// The question with its choices or its schema, for a protocol that has only text.
    pub fn as_text(&self) -> String {
        let form = match &self.form {
            Form::Schema(schema) => format!("\n\nAnswer with JSON that fits this schema: {schema}"),
            form => (1..).zip(form.choices()).map(|(at, it)| format!("\n{at}. {it}")).collect(),
        };
        format!("{}{form}", self.text)
    }
}

impl Form {
    pub fn choices(&self) -> Vec<String> {
        match self {
            Self::Choices(choices) => choices.clone(),
            Self::Approval => vec!["yes".to_owned(), "no".to_owned()],
            Self::Free | Self::Schema(_) => Vec::new(),
        }
    }

    /// What an answer must fit, as the field `choices` or `schema`.
    pub fn as_field(&self) -> Option<(&'static str, Value)> {
        match self {
            Self::Free => None,
            Self::Choices(_) | Self::Approval => Some(("choices", self.choices().into())),
            Self::Schema(schema) => Some(("schema", schema.clone())),
        }
    }

    /// Says why no answer could ever fit.
    pub(crate) fn check(&self) -> Result<(), String> {
        match self {
            Self::Choices(choices) if choices.iter().any(|choice| choice.trim().is_empty()) => {
                Err("one of its choices is blank".to_owned())
            }
            Self::Choices(choices) if choices.is_empty() => Err("it has no choices".to_owned()),
            Self::Schema(schema) => jsonschema::validator_for(schema)
                .map(drop)
                .map_err(|error| format!("its schema is not valid: {error}")),
            _ => Ok(()),
        }
    }

    /// The text and value of an answer made of `parts`, or why they do not fit.
    pub(crate) fn read(&self, parts: &[Part]) -> Result<(String, Option<Value>), String> {
        let data = parts.iter().find_map(|part| match &part.content {
            Content::Data(data) => Some(data),
            _ => None,
        });
        let text = match (text_of(parts), data) {
            (text, Some(Value::String(string))) if text.is_empty() => string.clone(),
            (text, Some(data)) if text.is_empty() => data.to_string(),
            (text, _) => text,
        };
        match self {
            Self::Free => Ok((text, data.cloned())),
            Self::Choices(choices) => Ok((choose(choices, &text)?, None)),
            Self::Approval => match as_typed(&text).as_str() {
                "y" | "true" => Ok(("yes".to_owned(), None)),
                "n" | "false" => Ok(("no".to_owned(), None)),
                _ => Ok((choose(&self.choices(), &text)?, None)),
            },
            Self::Schema(schema) => {
                let value = validate(schema, data, &text)?;
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                Ok((text, Some(value)))
            }
        }
    }
}

/// Evens out letter case, spaces, and the quotes or full stop that people add.
fn as_typed(text: &str) -> String {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    words.trim_matches(['"', '\'', '“', '”']).trim_end_matches(['.', '!', ')']).to_owned()
}

/// A choice's own text comes before its number, so that "2" among "2" and "4" is "2".
fn choose(choices: &[String], text: &str) -> Result<String, String> {
    let typed = as_typed(text);
    let squeezed = |text: &str| as_typed(text).replace(' ', "");
    let mut alike = choices.iter().filter(|choice| squeezed(choice) == squeezed(&typed));
    let only_alike = alike.next().filter(|_| !typed.is_empty() && alike.next().is_none());
    let numbered = || choices.get(typed.parse::<usize>().ok()?.checked_sub(1)?);
    let exact = choices.iter().find(|choice| choice.trim() == text.trim());
    exact.or(only_alike).or_else(numbered).cloned().ok_or_else(|| {
        let listed: Vec<String> =
            (1..).zip(choices).map(|(number, choice)| format!("{number}. {choice}")).collect();
        format!("\"{}\" is not one of its choices ({})", headline(text, 80), listed.join(", "))
    })
}

/// Typed text counts as the JSON that it spells or, failing that, as a string.
fn validate(schema: &Value, data: Option<&Value>, text: &str) -> Result<Value, String> {
    let validator = jsonschema::validator_for(schema).map_err(|error| error.to_string())?;
    // The parser reads the string under this key as more JSON, with its depth counted afresh.
    let is_reserved = |piece: &str| {
        let key = serde_json::from_str::<String>(&format!("\"{piece}\""));
        key.is_ok_and(|key| key == "$serde_json::private::RawValue")
    };
    if text.split('"').any(is_reserved) {
        return Err("it has a key that is reserved".to_owned());
    }
    let parsed = serde_json::from_str::<Value>(text);
    let string = Value::String(text.trim().to_owned());
    let value = match (data, parsed) {
        (Some(data), _) => data.clone(),
        (None, Ok(value)) if depth(&value) > 64 => {
            return Err("it is nested more than 64 deep".to_owned());
        }
        (None, Ok(value)) if validator.is_valid(&value) || !validator.is_valid(&string) => value,
        (None, Err(error))
            if text.trim_start().starts_with(['{', '[']) && !validator.is_valid(&string) =>
        {
            return Err(format!("it is not valid JSON ({error})"));
        }
        (None, _) => string,
    };
    let faults: Vec<String> = validator
        .iter_errors(&value)
        .take(5)
        .map(|error| match error.instance_path().to_string() {
            path if path.is_empty() => clip(&error.to_string(), 200),
            path => format!("at {path}, {}", clip(&error.to_string(), 200)),
        })
        .collect();
    if faults.is_empty() { Ok(value) } else { Err(faults.join("; ")) }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
