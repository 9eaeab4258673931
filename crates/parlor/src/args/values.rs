//! Reads the values of arguments, so that a bad one is a usage error.

use serde_json::Value;

/// Prose may begin with a hyphen, as a list does, but a misspelt option must not pass for prose.
pub fn text(given: &str) -> Result<String, &'static str> {
    // Word processors turn `--` into a dash.
    let name = given.strip_prefix("--").or(given.strip_prefix(['-', '–', '—'])).unwrap_or_default();
    let is_option = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && !name.contains(char::is_whitespace);
    if is_option && !std::env::args_os().any(|arg| arg == "--") {
        return Err("there is no such option. To use it as text, put `--` before it");
    }
    Ok(given.to_owned())
}

/// Of money. JSON would turn `nan` and `inf` into no amount at all.
pub fn amount(given: &str) -> Result<f64, &'static str> {
    let amount = given.trim().parse::<f64>().ok();
    amount
        .filter(|amount| amount.is_finite() && *amount >= 0.0)
        .ok_or("write an amount, such as 2.50")
}

pub fn json(given: &str) -> Result<Value, String> {
    serde_json::from_str(given).map_err(|error| format!("it is not JSON ({error})"))
}
