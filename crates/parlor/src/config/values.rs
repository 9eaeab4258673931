//! Kinds of value that several tables have.

use parlor_agents::Program;
use parlor_board::words::{clip, suggest};
use url::Url;

use super::keys::{Key, declare};
use super::reader::{Read, Table};

pub(super) fn one_of(what: &str, given: &str, known: &[&str]) -> Result<String, String> {
    if known.contains(&given) {
        return Ok(given.to_owned());
    }
    let hint = suggest(given, known.iter().copied()).unwrap_or_else(|| "Add it first.".to_owned());
    Err(format!("There is no {what} named `{}`. {hint}", clip(given, 60)))
}

/// The message leaves the URL out, since it may hold a secret.
pub(super) fn web_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or_else(|| "This must be a URL that begins with https:// or http://".to_owned())
}

pub(super) fn size(text: &str) -> Result<usize, String> {
    let (number, unit) = text.trim().split_at(text.trim().find(char::is_alphabetic).unwrap_or(0));
    let units = [
        ("b", 1u64),
        ("kb", 1_000),
        ("kib", 1 << 10),
        ("mb", 1_000_000),
        ("mib", 1 << 20),
        ("gb", 1_000_000_000),
        ("gib", 1 << 30),
    ];
    let scale = units
        .into_iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(unit))
        .map(|(_, scale)| scale as f64);
    match (number.trim().parse::<f64>(), scale) {
        (Ok(number), Some(scale)) if number >= 0.0 => Ok((number * scale) as usize),
        _ => Err(format!(
            "`{}` is not a size; write a number and a unit, such as `16MiB`",
            clip(text, 60)
        )),
    }
}

/// Reads the file at a path.
pub(super) fn file<T>(
    table: &Table<'_>,
    parse: impl Fn(&[u8]) -> Result<T, String>,
) -> impl Fn(&str) -> Result<T, String> {
    move |path| {
        let bytes = std::fs::read(table.source.folder.join(path)).map_err(|why| why.to_string());
        bytes.and_then(|bytes| parse(&bytes)).map_err(|why| format!("Cannot use {path}: {why}"))
    }
}

pub(super) fn env_key() -> Vec<Key> {
    declare! {
        /// Variables for `command`. Of the hub's own it gets only `PATH`, `HOME` and the locale.
        env: Map,
    }
}

/// The keys `command` and `env`.
pub(super) fn program(table: &Table<'_>) -> Read<Program> {
    let env = table.map("env")?;
    if let Some(name) = env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
        return Err(table.error("env", &format!("{name:?} cannot be a variable's name")));
    }
    match table.texts("command")? {
        Some(argv) if argv.first().is_none_or(|program| program.trim().is_empty()) => {
            Err(table.error("command", "`command` needs a program, such as [\"./agent.sh\"]"))
        }
        Some(argv) if argv.iter().chain(env.values()).any(|text| text.contains('\0')) => {
            Err(table.error("command", "A program's arguments and variables cannot hold \\u0000"))
        }
        Some(argv) => Ok(Some(Program::new(argv, env, table.source.folder.clone()))),
        None if table.has("env") => Err(table.missing("command", "[\"./agent.sh\"]")),
        None => Ok(None),
    }
}
