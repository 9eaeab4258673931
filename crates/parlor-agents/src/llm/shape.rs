//! Answers that must fit a JSON Schema. Some providers ignore the schema, so it is checked here.

use jsonschema::Validator;
use serde_json::Value;

pub fn check_schema(schema: &Value) -> Result<(), String> {
    validator(schema).map(drop)
}

pub(super) fn validator(schema: &Value) -> Result<Validator, String> {
    jsonschema::validator_for(schema).map_err(|error| format!("This is not a JSON Schema: {error}"))
}

pub(super) fn instruction(schema: &Value) -> String {
    format!("Your final reply must be JSON that fits this schema, and nothing else:\n{schema}")
}

pub(super) fn correction(complaint: &str) -> String {
    format!("That does not fit the schema: {complaint}\nReply again, with the JSON alone.")
}

pub(super) fn read(validator: &Validator, text: &str) -> Result<Value, String> {
    let text = text.trim();
    let fenced = text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let json = fenced.map_or(text, |inside| inside.strip_prefix("json").unwrap_or(inside));
    let value: Value = parlor_net::json::parse(json.as_bytes()).map_err(|why| why.to_string())?;
    crate::schema::check(validator, &value).map(|()| value)
}
