//! NLIP's message, as it arrives and as it leaves.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use parlor_hub::board::limits::PARTS;
use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::cbor;

/// The label of the part in which Parlor tells programs how a task stands.
pub const FACTS: &str = "parlor";

/// A message or a part, not yet checked, so that the tokens of a bad one can still be echoed.
/// Field names are read in any letter case, and a field that is absent is null.
#[derive(Default)]
pub struct Received {
    pub messagetype: Value,
    pub control: Value,
    pub format: Value,
    pub subformat: Value,
    pub content: Option<Payload>,
    pub label: Value,
    pub submessages: Vec<Received>,
    /// A field that was given twice.
    pub repeated: Option<String>,
}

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

impl<'de> Deserialize<'de> for Received {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Fields("the message").deserialize(deserializer)
    }
}

/// With the words for what is being read.
#[derive(Clone, Copy)]
struct Fields(&'static str);

impl<'de> DeserializeSeed<'de> for Fields {
    type Value = Received;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Received, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Received;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to be an object with `format`, `subformat` and `content`", self.0)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Received, A::Error> {
        let (mut received, mut seen) = (Received::default(), Vec::new());
        while let Some(mut name) = map.next_key::<String>()? {
            name.make_ascii_lowercase();
            let mut json = || map.next_value().map(Payload::into_json);
            match name.as_str() {
                "messagetype" => received.messagetype = json()?,
                "control" => received.control = json()?,
                "format" => received.format = json()?,
                "subformat" => received.subformat = json()?,
                "label" => received.label = json()?,
                "content" => received.content = Some(map.next_value()?),
                "submessages" => {
                    received.submessages = map.next_value::<Submessages>()?.0;
                }
                _ => {
                    map.next_value::<IgnoredAny>()?;
                    continue;
                }
            }
            if seen.contains(&name) {
                received.repeated = Some(name);
            } else {
                seen.push(name);
            }
        }
        Ok(received)
    }
}

/// Counted as they are read, since a part takes far more room in memory than `{}` does in a body.
struct Submessages(Vec<Received>);

impl<'de> Deserialize<'de> for Submessages {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Submessages {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`submessages` to be an array")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_none<E: de::Error>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut parts: A) -> Result<Self, A::Error> {
        while let Some(part) = parts.next_element_seed(Fields("each of `submessages`"))? {
            if !part.submessages.is_empty() {
                return Err(de::Error::custom("a part cannot have `submessages` of its own"));
            }
            if self.0.len() == PARTS {
                return Err(de::Error::custom(format!("the limit is {PARTS} `submessages`")));
            }
            self.0.push(part);
        }
        Ok(self)
    }
}
