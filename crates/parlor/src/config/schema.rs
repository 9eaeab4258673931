//! The JSON Schema of `parlor.toml`. It is draft 7, which is what editors understand best.

use serde_json::{Map, Value, json};

use super::keys::{Key, LeftOut, Shape, Variant};

pub fn schema() -> Value {
    let head = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": super::FILE_NAME,
        "description": "The configuration of a Parlor hub.",
    });
    merged(head, object(&super::keys()))
}

fn merged(mut schema: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut schema, more) {
        fields.extend(more);
    }
    schema
}

fn object(keys: &[Key]) -> Value {
    let properties: Map<_, _> =
        keys.iter().map(|key| (key.name.to_owned(), described(key))).collect();
    let mut schema =
        json!({"type": "object", "properties": properties, "additionalProperties": false});
    let required = keys.iter().filter(|key| key.left_out == LeftOut::Required);
    let required: Vec<&str> = required.map(|key| key.name).collect();
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema
}

fn described(key: &Key) -> Value {
    let mut schema = merged(json!({"description": key.about}), shaped(&key.shape));
    if let LeftOut::Means(value) = &key.left_out {
        schema["default"] = value.clone();
    }
    schema
}

fn shaped(shape: &Shape) -> Value {
    let text = json!({"type": "string"});
    match shape {
        Shape::Text => text,
        Shape::Texts => json!({"type": "array", "items": text}),
        Shape::Flag => json!({"type": "boolean"}),
        Shape::Whole(range) if *range.end() == u64::MAX => {
            json!({"type": "integer", "minimum": range.start()})
        }
        Shape::Whole(range) => {
            json!({"type": "integer", "minimum": range.start(), "maximum": range.end()})
        }
        Shape::Amount => json!({"type": "number", "minimum": 0}),
        Shape::Span => json!({"type": "string", "title": "duration"}),
        Shape::Size => json!({"type": "string", "title": "size"}),
        Shape::Choice(_, known) => choice(known),
        Shape::Choices(_, known) => json!({"type": "array", "items": choice(known)}),
        Shape::Map => json!({"type": "object", "additionalProperties": text}),
        Shape::Json => json!({"type": "object"}),
        Shape::JsonOrPath => json!({"type": ["object", "string"]}),
        Shape::Keys(keys) => object(keys),
        Shape::TextsOrKeys(keys) => {
            json!({"type": "array", "items": {"anyOf": [text, object(keys)]}})
        }
        Shape::Named(keys) => named(object(keys)),
        Shape::Kinds(common, kinds) => named(kinded(common, kinds)),
    }
}

/// Text whose value is not known until the file is read.
fn variable() -> Value {
    json!({"type": "string", "pattern": r"\$\{"})
}

fn choice(known: &[&str]) -> Value {
    json!({"anyOf": [{"enum": known}, variable()]})
}

fn named(table: Value) -> Value {
    json!({
        "type": "object",
        "propertyNames": {"pattern": "^[a-z][a-z0-9_-]{0,47}$"},
        "additionalProperties": table,
    })
}

fn kinded(common: &[Key], kinds: &[Variant]) -> Value {
    let variant = |kind: &Variant| {
        let mut schema = merged(json!({"description": kind.about}), object(&kind.keys));
        // Draft 7 cannot close an object over several schemas, so each kind names them all.
        common.iter().for_each(|key| schema["properties"][key.name] = json!({}));
        schema["properties"]["kind"] = json!({"const": kind.name});
        schema
    };
    let unknown = json!({"properties": {"kind": variable()}});
    let variants: Vec<Value> = kinds.iter().map(variant).chain([unknown]).collect();
    merged(object(common), json!({"additionalProperties": true, "anyOf": variants}))
}
