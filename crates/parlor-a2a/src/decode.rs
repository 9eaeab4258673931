//! Reading A2A 1.0's requests.
//!
//! They are ProtoJSON: a field goes by either of its names, `null` and `""` mean that it is
//! absent, an enum may be a number, and an integer may be a string.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use parlor_hub::Talk;
use parlor_hub::board::words::clip;
use parlor_hub::board::{self, Content};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::error::{Code, Error};
use crate::operations::{Lookup, Sending};

pub fn send(params: &str) -> Result<Sending, Error> {
    let SendRequest { message, configuration } = parse(params)?;
    let configuration = configuration.unwrap_or_default();
    if configuration.task_push_notification_config.is_some() {
        return Err(Error::no_push());
    }
    let (talk, message) = message.ok_or_else(|| missing("message"))?.read()?;
    let history = configuration.history_length.map(|length| length.0);
    Ok(Sending { talk, message, history, waits: configuration.return_immediately != Some(true) })
}

pub fn lookup(params: &str) -> Result<Lookup, Error> {
    let TaskRequest { id, history_length } = parse(params)?;
    let task = given(id).ok_or_else(|| missing("id"))?;
    Ok(Lookup { task, history: history_length.map(|length| length.0) })
}

fn parse<T: DeserializeOwned>(params: &str) -> Result<T, Error> {
    // Keeping track of the path costs time, so only a request that is known to be bad pays for it.
    serde_json::from_str(params).or_else(|_| {
        let mut json = serde_json::Deserializer::from_str(params);
        serde_path_to_error::deserialize(&mut json).map_err(|error| {
            let (field, why) = (error.path().to_string(), error.inner().to_string());
            // The position counts from the start of `params`, so it would mislead.
            let why = why.rsplit_once(" at line ").map_or(why.as_str(), |(why, _)| why);
            invalid(format!("`{}` is not valid: {}.", clip(&field, 100), clip(why, 300)))
        })
    })
}

#[derive(Deserialize)]
struct SendRequest {
    message: Option<Message>,
    configuration: Option<Configuration>,
}

#[derive(Default, Deserialize)]
#[serde(expecting = "an object")]
struct Configuration {
    #[serde(alias = "historyLength")]
    history_length: Option<Length>,
    #[serde(alias = "returnImmediately")]
    return_immediately: Option<bool>,
    #[serde(alias = "taskPushNotificationConfig")]
    task_push_notification_config: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct TaskRequest {
    id: Option<String>,
    #[serde(alias = "historyLength")]
    history_length: Option<Length>,
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Length(usize);

impl TryFrom<Value> for Length {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
        let whole = number.filter(|number| *number >= 0.0 && number.fract() == 0.0);
        whole.map(|number| Self(number as usize)).ok_or("it must be a whole number, 0 or more")
    }
}

#[derive(Deserialize)]
#[serde(expecting = "a message object")]
struct Message {
    #[serde(alias = "messageId")]
    message_id: Option<String>,
    #[serde(alias = "contextId")]
    context_id: Option<String>,
    #[serde(alias = "taskId")]
    task_id: Option<String>,
    #[serde(default)]
    role: Value,
    parts: Option<Vec<Part>>,
    metadata: Option<Map<String, Value>>,
}

impl Message {
    fn read(self) -> Result<(Talk, board::Message), Error> {
        let id = given(self.message_id).ok_or_else(|| missing("message.messageId"))?;
        // An agent that calls another often gives its own role.
        let is_named = matches!(self.role.as_str(), Some("ROLE_USER" | "ROLE_AGENT"));
        if !is_named && !matches!(self.role.as_u64(), Some(1 | 2)) {
            return Err(invalid("`message.role` must be `ROLE_USER`."));
        }
        let parts: Vec<_> = self.parts.into_iter().flatten().map(|part| part.0).collect();
        if parts.is_empty() {
            return Err(invalid("`message.parts` must hold at least one part."));
        }
        let metadata = self.metadata.unwrap_or_default();
        let question = match metadata.get("parlor").and_then(|ours| ours.get("question")) {
            None | Some(Value::Null) => None,
            Some(Value::String(id)) => Some(id.clone()),
            Some(_) => return Err(invalid("`message.metadata.parlor.question` must be a string.")),
        };
        let thread = given(self.context_id);
        let talk = match given(self.task_id) {
            Some(task) => Talk::Answer { task, question, thread },
            None if question.is_none() => Talk::Start { thread },
            None => return Err(invalid("A message that names a question needs `taskId` too.")),
        };
        Ok((talk, board::Message { id: Some(id), parts, metadata }))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "PartFields")]
struct Part(board::Part);

#[derive(Deserialize)]
#[serde(expecting = "a part object")]
struct PartFields {
    text: Option<String>,
    raw: Option<String>,
    url: Option<String>,
    #[serde(default, deserialize_with = "even_null")]
    data: Option<Value>,
    filename: Option<String>,
    #[serde(alias = "mediaType")]
    media_type: Option<String>,
    metadata: Option<Map<String, Value>>,
}

impl TryFrom<PartFields> for Part {
    type Error = &'static str;

    fn try_from(part: PartFields) -> Result<Self, Self::Error> {
        let content = match (part.text, part.raw, part.url, part.data) {
            (None, None, None, Some(data)) => Content::Data(data),
            (Some(text), None, None, None | Some(Value::Null)) => Content::Text(text),
            (None, None, Some(url), None | Some(Value::Null)) => Content::Url(url),
            (None, Some(raw), None, None | Some(Value::Null)) => {
                let bytes = STANDARD_PAD_INDIFFERENT.decode(&raw);
                let bytes = bytes.or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(&raw));
                Content::Bytes(bytes.map_err(|_| "`raw` must be base64")?)
            }
            _ => return Err("a part must have exactly one of `text`, `raw`, `url` and `data`"),
        };
        Ok(Self(board::Part {
            content,
            media_type: given(part.media_type),
            name: given(part.filename),
            metadata: part.metadata.unwrap_or_default(),
        }))
    }
}

/// `data` may be any JSON value, so there alone `null` is not absence.
fn even_null<'de, D: Deserializer<'de>>(data: D) -> Result<Option<Value>, D::Error> {
    Ok(Some(Value::deserialize(data)?))
}

fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn missing(field: &str) -> Error {
    invalid(format!("`{field}` is required."))
}

fn invalid(message: impl Into<String>) -> Error {
    Code::InvalidParams.because(message)
}
