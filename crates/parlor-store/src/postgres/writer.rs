use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parlor_board::{Key, Record, TaskId, Timestamp};
use tokio_postgres::Row;

use super::Options;
use super::changes::{COMMIT, Changes, borrow};
use super::pool::{Pool, Role, Server};
use super::rows::{self, escape, path, task_id, unescape, unsigned};
use crate::lanes::take_turns;
use crate::layout::{Standing, in_inbox, place, signed};
use crate::{Commit, Error, Result, Versioned, Write, Writer};

/// A large commit gets one more second for each so many bytes.
const BYTES_A_SECOND: usize = 2 << 20;
pub(super) const LOCK_HEAD: &str = "SELECT FROM head WHERE only_row FOR UPDATE";

pub(super) struct PostgresWriter {
    /// Of one connection, so that every call is inside the transaction that excludes peers.
    pool: Pool,
    options: Options,
}

impl PostgresWriter {
    pub fn new(server: &Arc<Server>, options: Options) -> Self {
        let role = Role::Writer(rand::random_range(1 << 32..i64::MAX));
        Self { pool: Pool::new(server, role, 1), options }
    }
}

/// The reads are expected first, and then the writes.
fn changes(commit: &Commit<'_>) -> Result<Changes> {
    let mut changes = Changes::default();
    commit.reads.iter().for_each(|(key, version)| changes.expect(path(place(key)), *version));
    let (mut tasks, mut questions) = (0, 0);
    for Write { key, before, after } in &commit.writes {
        let path = path(place(key));
        changes.expect(path.clone(), before.map(|before| before.version));
        changes.write(path, *after)?;
        match (before.map(|before| &before.record), after) {
            (None, Some(Record::Task(task))) => {
                tasks += 1;
                changes.list_task(tasks, task);
            }
            (None, Some(Record::Question(question))) => {
                questions += 1;
                changes.list_question(questions, question);
            }
            (Some(Record::Task(old)), Some(Record::Task(task)))
                if Standing::of(old) != Standing::of(task) =>
            {
                changes.list_task(0, task);
            }
            (Some(Record::Question(old)), Some(Record::Question(question)))
                if in_inbox(old) != in_inbox(question) =>
            {
                changes.list_question(0, question);
            }
            (Some(Record::Question(_) | Record::Memo(_)), None) => {
                return Err(Error::Damaged(format!("{key:?} cannot take that change")));
            }
            _ => {}
        }
    }
    (1..).zip(commit.events).try_for_each(|(row, event)| changes.append(row, event))?;
    Ok(changes)
}

#[async_trait]
impl Writer for PostgresWriter {
    async fn load(&mut self, keys: &[Key]) -> Result<Vec<Option<Versioned>>> {
        rows::load(&self.pool, keys).await
    }

    async fn commit(&mut self, commit: &Commit<'_>) -> Result<()> {
        let changes = changes(commit);
        let mut lease = self.pool.lease().await?;
        let stale = match changes {
            Ok(changes) if changes.is_empty() => {
                let Changes { expected_keys: keys, expected_versions: versions, .. } = &changes;
                lease.conclude("SELECT * FROM stale($1, $2)", &[keys, versions]).await?
            }
            Ok(changes) => {
                lease.deadline += Duration::from_secs((changes.bytes / BYTES_A_SECOND) as u64);
                let arguments = changes.arguments(commit.version, &self.options)?;
                lease.conclude(COMMIT, &borrow(&arguments)).await?
            }
            Err(error) => return lease.conclude("SELECT", &[]).await.and(Err(error)),
        };
        if stale.is_empty() {
            return Ok(());
        }
        let read = commit.reads.iter().map(|(key, _)| *key);
        let keys: Vec<&Key> = read.chain(commit.writes.iter().map(|write| write.key)).collect();
        let key = |row: &Row| Ok(keys[unsigned(row, 0)? as usize - 1].clone());
        Err(Error::Conflict(stale.iter().map(key).collect::<Result<_>>()?))
    }

    async fn exclude_peers(&mut self) -> Result<()> {
        self.pool.lease().await?.transact(LOCK_HEAD).await
    }

    async fn timers(&mut self, limit: usize) -> Result<Vec<(Timestamp, Key)>> {
        let sql =
            "SELECT due_at, key FROM records WHERE due_at IS NOT NULL ORDER BY due_at LIMIT $1";
        let timer = |row: &Row| Ok((Timestamp(row.try_get(0)?), rows::key(row.try_get(1)?)?));
        self.pool.query(sql, &[&signed(limit)]).await?.iter().map(timer).collect()
    }

    async fn ready(
        &mut self,
        agent: &str,
        last_lane: &str,
        limit: usize,
    ) -> Result<Vec<(TaskId, String)>> {
        let (sql, agent, last_lane) =
            ("SELECT * FROM candidates($1, $2, $3)", escape(agent), escape(last_lane));
        let mut found = Vec::new();
        for row in self.pool.query(sql, &[&agent, &last_lane, &signed(limit)]).await? {
            found.push((row.try_get::<_, i32>(0)?, unescape(row.try_get(1)?), task_id(&row, 2)?));
        }
        let mut picked = Vec::new();
        for peers in found.chunk_by(|one, next| one.0 == next.0) {
            let lanes = peers.chunk_by(|one, next| one.1 == next.1);
            let lanes = lanes.map(|lane| (lane[0].1.clone(), lane.iter().map(|it| it.2).collect()));
            picked.extend(take_turns(lanes.collect(), limit - picked.len()));
        }
        Ok(picked)
    }

    async fn running(&mut self) -> Result<Vec<TaskId>> {
        let found = self.pool.query("SELECT id FROM tasks WHERE state = 'running'", &[]).await?;
        found.iter().map(|row| task_id(row, 0)).collect()
    }
}
