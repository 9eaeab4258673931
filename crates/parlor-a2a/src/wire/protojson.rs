//! Reading protobuf's JSON, which has many ways to write one thing: a field goes by either of two
//! names, `null` and a default value mean absence, an enum may be a number and a number a string.

use std::fmt;

use parlor_hub::board::words::clip;
use serde_json::{Map, Value};

use super::schema::{Count, Field, Kind, Shape};

/// A value of the wrong type, and where it is.
#[derive(Debug)]
pub struct Misfit {
    /// From the inside out.
    path: Vec<String>,
    why: String,
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path: String = self.path.iter().rev().map(String::as_str).collect();
        match path.strip_prefix('.') {
            Some(path) => write!(f, "`{}` {}", clip(path, 200), self.why),
            None => write!(f, "it {}", self.why),
        }
    }
}

fn misfit(why: impl Into<String>) -> Misfit {
    Misfit { path: Vec::new(), why: why.into() }
}

impl Misfit {
    fn within(mut self, step: String) -> Self {
        self.path.push(step);
        self
    }
}

/// Gives each field its one usual spelling, and leaves out those that are absent or unknown.
pub fn read(shape: Shape, value: Value) -> Result<Value, Misfit> {
    let Value::Object(mut given) = value else { return Err(misfit("must be an object")) };
    let mut fields = Map::new();
    for field in shape {
        let value = given.remove(field.name).or_else(|| given.remove(&snake_case(field.name)));
        let is_given = |value: &Value| !value.is_null() || matches!(field.kind, Kind::Json);
        let Some(value) = value.filter(is_given) else { continue };
        let value = read_field(field, value).map_err(|it| it.within(format!(".{}", field.name)))?;
        if !is_default(field, &value) {
            fields.insert(field.name.to_owned(), value);
        }
    }
    Ok(fields.into())
}

fn read_field(field: &Field, value: Value) -> Result<Value, Misfit> {
    match (field.count, value) {
        (Count::List, Value::Array(items)) => (items.into_iter().enumerate())
            .map(|(at, item)| read_one(field.kind, item).map_err(|it| it.within(format!("[{at}]"))))
            .collect(),
        (Count::Map, Value::Object(entries)) => (entries.into_iter())
            .map(|(key, item)| match read_one(field.kind, item) {
                Ok(item) => Ok((key, item)),
                Err(misfit) => Err(misfit.within(format!(".{key}"))),
            })
            .collect(),
        (Count::List, _) => Err(misfit("must be a list")),
        (Count::Map, _) => Err(misfit("must be an object")),
        (Count::One | Count::Maybe, value) => read_one(field.kind, value),
    }
}

fn read_one(kind: Kind, value: Value) -> Result<Value, Misfit> {
    match (kind, value) {
        (Kind::Of(shape), value) => read(shape, value),
        (Kind::Json, value)
        | (Kind::Object, value @ Value::Object(_))
        | (Kind::Flag, value @ Value::Bool(_))
        | (Kind::Text | Kind::Bytes | Kind::Time, value @ Value::String(_)) => Ok(value),
        (Kind::Integer, value) => {
            integer(&value).map(Value::from).ok_or_else(|| misfit("must be a whole number"))
        }
        (Kind::Choice(names), value) => {
            let numbered = integer(&value).and_then(|at| names.get(usize::try_from(at).ok()?));
            let found = numbered.or_else(|| names.iter().find(|name| value == **name));
            let unknown = || misfit(format!("cannot be {}", clip(&value.to_string(), 60)));
            found.map(|name| Value::from(*name)).ok_or_else(unknown)
        }
        (Kind::Object, _) => Err(misfit("must be an object")),
        (Kind::Flag, _) => Err(misfit("must be true or false")),
        (Kind::Text | Kind::Bytes | Kind::Time, _) => Err(misfit("must be a string")),
    }
}

fn integer(value: &Value) -> Option<i32> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    Some(number as i32).filter(|whole| f64::from(*whole) == number)
}

fn is_default(field: &Field, value: &Value) -> bool {
    match (field.count, field.kind) {
        (Count::Maybe, _) => false,
        (Count::List, _) => value.as_array().is_some_and(Vec::is_empty),
        (Count::Map, _) => value.as_object().is_some_and(Map::is_empty),
        (Count::One, Kind::Choice(names)) => value.as_str() == names.first().copied(),
        (Count::One, _) => *value == "" || *value == false || *value == 0,
    }
}

fn snake_case(name: &str) -> String {
    let mut snake = String::with_capacity(name.len() + 4);
    for letter in name.chars() {
        snake.extend(letter.is_ascii_uppercase().then_some('_'));
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

/// The paths of the first few required fields that a value from [`read`] lacks.
pub fn missing(shape: Shape, value: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    find_missing(shape, value, "", &mut paths);
    paths
}

fn find_missing(shape: Shape, value: &Value, prefix: &str, paths: &mut Vec<String>) {
    for field in shape {
        let path = || format!("{prefix}{}", field.name);
        match (value.get(field.name), field.kind, field.count) {
            _ if paths.len() >= 20 => return,
            (None, ..) => paths.extend(field.is_required.then(path)),
            (Some(Value::Array(items)), Kind::Of(inner), Count::List) => {
                for (at, item) in items.iter().enumerate() {
                    find_missing(inner, item, &format!("{}[{at}].", path()), paths);
                }
            }
            (Some(Value::Object(entries)), Kind::Of(inner), Count::Map) => {
                for (key, item) in entries {
                    find_missing(inner, item, &format!("{}.{}.", path(), clip(key, 60)), paths);
                }
            }
            (Some(item), Kind::Of(inner), _) => {
                find_missing(inner, item, &format!("{}.", path()), paths);
            }
            _ => {}
        }
    }
}
