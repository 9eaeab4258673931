use std::collections::BTreeSet;
use std::time::Duration;

use async_trait::async_trait;
use parlor_board::TaskId;

use super::pool::Params;
use super::reader::PostgresReader;
use super::rows::{body, escape, unescape};
use crate::layout::{key_of, signed};
use crate::{Result, Shelf, Shelved, Upkeep};

/// For a query that reads every body.
const PATIENCE: Duration = Duration::from_secs(3_600);

impl PostgresReader {
    /// On a connection of its own, since it may take long.
    async fn search(&self, sql: &'static str, params: &Params<'_>) -> Result<BTreeSet<String>> {
        let pool = self.0.mover();
        let mut lease = pool.lease().await?;
        lease.deadline += PATIENCE;
        lease.query(sql, params).await?.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }
}

#[async_trait]
impl Upkeep for PostgresReader {
    async fn browse(&self, shelf: Shelf, after: String, limit: usize) -> Result<Vec<Shelved>> {
        let sql = "SELECT key, body FROM records WHERE key > $1 AND key < $2 ORDER BY key LIMIT $3";
        let kind = shelf.kind();
        // `0` is the character after the slash.
        let (after, before) = (format!("{kind}/{}", escape(&after)), format!("{kind}0"));
        self.select(sql, &[&after, &before, &signed(limit)], |row| {
            let name = unescape(&row.try_get::<_, &str>(0)?[kind.len() + 1..]);
            Ok(Shelved { key: key_of(kind, name.clone())?, name, record: body(row, 1)? })
        })
        .await
    }

    async fn blobs_of(&self, tasks: Vec<TaskId>) -> Result<BTreeSet<String>> {
        let sql = "SELECT DISTINCT run[1] FROM unnest($1::text[]) AS wanted (task), LATERAL (
                       SELECT body FROM events WHERE task = wanted.task
                       UNION ALL SELECT body FROM records
                       WHERE key > 'memo/' || wanted.task || '/' AND key < 'memo/' || wanted.task || '0'
                   ) AS bodies, regexp_matches(body, '[0-9a-f]{64,}', 'g') AS run
                   WHERE length(run[1]) = 64";
        let tasks: Vec<String> = tasks.iter().map(TaskId::to_string).collect();
        self.search(sql, &[&tasks]).await
    }

    async fn unnamed(&self, ids: BTreeSet<String>) -> Result<BTreeSet<String>> {
        let sql = "SELECT unnest($1::text[]) EXCEPT
                   SELECT run[1] FROM (SELECT body FROM events UNION ALL SELECT body FROM records) AS bodies,
                       regexp_matches(body, '[0-9a-f]{64,}', 'g') AS run";
        self.search(sql, &[&Vec::from_iter(ids)]).await
    }
}
