//! An AMQP message with an NLIP message in it.

use ciborium::Value as Cbor;
use fe2o3_amqp_types::messaging::{ApplicationProperties, Data, Properties};
use fe2o3_amqp_types::primitives::{OrderedMap, SimpleValue};
use parlor_hub::board::words::clip;
use serde_amqp::Value;

use super::transport::encode;
use super::{Fault, shape};
use crate::cbor;
use crate::encoding::Encoding;
use crate::wire::{Message, Received};

/// Whatever comes before a fault is kept, since it says where the complaint must go.
pub struct Letter {
    pub properties: Properties,
    /// The application properties that are strings, with their names in lower case.
    pub extras: Vec<(String, String)>,
    pub body: Result<Body, String>,
}

pub enum Body {
    Bytes(Vec<u8>),
    /// The draft has no such form, but it is what most libraries make of a dictionary.
    Typed(Value),
}

impl Letter {
    pub fn read(mut bytes: &[u8]) -> Self {
        let body = Err("The message has no body; put the NLIP message in a `data` section.".into());
        let mut letter = Self { properties: Properties::default(), extras: Vec::new(), body };
        while !bytes.is_empty() {
            if let Err(why) = letter.add_section(&mut bytes) {
                letter.body = Err(clip(&format!("The AMQP message cannot be read: {why}."), 400));
                break;
            }
        }
        letter
    }

    fn add_section(&mut self, bytes: &mut &[u8]) -> Result<(), String> {
        let whole = *bytes;
        *bytes = bytes.strip_prefix(&[0]).ok_or("a section has no descriptor")?;
        let name = match decode(shape::split(bytes)?)? {
            Value::Ulong(0x73) => "properties".to_owned(),
            Value::Ulong(0x74) => "application-properties".to_owned(),
            Value::Ulong(0x75) => "data".to_owned(),
            Value::Ulong(0x77) => "amqp-value".to_owned(),
            Value::Symbol(name) => name.as_str().split(':').nth(1).unwrap_or_default().to_owned(),
            _ => "a section".to_owned(),
        };
        let within = |why| format!("in `{}`, {why}", clip(&name, 40));
        let value = shape::split(bytes).map_err(within)?;
        match name.as_str() {
            "properties" => {
                self.properties = decode(&whole[..whole.len() - bytes.len()]).map_err(within)?;
            }
            "application-properties" => {
                let Value::Map(pairs) = decode(value).map_err(within)? else { return Ok(()) };
                let pair = |(name, value)| Some((text(name)?.to_ascii_lowercase(), text(value)?));
                self.extras = pairs.into_iter().filter_map(pair).collect();
            }
            "data" | "amqp-value" => match (decode(value).map_err(within)?, &mut self.body) {
                (Value::Binary(more), Ok(Body::Bytes(bytes))) => bytes.extend_from_slice(&more),
                (Value::Binary(bytes), body) => *body = Ok(Body::Bytes(bytes.into_vec())),
                (Value::String(text), body) => *body = Ok(Body::Bytes(text.into_bytes())),
                (Value::Null, _) => {}
                (value, body) => *body = Ok(Body::Typed(value)),
            },
            _ => {}
        }
        Ok(())
    }

    /// The one in which to answer it.
    pub fn encoding(&self) -> Encoding {
        match (named(&self.properties).and_then(Encoding::named), &self.body) {
            (Some(encoding), _) => encoding,
            (None, Ok(Body::Bytes(bytes))) => Encoding::guess(bytes),
            (None, _) => Encoding::Json,
        }
    }

    pub fn write(
        properties: Properties,
        extra: Option<(&str, &str)>,
        encoding: Encoding,
        message: &Message,
    ) -> Result<Vec<u8>, Fault> {
        let content_type = Some(encoding.media_type().into());
        let mut bytes = encode(&Properties { content_type, ..properties })?;
        if let Some((name, value)) = extra {
            let mut pairs = OrderedMap::new();
            pairs.insert(name.to_owned(), SimpleValue::String(value.to_owned()));
            bytes.extend(encode(&ApplicationProperties(pairs))?);
        }
        bytes.extend(encode(&Data(encoding.write(message).into()))?);
        Ok(bytes)
    }
}

impl Body {
    pub fn read(self, properties: &Properties) -> Result<Received, String> {
        let bytes = match self {
            Self::Bytes(bytes) => bytes,
            Self::Typed(value) => {
                let read = Encoding::Cbor.read(&cbor::write(&as_cbor(value)?));
                return read.map_err(|words| words.replacen("The CBOR", "The `amqp-value`", 1));
            }
        };
        let Some(name) = named(properties) else { return Encoding::guess(&bytes).read(&bytes) };
        let encoding = Encoding::named(name).ok_or_else(|| {
            let name = clip(name, 60);
            format!("`content-type` cannot be `{name}`; use application/json or application/cbor.")
        })?;
        encoding.read(&bytes)
    }
}

fn named(properties: &Properties) -> Option<&str> {
    properties.content_type.as_ref().map(|name| name.as_str()).filter(|name| !name.is_empty())
}

fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    serde_amqp::from_slice(bytes).map_err(|error| error.to_string())
}

fn text(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Symbol(text) => Some(text.into_inner()),
        _ => None,
    }
}

fn as_cbor(value: Value) -> Result<Cbor, String> {
    let list = |items: Vec<Value>| items.into_iter().map(as_cbor).collect::<Result<_, _>>();
    Ok(match value {
        Value::Null => Cbor::Null,
        Value::Bool(flag) => flag.into(),
        Value::Ubyte(number) => number.into(),
        Value::Ushort(number) => number.into(),
        Value::Uint(number) => number.into(),
        Value::Ulong(number) => number.into(),
        Value::Byte(number) => number.into(),
        Value::Short(number) => number.into(),
        Value::Int(number) => number.into(),
        Value::Long(number) => number.into(),
        Value::Float(number) => number.0.into(),
        Value::Double(number) => number.0.into(),
        Value::Timestamp(time) => time.milliseconds().into(),
        Value::Char(letter) => letter.into(),
        Value::String(text) => text.into(),
        Value::Symbol(text) => text.into_inner().into(),
        Value::Binary(bytes) => bytes.into_vec().into(),
        Value::List(items) => Cbor::Array(list(items)?),
        Value::Array(items) => Cbor::Array(list(items.0)?),
        Value::Map(pairs) => {
            let pair = |(key, value)| Ok((as_cbor(key)?, as_cbor(value)?));
            Cbor::Map(pairs.into_iter().map(pair).collect::<Result<_, String>>()?)
        }
        _ => {
            return Err(
                "The `amqp-value` cannot hold a decimal, a UUID or a described type.".into()
            );
        }
    })
}
