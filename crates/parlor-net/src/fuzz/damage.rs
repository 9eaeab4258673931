//! Seeded damage to an input.

use serde_json::{Map, Value, json};

use crate::dice::Dice;

/// Changes, drops or repeats a few bytes.
pub fn scratch(dice: &mut Dice, input: &[u8]) -> Vec<u8> {
    let start = dice.below(input.len() + 1);
    let end = input.len().min(start + 1 + dice.below(3));
    let new = match dice.below(4) {
        0 => Vec::new(),
        1 => input[start..end].repeat(2),
        _ => (start..end).map(|_| dice.below(256) as u8).collect(),
    };
    [&input[..start], &new, &input[end..]].concat()
}

/// Every other time, if the input is JSON, replaces one value in it. Damage to its bytes would
/// seldom get past the parser.
pub fn reshape(dice: &mut Dice, input: &[u8]) -> Option<Vec<u8>> {
    let mut whole: Value = dice.maybe(|_| crate::json::parse(input).ok())??;
    let other = within(dice, &mut whole).clone();
    let value = within(dice, &mut whole);
    *value = match (dice.below(5), value.take(), other) {
        (0, _, other) => other,
        (1, Value::Object(mut fields), Value::Object(more)) => {
            fields.extend(more);
            fields.into()
        }
        (1, Value::Array(items), other) => items.into_iter().chain([other]).collect(),
        (2, Value::Object(fields), _) => fields.into_iter().filter(|_| dice.below(3) > 0).collect(),
        (2, old, _) => json!([old]),
        _ => dice.json(1),
    };
    Some(whole.to_string().into_bytes())
}

fn within<'a>(dice: &mut Dice, value: &'a mut Value) -> &'a mut Value {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(Map::len));
    let Some(count @ 1..) = count.filter(|_| dice.below(5) > 0) else { return value };
    let at = dice.below(count);
    let key = value.as_object().and_then(|fields| fields.keys().nth(at).cloned());
    match key {
        Some(key) => within(dice, &mut value[key]),
        None => within(dice, &mut value[at]),
    }
}
