//! What a client sends.

use parlor_hub::board::words::clip;
use parlor_hub::board::{Content, Part, limits};
use parlor_net::base64;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::VERSION;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    pub thread_id: String,
    pub run_id: String,
    pub parent_run_id: Option<String>,
    protocol_version: Option<String>,
    /// As they came, since a snapshot has to give them back.
    pub messages: Vec<Value>,
    pub resume: Option<Vec<Resume>>,
    #[serde(default)]
    context: Value,
    #[serde(default)]
    state: Value,
    #[serde(default)]
    forwarded_props: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resume {
    pub interrupt_id: String,
    pub status: Resolution,
    #[serde(default)]
    pub payload: Value,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Resolution {
    Resolved,
    Cancelled,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum Piece {
    Text {
        text: String,
    },
    #[serde(alias = "image", alias = "audio", alias = "video")]
    Document {
        source: Source,
        #[serde(default)]
        metadata: Value,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    #[serde(rename = "type")]
    kind: String,
    value: String,
    mime_type: Option<String>,
}

impl Input {
    pub fn check(&self) -> Result<(), String> {
        for (name, id) in [("`threadId`", &self.thread_id), ("`runId`", &self.run_id)] {
            limits::check_name(name, id).map_err(|refusal| refusal.message)?;
        }
        let is_known = |version: &&String| matches!(version.split('.').next(), Some("0" | "1"));
        if let Some(version) = self.protocol_version.as_ref().filter(|it| !is_known(it)) {
            return Err(format!("This door speaks AG-UI {VERSION}, not {}.", clip(version, 20)));
        }
        if self.resume.as_ref().is_some_and(|all| all.len() > limits::OPEN_QUESTIONS) {
            return Err(format!("`resume` may have {} entries.", limits::OPEN_QUESTIONS));
        }
        let is_whole = |message: &Value| message["id"].is_string() && message["role"].is_string();
        match self.messages.iter().position(|message| !is_whole(message)) {
            Some(at) => Err(format!("`messages[{at}]` needs an `id` and a `role`.")),
            None => Ok(()),
        }
    }

    /// The user's messages since anyone else spoke, newest first.
    pub fn trailing(&self) -> impl Iterator<Item = &Value> {
        let is_aside = |role| matches!(role, Some("system" | "developer" | "activity"));
        let spoken = self.messages.iter().rev().filter(move |it| !is_aside(it["role"].as_str()));
        spoken.take_while(|message| message["role"] == "user")
    }

    /// What the front end says beside the message, for the agent to read as data.
    pub fn metadata(&self) -> Map<String, Value> {
        let all = [
            ("context", &self.context),
            ("state", &self.state),
            ("forwardedProps", &self.forwarded_props),
        ];
        let is_empty = |value: &Value| [Value::Null, json!([]), json!({})].contains(value);
        let given = all.into_iter().filter(|(_, value)| !is_empty(value));
        given.map(|(name, value)| (name.to_owned(), value.clone())).collect()
    }
}

pub fn parts(message: &Value) -> Result<Vec<Part>, String> {
    let parts = match &message["content"] {
        Value::String(text) => Ok(vec![Part::text(text)]),
        Value::Array(pieces) => pieces.iter().map(part).collect(),
        _ => Err("its `content` is neither text nor a list of parts".to_owned()),
    };
    let id = message["id"].as_str().unwrap_or_default();
    parts.map_err(|why| {
        format!("The message `{}` cannot be read: {}.", clip(id, 60), clip(&why, 300))
    })
}

fn part(piece: &Value) -> Result<Part, String> {
    let (source, metadata) = match Piece::deserialize(piece).map_err(|error| error.to_string())? {
        Piece::Text { text } => return Ok(Part::text(text)),
        Piece::Document { source, metadata } => (source, metadata),
    };
    let content = match source.kind.as_str() {
        "url" => Content::Url(source.value),
        "data" => Content::Bytes(base64::decode(&source.value).ok_or("a file is not base64")?),
        other => return Err(format!("a file's source must be `data` or `url`, not `{other}`")),
    };
    let name = metadata["filename"].as_str().or(metadata["name"].as_str()).map(str::to_owned);
    Ok(Part { media_type: source.mime_type, name, ..Part::new(content) })
}
