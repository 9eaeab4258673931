//! Messages, tasks and events. They are read only from what `protojson::read` has evened out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parlor_hub::board::{self, Content, Stage};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    Task(Task),
    Message(Message),
    StatusUpdate(StatusUpdate),
    ArtifactUpdate(ArtifactUpdate),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Task {
    pub id: String,
    pub context_id: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Message>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StatusUpdate {
    pub task_id: String,
    pub context_id: String,
    pub status: Status,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ArtifactUpdate {
    pub task_id: String,
    pub context_id: String,
    pub artifact: Artifact,
    pub append: bool,
    pub last_chunk: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<Message>,
    pub timestamp: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum State {
    #[default]
    #[serde(rename = "TASK_STATE_UNSPECIFIED")]
    Unknown,
    #[serde(rename = "TASK_STATE_SUBMITTED")]
    Submitted,
    #[serde(rename = "TASK_STATE_WORKING")]
    Working,
    #[serde(rename = "TASK_STATE_INPUT_REQUIRED")]
    InputRequired,
    #[serde(rename = "TASK_STATE_AUTH_REQUIRED")]
    AuthRequired,
    #[serde(rename = "TASK_STATE_COMPLETED")]
    Completed,
    #[serde(rename = "TASK_STATE_FAILED")]
    Failed,
    #[serde(rename = "TASK_STATE_CANCELED")]
    Canceled,
    #[serde(rename = "TASK_STATE_REJECTED")]
    Rejected,
}

const STAGES: [(State, Stage); 8] = [
    (State::Submitted, Stage::Submitted),
    (State::Working, Stage::Working),
    (State::InputRequired, Stage::Asking),
    (State::AuthRequired, Stage::AskingAuth),
    (State::Completed, Stage::Ended(board::State::Completed)),
    (State::Failed, Stage::Ended(board::State::Failed)),
    (State::Canceled, Stage::Ended(board::State::Canceled)),
    (State::Rejected, Stage::Ended(board::State::Rejected)),
];

impl State {
    pub fn of(stage: Stage) -> Self {
        STAGES.into_iter().find(|pair| pair.1 == stage).map_or(Self::Unknown, |pair| pair.0)
    }

    pub fn stage(self) -> Option<Stage> {
        STAGES.into_iter().find(|pair| pair.0 == self).map(|pair| pair.1)
    }

    pub fn asks(self) -> bool {
        matches!(self, Self::InputRequired | Self::AuthRequired)
    }

    pub fn end(self) -> Option<board::State> {
        if let Some(Stage::Ended(state)) = self.stage() { Some(state) } else { None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Artifact {
    pub artifact_id: String,
    pub name: String,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message {
    pub message_id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub task_id: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub context_id: String,
    pub role: Role,
    pub parts: Vec<Part>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub metadata: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reference_task_ids: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Role {
    #[default]
    #[serde(rename = "ROLE_USER")]
    User,
    #[serde(rename = "ROLE_AGENT")]
    Agent,
}

impl Status {
    /// The text of its message.
    pub fn words(&self) -> String {
        self.message.as_ref().map(Message::words).unwrap_or_default()
    }
}

impl Message {
    pub fn words(&self) -> String {
        self.parts.iter().filter_map(|part| part.0.as_text()).collect::<Vec<_>>().join("\n")
    }

    /// Those that a question offers, if it lists them as Parlor does.
    pub fn choices(&self) -> Option<Vec<String>> {
        self.parts.iter().find_map(|part| match &part.0.content {
            Content::Data(data) => parlor_net::choices::read(&data["choices"]),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "PartFields")]
pub struct Part(pub board::Part);

/// A2A has no message or artifact without a part.
pub fn parts(parts: Vec<board::Part>) -> Vec<Part> {
    let filler = parts.is_empty().then(|| board::Part::text(""));
    parts.into_iter().chain(filler).map(Part).collect()
}

pub fn board_parts(parts: Vec<Part>) -> Vec<board::Part> {
    parts.into_iter().map(|part| part.0).collect()
}

impl Serialize for Part {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let board::Part { content, media_type, name, metadata } = &self.0;
        let mut fields = serializer.serialize_map(None)?;
        match content {
            Content::Text(text) => fields.serialize_entry("text", text),
            Content::Data(data) => fields.serialize_entry("data", data),
            Content::Bytes(bytes) => fields.serialize_entry("raw", &STANDARD.encode(bytes)),
            Content::Url(url) => fields.serialize_entry("url", url),
            // Whoever sends parts reads their blobs in first.
            Content::Blob { .. } => fields.serialize_entry("text", "[A file is left out.]"),
        }?;
        name.iter().try_for_each(|name| fields.serialize_entry("filename", name))?;
        media_type.iter().try_for_each(|kind| fields.serialize_entry("mediaType", kind))?;
        if !metadata.is_empty() {
            fields.serialize_entry("metadata", metadata)?;
        }
        fields.end()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PartFields {
    text: Option<String>,
    raw: Option<String>,
    url: Option<String>,
    #[serde(deserialize_with = "even_null")]
    data: Option<Value>,
    filename: Option<String>,
    media_type: Option<String>,
    metadata: Map<String, Value>,
}

impl TryFrom<PartFields> for Part {
    type Error = &'static str;

    fn try_from(part: PartFields) -> Result<Self, Self::Error> {
        let content = match (part.text, part.raw, part.url, part.data) {
            (None, None, None, Some(data)) => Content::Data(data),
            (Some(text), None, None, None | Some(Value::Null)) => Content::Text(text),
            (None, None, Some(url), None | Some(Value::Null)) => Content::Url(url),
            (None, Some(raw), None, None | Some(Value::Null)) => {
                let bytes = parlor_net::base64::decode(&raw);
                Content::Bytes(bytes.ok_or("a file's bytes must be base64")?)
            }
            _ => return Err("a part must hold exactly one of text, bytes, a URL and data"),
        };
        let (media_type, name, metadata) = (part.media_type, part.filename, part.metadata);
        Ok(Self(board::Part { content, media_type, name, metadata }))
    }
}

/// `data` may be any JSON value, so there alone `null` is not absence.
fn even_null<'de, D: Deserializer<'de>>(data: D) -> Result<Option<Value>, D::Error> {
    Ok(Some(Value::deserialize(data)?))
}

/// The error names the field.
pub fn typed<T: serde::de::DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value)
        .map_err(|error| format!("`{}` is not valid: {}", error.path(), error.inner()))
}
