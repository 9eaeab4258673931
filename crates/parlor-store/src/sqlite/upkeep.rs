use std::collections::BTreeSet;
use std::time::Duration;

use async_trait::async_trait;
use parlor_board::TaskId;
use rusqlite::{Connection, ToSql, params};

use super::reader::SqliteReader;
use super::rows::{body, select};
use crate::layout::{key_of, signed};
use crate::upkeep::blob_ids;
use crate::{Result, Shelf, Shelved, Upkeep};

/// Tasks and questions only repeat what is in events.
pub(super) const ALL_BODIES: &str = "SELECT body FROM events
    UNION ALL SELECT body FROM memos UNION ALL SELECT body FROM records";

pub(super) fn each_body(
    connection: &Connection,
    sql: &str,
    params: &[&dyn ToSql],
    mut take: impl FnMut(&str),
) -> Result<()> {
    let mut statement = connection.prepare_cached(sql)?;
    let mut found = statement.query(params)?;
    while let Some(row) = found.next()? {
        take(row.get_ref(0)?.as_str().unwrap_or_default());
    }
    Ok(())
}

/// Deletes a task with all that is filed under its row.
pub(super) fn delete_task(connection: &Connection, id: &str, version: i64) -> Result<usize> {
    for sql in [
        "DELETE FROM events WHERE task = (SELECT row FROM tasks WHERE id = ?)",
        "DELETE FROM memos WHERE task = (SELECT row FROM tasks WHERE id = ?)",
        "DELETE FROM questions WHERE root = (SELECT row FROM tasks WHERE id = ?)",
    ] {
        connection.prepare_cached(sql)?.execute([id])?;
    }
    let sql = "DELETE FROM tasks WHERE id = ? AND version = ?";
    Ok(connection.prepare_cached(sql)?.execute(params![id, version])?)
}

#[async_trait]
impl Upkeep for SqliteReader {
    async fn browse(&self, shelf: Shelf, after: String, limit: usize) -> Result<Vec<Shelved>> {
        let sql = "SELECT key, body FROM records WHERE kind = ? AND key > ? ORDER BY key LIMIT ?";
        self.read(move |connection| {
            select(connection, sql, params![shelf.kind(), after, signed(limit)], |row| {
                let name: String = row.get(0)?;
                Ok(Shelved {
                    key: key_of(shelf.kind(), name.clone())?,
                    name,
                    record: body(row, 1)?,
                })
            })
        })
        .await
    }

    async fn blobs_of(&self, tasks: Vec<TaskId>) -> Result<BTreeSet<String>> {
        let sql = "SELECT body FROM events WHERE task = (SELECT row FROM tasks WHERE id = ?1)
                   UNION ALL
                   SELECT body FROM memos WHERE task = (SELECT row FROM tasks WHERE id = ?1)";
        self.read(move |connection| {
            let mut ids = BTreeSet::new();
            for task in tasks {
                let take = |body: &str| ids.extend(blob_ids(body).map(str::to_owned));
                each_body(connection, sql, params![task.to_string()], take)?;
            }
            Ok(ids)
        })
        .await
    }

    async fn unnamed(&self, mut ids: BTreeSet<String>) -> Result<BTreeSet<String>> {
        self.read(move |connection| {
            let strike = |body: &str| blob_ids(body).for_each(|id| _ = ids.remove(id));
            each_body(connection, ALL_BODIES, params![], strike)?;
            Ok(ids)
        })
        .await
    }

    /// Deleted rows are overwritten, but the journal and the log have older copies. Emptying the log
    /// keeps the writer waiting, so a long reader is not waited for.
    async fn scrub(&self) -> Result<()> {
        let database = self.database();
        self.read_tables(move |connection| {
            database.map_or(Ok(()), |database| database.wipe_journal())?;
            connection.busy_timeout(Duration::from_millis(250))?;
            let emptied = ["PASSIVE", "TRUNCATE"].into_iter().try_for_each(|mode| {
                connection.query_row(&format!("PRAGMA wal_checkpoint({mode})"), [], |_| Ok(()))
            });
            connection.busy_timeout(super::BUSY_PATIENCE)?;
            Ok(emptied?)
        })
        .await
    }
}
