use std::fs::File;
use std::sync::Arc;

use async_trait::async_trait;
use parlor_board::{Key, TaskId, Timestamp};
use rusqlite::{Connection, Row, params};

use super::database::Database;
use super::rows::{id, select};
use crate::lanes::take_turns;
use crate::layout::key_of;
use crate::{Commit, Result, Versioned, Writer};

pub(super) struct SqliteWriter {
    pub database: Arc<Database>,
    pub is_simulated: bool,
    pub _lock: File,
}

impl Drop for SqliteWriter {
    /// People copy `board.db` alone, and expect it to be whole once the hub has stopped.
    fn drop(&mut self) {
        if !self.is_simulated {
            let _ = self.database.wipe_journal();
            let checkpoint = |it: &Connection| Ok(it.execute_batch("PRAGMA wal_checkpoint")?);
            let _ = self.database.query(checkpoint);
        }
    }
}

/// The tasks that lack only a runner.
struct Ready<'a> {
    connection: &'a Connection,
}

impl Ready<'_> {
    fn pick(&self, agent: &str, last_lane: &str, limit: usize) -> Result<Vec<(TaskId, String)>> {
        let (mut picked, mut above) = (Vec::new(), i64::MAX);
        while picked.len() < limit
            && let Some(priority) = self.next_priority(agent, above)?
        {
            let wanted = limit - picked.len();
            let lanes = self.lanes(agent, priority, last_lane, wanted)?;
            // Every other lane gives at least one.
            let most = wanted + 1 - lanes.len();
            let mut queues = Vec::new();
            for lane in lanes {
                let tasks = self.oldest(agent, priority, &lane, most)?;
                queues.push((lane, tasks));
            }
            picked.extend(take_turns(queues, wanted));
            above = priority;
        }
        Ok(picked)
    }

    /// The highest priority below `above` that has ready tasks.
    fn next_priority(&self, agent: &str, above: i64) -> Result<Option<i64>> {
        let sql = "SELECT max(priority) FROM tasks
                   WHERE agent = ? AND priority < ? AND ready_at IS NOT NULL";
        Ok(self
            .connection
            .prepare_cached(sql)?
            .query_row(params![agent, above], |row| row.get(0))?)
    }

    /// Up to `limit` lanes, going round from the one after `last`.
    fn lanes(&self, agent: &str, priority: i64, last: &str, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT min(lane) FROM tasks
                   WHERE agent = ? AND priority = ? AND lane > ? AND ready_at IS NOT NULL";
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut after = |lane: &str| {
            statement
                .query_row(params![agent, priority, lane], |row| row.get::<_, Option<String>>(0))
        };
        let mut lanes: Vec<String> = Vec::new();
        while lanes.len() < limit {
            let next = match after(lanes.last().map_or(last, String::as_str))? {
                None => after("")?,
                next => next,
            };
            match next {
                Some(lane) if lanes.first() != Some(&lane) => lanes.push(lane),
                _ => break,
            }
        }
        Ok(lanes)
    }

    fn oldest(&self, agent: &str, priority: i64, lane: &str, limit: usize) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM tasks
                   WHERE agent = ? AND priority = ? AND lane = ? AND ready_at IS NOT NULL
                   ORDER BY ready_at, row LIMIT ?";
        let params = params![agent, priority, lane, limit as i64];
        select(self.connection, sql, params, |row| id(row, 0, TaskId::parse))
    }
}

#[async_trait]
impl Writer for SqliteWriter {
    async fn load(&mut self, keys: &[Key]) -> Result<Vec<Option<Versioned>>> {
        self.database.load(keys)
    }

    async fn commit(&mut self, commit: &Commit<'_>) -> Result<()> {
        self.database.commit(commit)
    }

    async fn rest(&mut self) {
        // The next call meets the same error, and has someone to tell.
        let _ = self.database.catch_up();
    }

    async fn timers(&mut self, limit: usize) -> Result<Vec<(Timestamp, Key)>> {
        let sql = "SELECT due_at, 'task', id FROM tasks WHERE due_at IS NOT NULL
                   UNION ALL SELECT due_at, 'question', id FROM questions WHERE due_at IS NOT NULL
                   UNION ALL SELECT due_at, kind, key FROM records WHERE due_at IS NOT NULL
                   ORDER BY 1 LIMIT ?";
        let timer = |row: &Row<'_>| {
            let key = key_of(&row.get::<_, String>(1)?, row.get(2)?)?;
            Ok((Timestamp(row.get(0)?), key))
        };
        self.database.query(|connection| select(connection, sql, params![limit as i64], timer))
    }

    async fn ready(
        &mut self,
        agent: &str,
        last_lane: &str,
        limit: usize,
    ) -> Result<Vec<(TaskId, String)>> {
        self.database.query(|connection| Ready { connection }.pick(agent, last_lane, limit))
    }

    async fn running(&mut self) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM tasks WHERE state = 'running'";
        let read = |row: &Row<'_>| id(row, 0, TaskId::parse);
        self.database.query(|connection| select(connection, sql, params![], read))
    }
}
