//! Telling a model how its JSON misses a schema.

use jsonschema::Validator;
use parlor_hub::board::words::clip;
use serde_json::Value;

const MOST_FAULTS: usize = 5;

/// The error is a sentence.
pub(crate) fn check(validator: &Validator, value: &Value) -> Result<(), String> {
    let faults = validator.iter_errors(value).take(MOST_FAULTS).map(|error| {
        let (path, fault) = (error.instance_path().to_string(), clip(&error.to_string(), 200));
        if path.is_empty() { fault } else { format!("at {path}, {fault}") }
    });
    let faults: Vec<String> = faults.collect();
    if faults.is_empty() { Ok(()) } else { Err(format!("{}.", faults.join("; "))) }
}
