//! Between records and rows.

use parlor_board::{Event, Key, Record};
use rusqlite::{Connection, OptionalExtension, Row, ToSql, params};
use serde::de::DeserializeOwned;

use crate::layout::{Origin, Place, Standing, in_inbox, parse_id, place};
use crate::{Error, Result, Versioned, Write};

pub(super) fn body<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T> {
    let text = row.get_ref(column)?.as_str().map_err(|error| Error::Damaged(error.to_string()))?;
    Ok(serde_json::from_str(text)?)
}

/// Reads a column that holds an id.
pub(super) fn id<T>(row: &Row<'_>, column: usize, parse: fn(&str) -> Option<T>) -> Result<T> {
    parse_id(&row.get::<_, String>(column)?, parse)
}

pub(super) fn select<T>(
    connection: &Connection,
    sql: &str,
    params: &[&dyn ToSql],
    read: impl Fn(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    connection.prepare_cached(sql)?.query_and_then(params, read)?.collect()
}

/// Reads the key's row, whose columns are its version and its body.
fn find<T>(
    connection: &Connection,
    key: &Key,
    read: fn(&Row<'_>) -> Result<T>,
) -> Result<Option<T>> {
    let get = |sql: &str, params: &[&dyn ToSql]| {
        connection.prepare_cached(sql)?.query_row(params, |row| Ok(read(row))).optional()
    };
    let found = match place(key) {
        Place::Task(id) => get("SELECT version, body FROM tasks WHERE id = ?", params![id]),
        Place::Question(id) => get("SELECT version, body FROM questions WHERE id = ?", params![id]),
        Place::Memo(task, kind, key) => get(
            "SELECT version, body FROM memos
             WHERE task = (SELECT row FROM tasks WHERE id = ?) AND kind = ? AND key = ?",
            params![task, kind, key],
        ),
        Place::Record(kind, key) => {
            get("SELECT version, body FROM records WHERE kind = ? AND key = ?", params![kind, key])
        }
    };
    found?.transpose()
}

pub(super) fn load(connection: &Connection, key: &Key) -> Result<Option<Versioned>> {
    find(connection, key, |row| {
        Ok(Versioned { version: row.get::<_, i64>(0)? as u64, record: body(row, 1)? })
    })
}

pub(super) fn version(connection: &Connection, key: &Key) -> Result<Option<u64>> {
    find(connection, key, |row| Ok(row.get::<_, i64>(0)? as u64))
}

/// Each write comes with its new version.
pub(super) fn store_all<'a>(
    connection: &Connection,
    writes: impl Iterator<Item = (Write<'a>, u64)>,
    events: &[Event],
) -> Result<()> {
    let store = |(write, version)| store(connection, &write, version as i64);
    // Other rows name their tasks, so those are written first and deleted last.
    let (tasks, others): (Vec<_>, Vec<_>) =
        writes.partition(|(write, _)| matches!(write.key, Key::Task(_)));
    let (kept, deleted): (Vec<_>, Vec<_>) =
        tasks.into_iter().partition(|(write, _)| write.after.is_some());
    kept.into_iter().chain(others).try_for_each(store)?;
    events.iter().try_for_each(|event| append(connection, event))?;
    deleted.into_iter().try_for_each(store)
}

pub(super) fn store(connection: &Connection, write: &Write<'_>, new: i64) -> Result<()> {
    let run = |sql: &str, params: &[&dyn ToSql]| connection.prepare_cached(sql)?.execute(params);
    let version = write.before.map_or(0, |before| before.version as i64);
    let body = write.after.map(serde_json::to_string).transpose()?;
    let due_at = write.after.and_then(Record::due_at).map(|time| time.0);
    let changed = match (place(write.key), write.before.map(|before| &before.record), write.after) {
        (_, None, None) => 1,
        (Place::Task(id), None, Some(Record::Task(task))) => {
            let Standing { state, reason, since, ready_at, stage, status_at } = Standing::of(task);
            let Origin { agent, thread, parent, root, priority, lane, created_at, title, .. } =
                Origin::of(task);
            run(
                "INSERT INTO tasks
                 VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    id, new, agent, thread, parent, root, priority, lane, created_at, title, state,
                    reason, since, ready_at, stage, status_at, due_at, body
                ],
            )?
        }
        // SQLite rewrites the index entries of every column that is set, changed or not.
        (Place::Task(id), Some(Record::Task(old)), Some(Record::Task(task)))
            if Standing::of(old) == Standing::of(task) && old.due_at == task.due_at =>
        {
            run(
                "UPDATE tasks SET version = ?, body = ? WHERE id = ? AND version = ?",
                params![new, body, id, version],
            )?
        }
        (Place::Task(id), Some(_), Some(Record::Task(task))) => {
            let Standing { state, reason, since, ready_at, stage, status_at } = Standing::of(task);
            run(
                "UPDATE tasks SET version = ?, state = ?, reason = ?, since = ?,
                     ready_at = ?, stage = ?, status_at = ?, due_at = ?, body = ?
                 WHERE id = ? AND version = ?",
                params![new, state, reason, since, ready_at, stage, status_at, due_at, body, id, version],
            )?
        }
        (Place::Task(id), Some(_), None) => super::upkeep::delete_task(connection, &id, version)?,
        (Place::Question(id), None, Some(Record::Question(question))) => {
            let (task, root) = (question.task.to_string(), question.root.to_string());
            run(
                "INSERT INTO questions
                 VALUES (NULL, ?, ?, ?, (SELECT row FROM tasks WHERE id = ?), ?, ?, ?)",
                params![id, new, task, root, in_inbox(question), due_at, body],
            )?
        }
        (Place::Question(id), Some(_), Some(Record::Question(question))) => run(
            "UPDATE questions SET version = ?, in_inbox = ?, due_at = ?, body = ?
             WHERE id = ? AND version = ?",
            params![new, in_inbox(question), due_at, body, id, version],
        )?,
        (Place::Memo(task, kind, key), None, Some(_)) => run(
            "INSERT INTO memos VALUES ((SELECT row FROM tasks WHERE id = ?), ?, ?, ?, ?)",
            params![task, kind, key, new, body],
        )?,
        (Place::Memo(task, kind, key), Some(_), Some(_)) => run(
            "UPDATE memos SET version = ?, body = ?
             WHERE task = (SELECT row FROM tasks WHERE id = ?) AND kind = ? AND key = ? AND version = ?",
            params![new, body, task, kind, key, version],
        )?,
        (Place::Record(kind, key), None, Some(_)) => {
            run("INSERT INTO records VALUES (?, ?, ?, ?, ?)", params![kind, key, new, due_at, body])?
        }
        (Place::Record(kind, key), Some(_), Some(_)) => run(
            "UPDATE records SET version = ?, due_at = ?, body = ?
             WHERE kind = ? AND key = ? AND version = ?",
            params![new, due_at, body, kind, key, version],
        )?,
        (Place::Record(kind, key), Some(_), None) => run(
            "DELETE FROM records WHERE kind = ? AND key = ? AND version = ?",
            params![kind, key, version],
        )?,
        _ => return Err(Error::Damaged(format!("{:?} cannot take that change", write.key))),
    };
    let had_ended =
        write.before.is_some_and(|it| matches!(&it.record, Record::Task(old) if !old.is_live()));
    if let (Some(Record::Task(task)), false) = (write.after, had_ended) {
        super::survey::count(connection, task)?;
    }
    if changed == 1 { Ok(()) } else { Err(Error::Conflict(vec![write.key.clone()])) }
}

pub(super) fn append(connection: &Connection, event: &Event) -> Result<()> {
    let (task, body) = (event.task.to_string(), serde_json::to_string(event)?);
    connection
        .prepare_cached(
            "INSERT INTO events VALUES (NULL, (SELECT row FROM tasks WHERE id = ?), ?, ?, ?)",
        )?
        .execute(params![task, event.seq as i64, event.is_for_caller(), body])?;
    Ok(())
}
