//! Reads a whole board, to move it to another store.

use std::fs::File;
use std::path::Path;

use parlor_board::{Event, Key, Memo, Record, Stored, TaskId};
use rusqlite::{Connection, Row};

use super::rows::{body, id};
use crate::blobs::BlobFolder;
use crate::layout::{key_of, unpack};
use crate::{Error, Result};

/// A SQLite board that no hub is using. Its folder is locked until this is dropped.
pub struct Export {
    connection: Connection,
    pub(crate) blobs: BlobFolder,
    is_repeatable: bool,
    _lock: File,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub tasks: u64,
    pub questions: u64,
    pub events: u64,
    /// Of every kind, tasks and questions included.
    pub records: u64,
}

/// The numbers are places in lists, and 0 for a record that is in none.
pub(crate) enum Item {
    Record(i64, Key, Record),
    Event(i64, Box<Event>),
}

type Read = fn(&Row<'_>) -> Result<Item>;

impl Export {
    pub fn open(folder: &Path) -> Result<Self> {
        let (lock, connection, blobs) = super::take(folder)?;
        Ok(Self { connection, blobs, is_repeatable: true, _lock: lock })
    }

    /// A board that began as this one and has moved on is then refused, not taken for this one.
    pub(crate) fn unrepeatable(self) -> Self {
        Self { is_repeatable: false, ..self }
    }

    pub(crate) fn feed_end(&self) -> Result<i64> {
        Ok(self.connection.query_row(super::FEED_END, [], |row| row.get(0))?)
    }

    pub(crate) fn counts(&self) -> Result<Counts> {
        counts(&self.connection)
    }

    /// Tells this board, as it stands, from any other.
    pub(crate) fn stamp(&self) -> Result<String> {
        if !self.is_repeatable {
            return Ok(rand::random::<u128>().to_string());
        }
        let sql = "SELECT format('%s/%d', (SELECT id FROM tasks ORDER BY row LIMIT 1),
                       (SELECT max(row) FROM events))";
        Ok(self.connection.query_row(sql, [], |row| row.get(0))?)
    }

    /// Gives everything to `take`, each list in its order, until that returns false.
    pub(crate) fn read(&self, mut take: impl FnMut(Item) -> bool) -> Result<()> {
        let tables: [(&str, Read); 5] = [
            ("SELECT body, 'task', id, row FROM tasks ORDER BY row", record),
            ("SELECT body, 'question', id, row FROM questions ORDER BY row", record),
            ("SELECT body, kind, key, 0 FROM records", record),
            ("SELECT memos.body, kind, key, id FROM memos JOIN tasks ON tasks.row = task", memo),
            ("SELECT body, row FROM events ORDER BY row", event),
        ];
        for (sql, read) in tables {
            for item in self.connection.prepare(sql)?.query_and_then([], read)? {
                if !take(item?) {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

pub(crate) fn counts(connection: &Connection) -> Result<Counts> {
    let count = |table: &str| {
        let sql = format!("SELECT count(*) FROM {table}");
        connection.query_row(&sql, [], |row| Ok(row.get::<_, i64>(0)? as u64))
    };
    let (tasks, questions) = (count("tasks")?, count("questions")?);
    let records = tasks + questions + count("memos")? + count("records")?;
    Ok(Counts { tasks, questions, events: count("events")?, records })
}

fn record(row: &Row<'_>) -> Result<Item> {
    let key = key_of(&row.get::<_, String>(1)?, row.get(2)?)?;
    Ok(Item::Record(row.get(3)?, key, body(row, 0)?))
}

fn memo(row: &Row<'_>) -> Result<Item> {
    let memo: Memo = unpack(body(row, 0)?)?;
    if memo.body.kind().as_str() != row.get::<_, String>(1)? {
        return Err(Error::Damaged("a memo is filed under another kind".to_owned()));
    }
    let key = Key::Memo(id(row, 3, TaskId::parse)?, memo.body.kind(), row.get(2)?);
    Ok(Item::Record(0, key, memo.into_record()))
}

fn event(row: &Row<'_>) -> Result<Item> {
    Ok(Item::Event(row.get(1)?, body(row, 0)?))
}
