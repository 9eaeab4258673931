//! A message as it arrives.

use std::fmt;

use parlor_hub::board::limits::PARTS;
use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::Value;

use super::Payload;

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
