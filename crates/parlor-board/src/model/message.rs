use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What a caller sends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// The sender's own id for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub metadata: Map<String, Value>,
}

impl Message {
    pub fn new(parts: Vec<Part>) -> Self {
        Self { parts, ..Self::default() }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(vec![Part::text(text)])
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub content: Content,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    /// A file name as the sender gave it: text, never a path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub metadata: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Text(String),
    Data(Value),
    Bytes(#[serde(with = "base64_text")] Vec<u8>),
    Url(String),
    /// Bytes that are stored apart, under their SHA-256.
    Blob {
        id: String,
        size: u64,
    },
}

impl Part {
    pub fn new(content: Content) -> Self {
        Self { content, media_type: None, name: None, metadata: Map::new() }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Content::Text(text.into()))
    }

    /// The one that it was given, or else the one that its content implies.
    pub fn implied_media_type(&self) -> &str {
        self.media_type.as_deref().unwrap_or(match self.content {
            Content::Text(_) => "text/plain",
            Content::Data(_) => "application/json",
            _ => "application/octet-stream",
        })
    }

    pub fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }
}

/// The text parts, one to a line.
pub fn text_of(parts: &[Part]) -> String {
    parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n")
}

/// Adds a chunk to an artifact's parts. Streamed text joins up into one part.
pub fn append_parts(parts: &mut Vec<Part>, chunk: impl IntoIterator<Item = Part>) {
    for part in chunk {
        match (parts.last_mut(), &part.content) {
            (
                Some(Part { content: Content::Text(text), media_type, name, .. }),
                Content::Text(more),
            ) if *media_type == part.media_type
                && *name == part.name
                && part.metadata.is_empty() =>
            {
                text.push_str(more);
            }
            _ => parts.push(part),
        }
    }
}

/// How many bytes `value` takes when stored.
pub fn stored_size(value: &impl Serialize) -> u64 {
    serde_json::to_vec(value).map_or(0, |bytes| bytes.len() as u64)
}

mod base64_text {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
