//! `[log]` and `[traces]`.

use parlor_hub::Traces;
use parlor_telemetry::logs;
use tracing::Level;

use super::reader::{Read, Table};
use super::{Error, remote, values};

pub(super) fn log(top: &Table<'_>) -> Result<logs::Settings, Error> {
    let table = top.table("log")?;
    table.only(&["format", "level"])?;
    let format = table.parsed("format", |it| values::one_of("format", it, &["text", "json"]))?;
    let levels = ["error", "warn", "info", "debug"];
    let level = table.parsed("level", |level| values::one_of("level", level, &levels))?;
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
    table.only(&[remote::KEYS, &["service", "content"]].concat())?;
    Ok(Some(Traces {
        collector: remote::read(&table, top, remote::WEB)?,
        service: table.text("service")?.unwrap_or("parlor".to_owned()),
        has_content: table.flag("content")?.unwrap_or(false),
    }))
}
