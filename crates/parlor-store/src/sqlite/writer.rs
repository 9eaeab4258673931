use std::fs::File;

use async_trait::async_trait;
use parlor_board::{Key, TaskId, Timestamp};
use rusqlite::{Connection, Row, TransactionBehavior, params};

use super::rows::{self, id, select};
use crate::lanes::take_turns;
use crate::layout::key_of;
use crate::{Commit, Result, Versioned, Writer};

pub(super) struct SqliteWriter {
    connection: Connection,
    _lock: File,
}

impl SqliteWriter {
    pub fn new(connection: Connection, lock: File) -> Self {
        Self { connection, _lock: lock }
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
        select(&self.connection, sql, params, |row| id(row, 0, TaskId::parse))
    }
}

#[async_trait]
impl Writer for SqliteWriter {
    async fn load(&mut self, keys: &[Key]) -> Result<Vec<Option<Versioned>>> {
        keys.iter().map(|key| rows::load(&self.connection, key)).collect()
    }

    async fn commit(&mut self, Commit { version, writes, events, .. }: &Commit<'_>) -> Result<()> {
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let store = |write| rows::store(&transaction, write, *version as i64);
        // Other rows name their tasks, so those are written first and deleted last.
        let (tasks, others): (Vec<_>, Vec<_>) =
            writes.iter().partition(|write| matches!(write.key, Key::Task(_)));
        let (kept, deleted): (Vec<_>, Vec<_>) =
            tasks.into_iter().partition(|write| write.after.is_some());
        kept.into_iter().chain(others).try_for_each(store)?;
        events.iter().try_for_each(|event| rows::append(&transaction, event))?;
        deleted.into_iter().try_for_each(store)?;
        Ok(transaction.commit()?)
    }

    async fn timers(&mut self, limit: usize) -> Result<Vec<(Timestamp, Key)>> {
        let sql = "SELECT due_at, 'task', id FROM tasks WHERE due_at IS NOT NULL
                   UNION ALL SELECT due_at, 'question', id FROM questions WHERE due_at IS NOT NULL
                   UNION ALL SELECT due_at, kind, key FROM records WHERE due_at IS NOT NULL
                   ORDER BY 1 LIMIT ?";
        select(&self.connection, sql, params![limit as i64], |row: &Row<'_>| {
            let key = key_of(&row.get::<_, String>(1)?, row.get(2)?)?;
            Ok((Timestamp(row.get(0)?), key))
        })
    }

    async fn ready(
        &mut self,
        agent: &str,
        last_lane: &str,
        limit: usize,
    ) -> Result<Vec<(TaskId, String)>> {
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

    async fn running(&mut self) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM tasks WHERE state = 'running'";
        select(&self.connection, sql, params![], |row| id(row, 0, TaskId::parse))
    }
}
