use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use async_trait::async_trait;
use parlor_board::{Event, Key, Memo, Note, Question, Record, Stored, Task, TaskId, Timestamp};
use rusqlite::{Connection, Row, ToSql, params};
use tokio::sync::Semaphore;

use super::database::Database;
use super::recent::{Recent, Tail};
use super::rows::{self, body, id, select};
use crate::layout::{PAGE_BYTES, between, parse_reason, parse_state, signed, unpack};
use crate::task_sql::{self, Dialect, Value};
use crate::{Cursor, IdKind, QuestionQuery, Reader, Result, Tally, TaskQuery};

const CONNECTIONS: usize = 4;

pub(super) struct SqliteReader {
    path: Arc<PathBuf>,
    /// Once the writer has gone, the board is not ours to write to.
    database: Weak<Database>,
    idle: Arc<Mutex<Vec<Connection>>>,
    turns: Arc<Semaphore>,
    is_blocking: bool,
}

impl SqliteReader {
    pub fn new(path: PathBuf, database: &Arc<Database>, is_blocking: bool) -> Self {
        Self {
            path: Arc::new(path),
            database: Arc::downgrade(database),
            idle: Arc::default(),
            turns: Arc::new(Semaphore::new(CONNECTIONS)),
            is_blocking,
        }
    }

    pub(super) fn database(&self) -> Option<Arc<Database>> {
        self.database.upgrade()
    }

    /// Look here before the tables, which by then have whatever has left.
    fn recent<T>(&self, look: impl FnOnce(&Recent) -> T) -> T {
        match self.database() {
            Some(database) => look(&database.recent()),
            None => look(&Recent::default()),
        }
    }

    /// Runs `query` with every commit in the tables.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let database = self.database.clone();
        self.read_tables(move |connection| {
            match database.upgrade().filter(|database| database.catch_up().is_err()) {
                Some(database) => database.preview(query),
                None => query(connection),
            }
        })
        .await
    }

    /// Runs `query` off the async threads, on the tables as they are.
    pub(super) async fn read_tables<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.turns.clone().acquire_owned().await;
        let (idle, path) = (self.idle.clone(), self.path.clone());
        let run = move || {
            let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
            let spare = idle().pop();
            let connection = spare.map_or_else(|| super::connect(&path), Ok)?;
            let result = query(&connection);
            idle().push(connection);
            drop(turn);
            result
        };
        if self.is_blocking {
            tokio::task::yield_now().await;
            return run();
        }
        tokio::task::spawn_blocking(run).await?
    }
}

fn record<T: Stored>(row: &Row<'_>, column: usize) -> Result<T> {
    unpack(body(row, column)?)
}

/// Like `select`, for rows whose first column is an event, up to [`PAGE_BYTES`].
pub(super) fn page<T>(
    connection: &Connection,
    sql: &str,
    params: &[&dyn ToSql],
    read: impl Fn(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut statement = connection.prepare_cached(sql)?;
    let mut found = statement.query(params)?;
    let (mut page, mut bytes) = (Vec::new(), 0);
    while bytes < PAGE_BYTES
        && let Some(row) = found.next()?
    {
        bytes += row.get_ref(0)?.as_bytes().map_or(0, <[u8]>::len);
        page.push(read(row)?);
    }
    Ok(page)
}

fn select_tasks<T>(
    connection: &Connection,
    query: &TaskQuery,
    sql: impl Fn(String) -> String,
    read: impl Fn(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    let (clauses, values) =
        task_sql::clauses(query, &Dialect { mark: '?', shun: "+", find: "instr" });
    let params = values.iter().map(|value| match value {
        Value::Text(text) => text as &dyn ToSql,
        Value::Number(number) => number,
    });
    select(connection, &sql(clauses), &params.collect::<Vec<_>>(), read)
}

fn tally(row: &Row<'_>) -> Result<Tally> {
    let (state, reason): (String, Option<String>) = (row.get(1)?, row.get(2)?);
    Ok(Tally {
        agent: row.get(0)?,
        state: parse_state(&state)?,
        reason: parse_reason(reason.as_deref()),
        count: row.get::<_, i64>(3)? as u64,
        since: Timestamp(row.get(4)?),
        oldest: id(row, 5, TaskId::parse)?,
    })
}

#[async_trait]
impl Reader for SqliteReader {
    async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Record>>> {
        let known: Vec<_> = self.recent(|recent| {
            let record = |key| Some(recent.get(key)?.map(|found| found.record.clone()));
            keys.iter().map(record).collect()
        });
        if known.iter().all(Option::is_some) {
            return Ok(known.into_iter().flatten().collect());
        }
        self.read_tables(move |connection| {
            let load = |key| Ok(rows::load(connection, key)?.map(|found| found.record));
            keys.iter().zip(known).map(|(key, known)| known.map_or_else(|| load(key), Ok)).collect()
        })
        .await
    }

    async fn complete(&self, kind: IdKind, prefix: String, limit: usize) -> Result<Vec<String>> {
        // `~` sorts after every character of an id.
        let sql = match kind {
            IdKind::Task => "SELECT id FROM tasks WHERE id BETWEEN ?1 AND ?1 || '~' LIMIT ?2",
            IdKind::Question => {
                "SELECT id FROM questions WHERE id BETWEEN ?1 AND ?1 || '~' LIMIT ?2"
            }
            IdKind::Thread => {
                "SELECT key FROM records WHERE kind = 'thread' AND key BETWEEN ?1 AND ?1 || '~' LIMIT ?2"
            }
        };
        self.read(move |connection| {
            select(connection, sql, params![prefix, limit as i64], |row| Ok(row.get(0)?))
        })
        .await
    }

    async fn tasks(&self, query: TaskQuery) -> Result<Vec<(Cursor, Task)>> {
        let sql = |clauses| format!("SELECT row, body FROM tasks {clauses}");
        let read = |row: &Row<'_>| Ok((row.get::<_, i64>(0)? as u64, record(row, 1)?));
        self.read(move |connection| select_tasks(connection, &query, sql, read)).await
    }

    async fn count(&self, query: TaskQuery) -> Result<u64> {
        let sql = |clauses| format!("SELECT count(*) FROM (SELECT 1 FROM tasks {clauses})");
        let read = |row: &Row<'_>| Ok(row.get::<_, i64>(0)? as u64);
        let counts = self.read(move |connection| select_tasks(connection, &query, sql, read));
        Ok(counts.await?.into_iter().sum())
    }

    async fn census(&self) -> Result<Vec<Tally>> {
        // Beside one `min`, SQLite takes a bare column from the row that has the minimum.
        let sql = "SELECT agent, state, reason, count(*), min(since), id
                   FROM tasks INDEXED BY tasks_by_state
                   WHERE state IN ('queued', 'running', 'waiting') GROUP BY agent, state, reason";
        self.read(|connection| select(connection, sql, params![], tally)).await
    }

    async fn questions(&self, query: QuestionQuery, limit: usize) -> Result<Vec<Question>> {
        let (root, task) = match query {
            QuestionQuery::Inbox => (None, None),
            QuestionQuery::Tree(root) => (Some(root.to_string()), None),
            QuestionQuery::Task { root, task } => (Some(root.to_string()), Some(task.to_string())),
        };
        let (limit, read) = (limit as i64, |row: &Row<'_>| record(row, 0));
        self.read(move |connection| match root {
            None => {
                let sql = "SELECT body FROM questions WHERE in_inbox = 1 ORDER BY row LIMIT ?";
                select(connection, sql, params![limit], read)
            }
            Some(root) => {
                let sql = "SELECT body FROM questions
                           WHERE root = (SELECT row FROM tasks WHERE id = ?1) AND (?2 IS NULL OR task = ?2)
                           ORDER BY row LIMIT ?3";
                select(connection, sql, params![root, task, limit], read)
            }
        })
        .await
    }

    async fn memos(&self, task: TaskId) -> Result<Vec<(String, Memo)>> {
        let sql = "SELECT key, body FROM memos WHERE task = (SELECT row FROM tasks WHERE id = ?)";
        let Tail { items: mut memos, is_whole } = self.recent(|recent| recent.memos(task));
        if !is_whole {
            let read = |row: &Row<'_>| Ok((row.get(0)?, record(row, 1)?));
            let stored = move |it: &Connection| select(it, sql, params![task.to_string()], read);
            memos.extend(self.read_tables(stored).await?);
        }
        // Of two copies of a memo, the recent one comes first and stays.
        memos.sort_by_key(|(_, memo)| memo.order);
        memos.dedup_by(|(a, one), (b, other)| (a, one.body.kind()) == (b, other.body.kind()));
        Ok(memos)
    }

    async fn notes(
        &self,
        prefix: String,
        after: String,
        limit: usize,
    ) -> Result<Vec<(String, Note)>> {
        let sql = "SELECT key, body FROM records
                   WHERE kind = 'note' AND key > ?1 AND key < ?2 ORDER BY key LIMIT ?3";
        let (after, before) = between(prefix, after);
        self.read(move |connection| {
            select(connection, sql, params![after, before, signed(limit)], |row| {
                Ok((row.get(0)?, record(row, 1)?))
            })
        })
        .await
    }

    async fn events(&self, task: TaskId, after: u64, limit: usize) -> Result<Vec<Event>> {
        let sql = "SELECT body FROM events
                   WHERE task = (SELECT row FROM tasks WHERE id = ?) AND seq > ? ORDER BY seq LIMIT ?";
        let tail = self.recent(|recent| recent.events(task, after, limit, |_| true));
        if tail.is_whole {
            return Ok(tail.items);
        }
        let stored = self.read_tables(move |connection| {
            page(connection, sql, params![task.to_string(), signed(after), signed(limit)], |row| {
                body(row, 0)
            })
        });
        let mut events: Vec<Event> = stored.await?;
        // A page that was cut short does not reach the tail.
        for event in tail.items {
            if events.len() < limit && events.last().is_none_or(|last| last.seq + 1 == event.seq) {
                events.push(event);
            }
        }
        Ok(events)
    }

    async fn conversations(&self, tasks: Vec<TaskId>) -> Result<Vec<Vec<Event>>> {
        let sql = "SELECT body FROM events
                   WHERE task = (SELECT row FROM tasks WHERE id = ?) AND for_caller ORDER BY seq";
        let tails: Vec<_> = self.recent(|recent| {
            let tail = |task: &TaskId| recent.events(*task, 0, usize::MAX, Event::is_for_caller);
            tasks.iter().map(tail).collect()
        });
        if tails.iter().all(|tail| tail.is_whole) {
            return Ok(tails.into_iter().map(|tail| tail.items).collect());
        }
        self.read_tables(move |connection| {
            let of = |(task, tail): (TaskId, Tail<Event>)| {
                let mut events: Vec<Event> =
                    select(connection, sql, params![task.to_string()], |row| body(row, 0))?;
                let last = events.last().map_or(0, |last| last.seq);
                events.extend(tail.items.into_iter().filter(|event| event.seq > last));
                Ok(events)
            };
            tasks.into_iter().zip(tails).map(of).collect()
        })
        .await
    }

    async fn feed(&self, after: Cursor, limit: usize) -> Result<Vec<(Cursor, String, Event)>> {
        let sql = "SELECT events.body, events.row, agent FROM events JOIN tasks ON tasks.row = task
                   WHERE events.row > ? ORDER BY events.row LIMIT ?";
        self.read(move |connection| {
            page(connection, sql, params![signed(after), limit as i64], |row| {
                Ok((row.get::<_, i64>(1)? as u64, row.get(2)?, body(row, 0)?))
            })
        })
        .await
    }

    async fn feed_end(&self) -> Result<Cursor> {
        let sql = super::FEED_END;
        self.read(
            |connection| Ok(connection.query_row(sql, [], |row| row.get::<_, i64>(0))? as u64),
        )
        .await
    }
}
