//! Between records and rows.

use parlor_board::{Addressee, Event, Fingerprint, Key, Question, Reason, Record, Task, ThreadId};
use rusqlite::{Connection, OptionalExtension, Row, ToSql, params};
use serde::de::DeserializeOwned;

use crate::{Error, Result, Versioned, Write};

pub(super) fn body<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T> {
    let text = row.get_ref(column)?.as_str().map_err(|error| Error::Damaged(error.to_string()))?;
    Ok(serde_json::from_str(text)?)
}

/// Reads a column that holds an id.
pub(super) fn id<T>(row: &Row<'_>, column: usize, parse: fn(&str) -> Option<T>) -> Result<T> {
    let text: String = row.get(column)?;
    parse(&text).ok_or_else(|| Error::Damaged(format!("`{text}` is not an id")))
}

pub(super) fn select<T>(
    connection: &Connection,
    sql: &str,
    params: &[&dyn ToSql],
    read: impl Fn(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    connection.prepare_cached(sql)?.query_and_then(params, read)?.collect()
}

/// Where a key's row is.
enum Place<'a> {
    Task(String),
    Question(String),
    Memo(String, &'static str, &'a str),
    Record(&'static str, String),
}

fn place(key: &Key) -> Place<'_> {
    match key {
        Key::Task(id) => Place::Task(id.to_string()),
        Key::Question(id) => Place::Question(id.to_string()),
        Key::Memo(task, kind, key) => Place::Memo(task.to_string(), kind.as_str(), key),
        Key::Thread(id) => Place::Record("thread", id.to_string()),
        Key::Receipt(id) => Place::Record("receipt", id.to_string()),
        Key::Hold(name) => Place::Record("hold", name.clone()),
        Key::Agent(name) => Place::Record("agent", name.clone()),
        Key::Schedule(name) => Place::Record("schedule", name.clone()),
        Key::Nodes => Place::Record("nodes", String::new()),
        Key::Bookmark(name) => Place::Record("bookmark", name.clone()),
        Key::Outbox(name) => Place::Record("outbox", name.clone()),
    }
}

/// The key of a row in `records`.
pub(super) fn record_key(kind: &str, key: String) -> Option<Key> {
    Some(match kind {
        "thread" => Key::Thread(ThreadId::parse(&key)?),
        "receipt" => Key::Receipt(Fingerprint::parse(&key)?),
        "hold" => Key::Hold(key),
        "agent" => Key::Agent(key),
        "schedule" => Key::Schedule(key),
        "nodes" => Key::Nodes,
        "bookmark" => Key::Bookmark(key),
        "outbox" => Key::Outbox(key),
        _ => return None,
    })
}

pub(super) fn load(connection: &Connection, key: &Key) -> Result<Option<Versioned>> {
    let get = |sql: &str, params: &[&dyn ToSql]| {
        let read = |row: &Row<'_>| Ok((row.get::<_, i64>(0)?, body(row, 1)));
        connection.prepare_cached(sql)?.query_row(params, read).optional()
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
    found?
        .map(|(version, record)| Ok(Versioned { version: version as u64, record: record? }))
        .transpose()
}

pub(super) fn store(connection: &Connection, write: &Write<'_>, new: i64) -> Result<()> {
    let run = |sql: &str, params: &[&dyn ToSql]| connection.prepare_cached(sql)?.execute(params);
    let version = write.before.map_or(0, |before| before.version as i64);
    let body = write.after.map(serde_json::to_string).transpose()?;
    let due_at = write.after.and_then(Record::due_at).map(|time| time.0);
    let changed = match (place(write.key), write.before.map(|before| &before.record), write.after) {
        (_, None, None) => 1,
        (Place::Task(id), None, Some(Record::Task(task))) => {
            let (state, reason, since, ready_at, _) = standing(task);
            let parent = task.parent().map(|parent| parent.to_string());
            let root = parent.as_ref().map(|_| task.root().to_string());
            let (thread, lane, created_at) = (task.thread.to_string(), task.lane(), task.created_at.0);
            run(
                "INSERT INTO tasks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    id, new, task.agent, thread, parent, root, task.priority, lane, created_at, state,
                    reason, since, ready_at, due_at, body
                ],
            )?
        }
        // SQLite rewrites the index entries of every column that is set, changed or not.
        (Place::Task(id), Some(Record::Task(old)), Some(Record::Task(task)))
            if standing(old) == standing(task) =>
        {
            run(
                "UPDATE tasks SET version = ?, body = ? WHERE id = ? AND version = ?",
                params![new, body, id, version],
            )?
        }
        (Place::Task(id), Some(_), Some(Record::Task(task))) => {
            let (state, reason, since, ready_at, _) = standing(task);
            run(
                "UPDATE tasks SET version = ?, state = ?, reason = ?, since = ?,
                     ready_at = ?, due_at = ?, body = ?
                 WHERE id = ? AND version = ?",
                params![new, state, reason, since, ready_at, due_at, body, id, version],
            )?
        }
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
    if changed == 1 { Ok(()) } else { Err(Error::Conflict(vec![write.key.clone()])) }
}

/// The columns of a task that change: `state`, `reason`, `since`, `ready_at` and `due_at`.
fn standing(task: &Task) -> (&'static str, Option<&'static str>, i64, Option<i64>, Option<i64>) {
    let (ready_at, due_at) = (task.queue.ready_since.map(|at| at.0), task.due_at.map(|at| at.0));
    (task.state().as_str(), task.own_reason().map(Reason::as_str), task.since.0, ready_at, due_at)
}

fn in_inbox(question: &Question) -> bool {
    question.closure.is_none() && !matches!(question.addressee, Addressee::Task(_))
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
