//! NLIP's message, as it arrives and as it leaves.

use std::fmt;

use parlor_hub::board::limits::PARTS;
use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

/// A message or a part, not yet checked, so that the tokens of a bad one can still be echoed.
/// Field names are read in any letter case, and a field that is absent is null.
#[derive(Default)]
pub struct Received {
    pub messagetype: Value,
    pub control: Value,
    pub format: Value,
    pub subformat: Value,
    pub content: Option<Value>,
    pub label: Value,
    pub submessages: Vec<Received>,
    /// A field that was given twice.
    pub repeated: Option<String>,
}

#[derive(serde::Serialize)]
pub struct Message {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messagetype: Option<&'static str>,
    /// The standard's other way of marking a control message.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub control: bool,
    #[serde(flatten)]
    pub first: Part,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub submessages: Vec<Part>,
}

#[derive(serde::Serialize)]
pub struct Part {
    pub format: String,
    pub subformat: String,
    pub content: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

impl Part {
    pub fn new(format: &str, subformat: &str, content: impl Into<Value>) -> Self {
        let (format, subformat) = (format.to_owned(), subformat.to_owned());
        Self { format, subformat, content: content.into(), label: None }
    }
}

impl<'de> Deserialize<'de> for Received {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields)
    }
}

struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Received;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with `format`, `subformat` and `content`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Received, A::Error> {
        let (mut received, mut seen) = (Received::default(), Vec::new());
        while let Some(mut name) = map.next_key::<String>()? {
            name.make_ascii_lowercase();
            match name.as_str() {
                "messagetype" => received.messagetype = map.next_value()?,
                "control" => received.control = map.next_value()?,
                "format" => received.format = map.next_value()?,
                "subformat" => received.subformat = map.next_value()?,
                "content" => received.content = Some(map.next_value()?),
                "label" => received.label = map.next_value()?,
                "submessages" => received.submessages = map.next_value::<Submessages>()?.0,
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

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut parts: A) -> Result<Self, A::Error> {
        while let Some(part) = parts.next_element::<Received>()? {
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
