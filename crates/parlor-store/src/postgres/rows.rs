//! Between records and rows.

use parlor_board::{Key, TaskId};
use serde::de::DeserializeOwned;
use tokio_postgres::Row;

use super::pool::Pool;
use crate::layout::{Place, key_of, parse_id, place};
use crate::{Error, Result, Versioned};

/// PostgreSQL's text cannot hold NUL.
pub(super) fn escape(text: &str) -> String {
    text.replace('%', "%25").replace('\0', "%00")
}

pub(super) fn unescape(text: &str) -> String {
    text.replace("%00", "\0").replace("%25", "%")
}

/// A record's key in the table `records`.
pub(super) fn path(place: Place<'_>) -> String {
    match place {
        Place::Task(id) => format!("task/{id}"),
        Place::Question(id) => format!("question/{id}"),
        Place::Memo(task, kind, name) => format!("memo/{task}/{kind}/{}", escape(name)),
        Place::Record(kind, name) => format!("{kind}/{}", escape(&name)),
    }
}

/// The key of anything but a memo.
pub(super) fn key(path: &str) -> Result<Key> {
    let (kind, name) = path.split_once('/').unwrap_or((path, ""));
    key_of(kind, unescape(name))
}

pub(super) fn only(rows: &[Row]) -> Result<&Row> {
    rows.first().ok_or_else(|| Error::Damaged("a row is missing".to_owned()))
}

pub(super) fn body<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    Ok(serde_json::from_str(row.try_get(column)?)?)
}

pub(super) fn task_id(row: &Row, column: usize) -> Result<TaskId> {
    parse_id(row.try_get(column)?, TaskId::parse)
}

pub(super) fn unsigned(row: &Row, column: usize) -> Result<u64> {
    Ok(row.try_get::<_, i64>(column)? as u64)
}

pub(super) async fn load(pool: &Pool, keys: &[Key]) -> Result<Vec<Option<Versioned>>> {
    let sql = "SELECT position, version, body
               FROM unnest($1::text[]) WITH ORDINALITY AS wanted (key, position),
               LATERAL (SELECT version, body FROM records WHERE key = wanted.key LIMIT 1) AS found";
    let paths: Vec<String> = keys.iter().map(|key| path(place(key))).collect();
    let mut found = vec![None; keys.len()];
    for row in pool.query(sql, &[&paths]).await? {
        let versioned = Versioned { version: unsigned(&row, 1)?, record: body(&row, 2)? };
        found[unsigned(&row, 0)? as usize - 1] = Some(versioned);
    }
    Ok(found)
}
