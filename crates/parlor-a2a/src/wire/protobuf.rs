//! Between protobuf's bytes and its JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use parlor_net::json::RESERVED_KEY;
use serde_json::{Map, Value};

use super::schema::{Count, Field, Kind, Shape, field};

/// Inside the envelope of a request, this leaves JSON as deep as the other bindings take.
const MAX_DEPTH: usize = parlor_net::json::MAX_DEPTH - 6;
const TIME: Shape = &[field(1, "seconds", Kind::Integer), field(2, "nanos", Kind::Integer)];

type Read<T> = Result<T, &'static str>;

/// One field's content.
enum Item<'a> {
    Varint(u64),
    Fixed64([u8; 8]),
    Bytes(&'a [u8]),
    Fixed32,
}

#[derive(Default)]
struct Writer(Vec<u8>);

/// `value` is in the form that `protojson::read` gives.
pub fn encode(shape: Shape, value: &Value) -> Vec<u8> {
    let mut out = Writer::default();
    for &Field { number, name, kind, count, .. } in shape {
        match (count, value.get(name)) {
            (_, None) => {}
            (Count::List, Some(Value::Array(items))) => {
                items.iter().for_each(|item| out.value(number, kind, item));
            }
            (Count::Map, Some(Value::Object(entries))) => out.entries(number, kind, entries),
            (_, Some(item)) => out.value(number, kind, item),
        }
    }
    out.0
}

impl Writer {
    fn varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    fn number(&mut self, field: u64, number: u64) {
        self.varint(field << 3);
        self.varint(number);
    }

    fn bytes(&mut self, field: u64, bytes: &[u8]) {
        self.varint(field << 3 | 2);
        self.varint(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }

    fn nested(&mut self, field: u64, write: impl FnOnce(&mut Self)) {
        let mut inner = Self::default();
        write(&mut inner);
        self.bytes(field, &inner.0);
    }

    fn entries(&mut self, field: u64, kind: Kind, entries: &Map<String, Value>) {
        for (key, item) in entries {
            self.nested(field, |entry| {
                entry.bytes(1, key.as_bytes());
                entry.value(2, kind, item);
            });
        }
    }

    fn value(&mut self, field: u64, kind: Kind, value: &Value) {
        let text = value.as_str().unwrap_or_default();
        match kind {
            Kind::Text => self.bytes(field, text.as_bytes()),
            Kind::Bytes => self.bytes(field, &BASE64_STANDARD.decode(text).unwrap_or_default()),
            Kind::Flag => self.number(field, u64::from(*value == true)),
            Kind::Integer => self.number(field, value.as_i64().unwrap_or_default() as u64),
            Kind::Choice(names) => {
                self.number(field, names.iter().position(|it| *it == text).unwrap_or(0) as u64);
            }
            Kind::Time => self.nested(field, |out| {
                let time: jiff::Timestamp = text.parse().unwrap_or_default();
                out.number(1, time.as_second() as u64);
                out.number(2, time.subsec_nanosecond() as u64);
            }),
            Kind::Object => self.nested(field, |out| {
                value.as_object().into_iter().for_each(|it| out.entries(1, Kind::Json, it));
            }),
            Kind::Json => self.nested(field, |out| out.json(value)),
            Kind::Of(shape) => self.bytes(field, &encode(shape, value)),
        }
    }

    fn json(&mut self, value: &Value) {
        match value {
            Value::Null => self.number(1, 0),
            Value::Number(number) => {
                self.varint(2 << 3 | 1);
                self.0.extend(number.as_f64().unwrap_or_default().to_le_bytes());
            }
            Value::String(_) => self.value(3, Kind::Text, value),
            Value::Bool(_) => self.value(4, Kind::Flag, value),
            Value::Object(_) => self.value(5, Kind::Object, value),
            Value::Array(items) => {
                self.nested(6, |out| items.iter().for_each(|it| out.value(1, Kind::Json, it)));
            }
        }
    }
}

pub fn decode(shape: Shape, mut bytes: &[u8]) -> Read<Value> {
    let mut fields = Map::new();
    while let Some((number, item)) = next(&mut bytes)? {
        let Some(field) = shape.iter().find(|field| field.number == number) else { continue };
        let slot = fields.entry(field.name).or_insert(Value::Null);
        match (field.count, slot) {
            (Count::List, Value::Array(items)) => items.push(read(field.kind, item, 0)?),
            (Count::List, slot) => *slot = vec![read(field.kind, item, 0)?].into(),
            (Count::Map, slot) => {
                let (key, value) = entry(field.kind, item, 0)?;
                slot[key] = value;
            }
            (_, slot) => *slot = read(field.kind, item, 0)?,
        }
    }
    Ok(fields.into())
}

/// The first field, if it is number 1 and holds text. `start` need not be the whole message.
pub fn leading_text(mut start: &[u8]) -> Option<&str> {
    match next(&mut start) {
        Ok(Some((1, Item::Bytes(text)))) => str::from_utf8(text).ok(),
        _ => None,
    }
}

fn next<'a>(bytes: &mut &'a [u8]) -> Read<Option<(u64, Item<'a>)>> {
    if bytes.is_empty() {
        return Ok(None);
    }
    let take = |bytes: &mut &'a [u8], size: u64| {
        let size = usize::try_from(size).unwrap_or(usize::MAX);
        bytes.split_off(..size).ok_or("a field is cut short")
    };
    let tag = varint(bytes)?;
    let item = match tag & 7 {
        0 => Item::Varint(varint(bytes)?),
        1 => Item::Fixed64(take(bytes, 8)?.try_into().unwrap_or_default()),
        2 => Item::Bytes(varint(bytes).and_then(|size| take(bytes, size))?),
        5 => take(bytes, 4).map(|_| Item::Fixed32)?,
        _ => return Err("a field has an unknown wire type"),
    };
    Ok(Some((tag >> 3, item)))
}

fn varint(bytes: &mut &[u8]) -> Read<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.split_off_first().ok_or("a number is cut short")?;
        number |= u64::from(byte & 0x7f) << shift;
        if *byte < 0x80 {
            return Ok(number);
        }
    }
    Err("a number is too long")
}

fn read(kind: Kind, item: Item<'_>, depth: usize) -> Read<Value> {
    Ok(match (kind, item) {
        (Kind::Text, Item::Bytes(text)) => {
            str::from_utf8(text).map_err(|_| "a string is not UTF-8")?.into()
        }
        (Kind::Bytes, Item::Bytes(bytes)) => BASE64_STANDARD.encode(bytes).into(),
        (Kind::Flag, Item::Varint(number)) => (number != 0).into(),
        (Kind::Integer | Kind::Choice(_), Item::Varint(number)) => (number as i64).into(),
        (Kind::Time, Item::Bytes(bytes)) => {
            let time = decode(TIME, bytes)?;
            let [seconds, nanos] = ["seconds", "nanos"].map(|it| time[it].as_i64().unwrap_or(0));
            let time = jiff::Timestamp::new(seconds, nanos as i32);
            time.map_err(|_| "a time is out of range")?.to_string().into()
        }
        (Kind::Object | Kind::Json, _) if depth > MAX_DEPTH => return Err("it is nested too deep"),
        (Kind::Object, Item::Bytes(bytes)) => {
            each(bytes, |item| entry(Kind::Json, item, depth + 1))?.into_iter().collect()
        }
        (Kind::Json, Item::Bytes(bytes)) => json(bytes, depth)?,
        (Kind::Of(shape), Item::Bytes(bytes)) => decode(shape, bytes)?,
        _ => return Err("a field has the wrong wire type"),
    })
}

/// The items of field 1.
fn each<T>(mut bytes: &[u8], read: impl Fn(Item<'_>) -> Read<T>) -> Read<Vec<T>> {
    let mut items = Vec::new();
    while let Some((number, item)) = next(&mut bytes)? {
        items.extend((number == 1).then(|| read(item)).transpose()?);
    }
    Ok(items)
}

fn entry(kind: Kind, item: Item<'_>, depth: usize) -> Read<(String, Value)> {
    let Item::Bytes(mut bytes) = item else { return Err("a map has the wrong wire type") };
    let (mut key, mut value) = (Value::Null, read(kind, Item::Bytes(&[]), depth)?);
    while let Some((number, item)) = next(&mut bytes)? {
        match number {
            1 => key = read(Kind::Text, item, depth)?,
            2 => value = read(kind, item, depth)?,
            _ => {}
        }
    }
    match key.as_str().unwrap_or_default() {
        RESERVED_KEY => Err("a map has a key that is reserved"),
        key => Ok((key.to_owned(), value)),
    }
}

fn json(mut bytes: &[u8], depth: usize) -> Read<Value> {
    let mut value = Value::Null;
    while let Some(field) = next(&mut bytes)? {
        value = match field {
            (1, _) => Value::Null,
            (2, Item::Fixed64(bits)) => match f64::from_le_bytes(bits) {
                number if !number.is_finite() => return Err("a number is not finite"),
                // Protobuf has only floats, and `1.0` would not pass for an integer everywhere.
                number if number.fract() == 0.0 && number.abs() <= 2f64.powi(53) => {
                    (number as i64).into()
                }
                number => number.into(),
            },
            (3, item) => read(Kind::Text, item, depth)?,
            (4, item) => read(Kind::Flag, item, depth)?,
            (5, item) => read(Kind::Object, item, depth)?,
            (6, Item::Bytes(items)) => each(items, |it| read(Kind::Json, it, depth + 1))?.into(),
            _ => continue,
        };
    }
    Ok(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::wire::protojson;
    use crate::wire::schema::SEND;

    fn request(data: &Value) -> Value {
        let parts = json!([{"text": ""}, {"raw": "AP8="}, {"data": data}]);
        let message = json!({"messageId": "é", "role": "ROLE_AGENT", "parts": parts});
        json!({"tenant": "t", "message": message, "configuration": {"historyLength": -1}})
    }

    #[test]
    fn a_request_reads_back() {
        let sent = request(&json!({"a": [1, 2.5, null, false, {}, []], "": "x"}));
        let bytes = encode(SEND, &sent);
        assert_eq!(protojson::read(SEND, decode(SEND, &bytes).unwrap()).unwrap(), sent);
        assert_eq!(leading_text(&bytes[..5]), Some("t"));
    }

    #[test]
    fn nesting_cannot_hide_under_the_json_parsers_own_key() {
        let hidden = json!({RESERVED_KEY: "[".repeat(127) + &"]".repeat(127)});
        assert!(decode(SEND, &encode(SEND, &request(&hidden))).unwrap_err().contains("reserved"));
    }

    #[test]
    fn nesting_is_limited() {
        let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
        assert!(decode(SEND, &encode(SEND, &request(&nested(MAX_DEPTH)))).is_ok());
        assert!(decode(SEND, &encode(SEND, &request(&nested(MAX_DEPTH + 1)))).is_err());
    }
}
