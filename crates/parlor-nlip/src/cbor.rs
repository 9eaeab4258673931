//! CBOR from outside, held to the limits that JSON has.

use base64::prelude::{BASE64_STANDARD, Engine};
use ciborium::Value as Cbor;
use ciborium::de::Error;
use parlor_net::json::{MAX_DEPTH, RESERVED_KEY};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::encoding::MOST_VALUES;
use crate::wire::Payload;

const BREAK: u8 = 0xff;
/// The tag that says no more than "this is CBOR".
const MAGIC: &[u8] = b"\xd9\xd9\xf7";

pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    check(bytes)?;
    let bytes = bytes.strip_prefix(MAGIC).unwrap_or(bytes);
    ciborium::from_reader(bytes).map_err(|error| match error {
        Error::Semantic(_, why) => format!("The CBOR has the wrong shape: {why}."),
        Error::Syntax(at) => broken(&format!("byte {at} cannot be read")),
        Error::Io(_) | Error::RecursionLimitExceeded => broken("it cannot be read"),
    })
}

pub fn write(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Only the writer could fail, and this one cannot.
    let _ = ciborium::into_writer(value, &mut bytes);
    bytes
}

/// Whether the bytes are exactly one item, within the limits. It allocates nothing.
pub fn check(bytes: &[u8]) -> Result<(), String> {
    let mut walk = Walk { rest: bytes.strip_prefix(MAGIC).unwrap_or(bytes), values: 0 };
    walk.item(0)?;
    if walk.rest.is_empty() { Ok(()) } else { Err(broken("more bytes follow the message")) }
}

fn broken(why: &str) -> String {
    format!("The CBOR is broken: {why}.")
}

struct Walk<'a> {
    rest: &'a [u8],
    values: usize,
}

impl<'a> Walk<'a> {
    fn take(&mut self, count: u64) -> Result<&'a [u8], String> {
        let taken = usize::try_from(count).ok().and_then(|count| self.rest.split_off(..count));
        taken.ok_or_else(|| broken("it ends too soon"))
    }

    fn item(&mut self, depth: usize) -> Result<(), String> {
        self.values += 1;
        if self.values > MOST_VALUES {
            return Err(format!("The CBOR has more than the limit of {MOST_VALUES} values."));
        }
        let head = self.take(1)?[0];
        let major = head >> 5;
        let argument = match head & 31 {
            small @ 0..24 => Some(u64::from(small)),
            size @ 24..28 => {
                let bytes = self.take(1 << (size - 24))?;
                Some(bytes.iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
            }
            31 if (2..=5).contains(&major) => None,
            _ => return Err(broken(&format!("no value begins with the byte {head:#04x}"))),
        };
        let mut items = match (major, argument) {
            (0 | 1 | 7, _) => return Ok(()),
            (2 | 3, Some(length)) => return self.take(length).map(drop),
            (5, Some(pairs)) => Some(pairs.saturating_mul(2)),
            (6, _) => Some(1),
            (_, items) => items,
        };
        if depth == MAX_DEPTH {
            return Err(format!("The CBOR is nested deeper than the limit of {MAX_DEPTH}."));
        }
        while items != Some(0) {
            if items.is_none() && self.rest.first() == Some(&BREAK) {
                return self.take(1).map(drop);
            }
            self.item(depth + 1)?;
            items = items.map(|items| items - 1);
        }
        Ok(())
    }
}

pub fn payload(value: Cbor) -> Result<Payload, String> {
    match value {
        Cbor::Bytes(bytes) => Ok(Payload::Bytes(bytes)),
        Cbor::Tag(_, tagged) => payload(*tagged),
        other => json(other).map(Payload::Json),
    }
}

/// Agents get JSON, so tags are dropped, and bytes and keys become strings.
fn json(value: Cbor) -> Result<Value, String> {
    Ok(match value {
        Cbor::Bool(flag) => flag.into(),
        Cbor::Integer(number) => {
            let number = i128::from(number);
            serde_json::Number::from_i128(number).map_or((number as f64).into(), Value::Number)
        }
        Cbor::Float(number) => number.into(),
        Cbor::Text(text) => text.into(),
        Cbor::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
        Cbor::Tag(_, tagged) => json(*tagged)?,
        Cbor::Array(items) => items.into_iter().map(json).collect::<Result<_, _>>()?,
        Cbor::Map(pairs) => {
            let pair = |(key, value)| Ok((name(key)?, json(value)?));
            Value::Object(pairs.into_iter().map(pair).collect::<Result<_, String>>()?)
        }
        _ => Value::Null,
    })
}

fn name(key: Cbor) -> Result<String, String> {
    match json(key)? {
        Value::String(key) if key == RESERVED_KEY => {
            Err(format!("`content` cannot have the key `{RESERVED_KEY}`"))
        }
        Value::String(key) => Ok(key),
        Value::Array(_) | Value::Object(_) => {
            Err("a key in `content` cannot be an array or a map".to_owned())
        }
        scalar => Ok(scalar.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_nesting_counts_towards_the_limit() {
        for opening in [&b"\x81"[..], b"\xa1\x00", b"\xc1"] {
            let nested = |depth| [opening.repeat(depth), vec![0]].concat();
            assert_eq!(check(&nested(MAX_DEPTH)), Ok(()));
            assert!(check(&nested(MAX_DEPTH + 1)).unwrap_err().contains("limit of 64"));
        }
        for endless in [0x5f, 0x7f, 0x9f, 0xbf] {
            assert!(check(&[endless; 100_000]).unwrap_err().contains("limit of 64"));
        }
    }

    #[test]
    fn a_declared_length_is_not_believed() {
        for head in [0x5b, 0x7b, 0x9b, 0xbb] {
            assert!(check(&[&[head][..], &[0xff; 8]].concat()).unwrap_err().contains("too soon"));
        }
        let many = [&[0x9f][..], &vec![0; MOST_VALUES], &[BREAK]].concat();
        assert!(check(&many).unwrap_err().contains("values"));
    }
}
