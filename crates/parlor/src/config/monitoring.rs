//! `[log]` and `[traces]`.

use parlor_hub::Traces;
use parlor_telemetry::logs;
use tracing::Level;

use super::keys::{Key, declare};
use super::reader::{Read, Table};
use super::{Error, remote};

pub(super) fn log_keys() -> Vec<Key> {
    declare! {
        /// Lines for people, or one JSON object to a line.
        format: Choice("format", vec!["text", "json"]) => "text",
        /// The least that is worth a line.
        level: Choice("level", vec!["error", "warn", "info", "debug"]) => "info",
    }
}

pub(super) fn trace_keys() -> Vec<Key> {
    declare! {
        /// A collector that takes OTLP over HTTP. `/v1/traces` is added unless it ends in
        /// `/traces`.
        url: Text => Required,
        /// The `service.name` of every span.
        service: Text => "parlor",
        /// Also send what went into and came out of each call, and the text of errors.
        content: Flag => false,
        ..remote::credential_keys(),
    }
}

pub(super) fn log(top: &Table<'_>) -> Result<logs::Settings, Error> {
    let table = top.table("log")?;
    let (format, level) = (table.text("format")?, table.text("level")?);
    Ok(logs::Settings {
        is_json: format.is_some_and(|format| format == "json"),
        level: level.and_then(|level| level.parse().ok()).unwrap_or(Level::INFO),
    })
}

pub(super) fn traces(top: &Table<'_>) -> Read<Traces> {
    if !top.has("traces") {
        return Ok(None);
    }
    let table = top.table("traces")?;
    Ok(Some(Traces {
        collector: remote::read(&table, top, remote::WEB)?,
        service: table.text("service")?.unwrap_or("parlor".to_owned()),
        has_content: table.flag("content")?.unwrap_or(false),
    }))
}
