//! Making JSON that the hub can read, and that means what it was made from.

use serde::Serialize;
use serde::ser::{self, Error as _};
use serde_json::{Error, Value};

/// The hub's limit for a whole frame.
const MAX_DEPTH: usize = 64;

pub(super) fn encode(value: &impl Serialize) -> Result<String, String> {
    Ok(to_value(value)?.to_string())
}

pub(super) fn to_value(value: &impl Serialize) -> Result<Value, String> {
    let checked = value.serialize(Check { depth: 0 });
    checked.and_then(|()| serde_json::to_value(value)).map_err(|error| error.to_string())
}

/// Walks a value in search of deep nesting, and of the floats that `serde_json` turns into null.
#[derive(Clone, Copy)]
struct Check {
    depth: usize,
}

impl Check {
    fn deeper(self) -> Result<Self, Error> {
        if self.depth >= MAX_DEPTH {
            return Err(Error::custom(format!("it is nested more than {MAX_DEPTH} deep")));
        }
        Ok(Self { depth: self.depth + 1 })
    }
}

macro_rules! accept {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<(), Error> {
            Ok(())
        }
    )*};
}

/// A variant takes two levels: an object with one key, and then its fields.
macro_rules! descend {
    ($levels:literal: $($method:ident($($argument:ty),*))*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<Self, Error> {
            (0..$levels).try_fold(self, |check, _| check.deeper())
        }
    )*};
}

type Name = &'static str;

impl ser::Serializer for Check {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    accept! {
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_none() serialize_unit() serialize_unit_struct(Name)
        serialize_unit_variant(Name, u32, Name)
    }
    descend! {
        1: serialize_seq(Option<usize>) serialize_tuple(usize) serialize_tuple_struct(Name, usize)
        serialize_map(Option<usize>) serialize_struct(Name, usize)
    }
    descend! {
        2: serialize_tuple_variant(Name, u32, Name, usize)
        serialize_struct_variant(Name, u32, Name, usize)
    }

    fn serialize_f32(self, float: f32) -> Result<(), Error> {
        self.serialize_f64(float.into())
    }

    fn serialize_f64(self, float: f64) -> Result<(), Error> {
        if float.is_finite() { Ok(()) } else { Err(Error::custom(format!("it holds {float}"))) }
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: Name,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        _: Name,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self.deeper()?)
    }
}

macro_rules! visit {
    ($($compound:ident { $($method:ident($($key:ty)?))* })*) => {$(
        impl ser::$compound for Check {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Result<(), Error> {
                value.serialize(*self)
            })*

            accept! { end() }
        }
    )*};
}

visit! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::json;

    use super::*;

    #[test]
    fn what_json_cannot_hold_is_refused_wherever_it_hides() {
        assert_eq!(to_value(&Some(f64::NAN)), Err("it holds NaN".into()));
        let buried = BTreeMap::from([("a", vec![(1, Ok::<f32, ()>(f32::INFINITY))])]);
        assert_eq!(to_value(&buried), Err("it holds inf".into()));
        assert!(to_value(&(u128::from(u64::MAX) + 1)).is_err());
        assert!(to_value(&BTreeMap::from([((1, 2), 3)])).is_err());
        assert_eq!(to_value(&(u64::MAX, 0.1, None::<f64>)), Ok(json!([u64::MAX, 0.1, null])));
    }

    #[test]
    fn nesting_stops_where_the_hub_does() {
        let nested = |depth| (0..depth).fold(json!(0), |inner, _| json!([inner]));
        assert!(encode(&nested(MAX_DEPTH)).is_ok());
        assert_eq!(encode(&nested(MAX_DEPTH + 1)), Err("it is nested more than 64 deep".into()));
    }
}
