//! NLIP's message, and its parts.

mod received;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{self, Deserialize, Deserializer};
use serde::{Serialize, Serializer};
use serde_json::Value;

pub use self::received::Received;
use crate::cbor;

/// The label of the part in which Parlor tells programs how a task stands.
pub const FACTS: &str = "parlor";

pub struct Message {
    pub messagetype: Option<&'static str>,
    /// The standard's other way of marking a control message.
    pub control: bool,
    pub first: Part,
    pub submessages: Vec<Part>,
}

#[derive(Clone, PartialEq, Serialize, serde::Deserialize)]
pub struct Part {
    pub format: String,
    pub subformat: String,
    pub content: Payload,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// A part's `content`.
#[derive(Clone, PartialEq)]
pub enum Payload {
    Json(Value),
    /// A byte string in CBOR, and base64 in JSON.
    Bytes(Vec<u8>),
}

impl Message {
    pub fn new(first: Part, submessages: Vec<Part>) -> Self {
        Self { messagetype: None, control: false, first, submessages }
    }

    pub fn control(words: &str) -> Self {
        Self { messagetype: Some("control"), ..Self::new(Part::text(words), Vec::new()) }
    }
}

impl Part {
    pub fn new(format: &str, subformat: &str, content: impl Into<Value>) -> Self {
        let (format, subformat) = (format.to_owned(), subformat.to_owned());
        Self { format, subformat, content: Payload::Json(content.into()), label: None }
    }

    /// The reference library reads text under no other subformat.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new("text", "english", text.into())
    }

    pub fn labelled(self, label: &str) -> Self {
        Self { label: Some(label.to_owned()), ..self }
    }
}

impl Payload {
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Json(value) => value.as_str(),
            Self::Bytes(_) => None,
        }
    }

    pub fn into_json(self) -> Value {
        match self {
            Self::Json(value) => value,
            Self::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
        }
    }
}

/// Flattening the first part would give CBOR a map of no stated length, which small decoders lack.
impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Flat<'a> {
            #[serde(skip_serializing_if = "Option::is_none")]
            messagetype: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            control: Option<bool>,
            format: &'a str,
            subformat: &'a str,
            content: &'a Payload,
            #[serde(skip_serializing_if = "Option::is_none")]
            label: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            submessages: Option<&'a [Part]>,
        }
        let flat = Flat {
            messagetype: self.messagetype,
            control: self.control.then_some(true),
            format: &self.first.format,
            subformat: &self.first.subformat,
            content: &self.first.content,
            label: self.first.label.as_deref(),
            submessages: Some(&self.submessages[..]).filter(|parts| !parts.is_empty()),
        };
        flat.serialize(serializer)
    }
}

impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Json(value) => value.serialize(serializer),
            Self::Bytes(bytes) if serializer.is_human_readable() => {
                serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
            }
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
        }
    }
}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return Value::deserialize(deserializer).map(Self::Json);
        }
        cbor::payload(ciborium::Value::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
