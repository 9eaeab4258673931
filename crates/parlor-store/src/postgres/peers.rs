use std::collections::HashSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::TryFutureExt;
use parlor_board::Timestamp;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::Row;
use tokio_util::task::AbortOnDropHandle;

use super::pool::{Connection, PATIENCE, Pool, Role, Server, by};
use super::rows::{only, task_id, unescape, unsigned};
use crate::layout::{parse_state, signed};
use crate::{Cursor, Latest, News, Peers, Result};

/// The most events that one call looks at.
const STRIDE: i64 = 10_000;
const RECONNECT: Duration = Duration::from_millis(500);
/// After so long a silence, the listener checks that its server is still there.
const QUIET: Duration = Duration::from_secs(20);

/// The first row tells how the board stands, and each of the others of one event.
const NEWS: &str = "
    WITH RECURSIVE ready (agent) AS (
        (SELECT agent FROM tasks WHERE ready_at IS NOT NULL ORDER BY agent, priority LIMIT 1)
        UNION ALL
        SELECT (SELECT agent FROM tasks WHERE ready_at IS NOT NULL AND agent > ready.agent
                ORDER BY agent, priority LIMIT 1)
        FROM ready WHERE agent IS NOT NULL
    )
    SELECT NULL, events, NULL, (extract(epoch FROM clock_timestamp()) * 1000)::bigint,
        (SELECT due_at FROM records WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1),
        ARRAY(SELECT agent FROM ready WHERE agent IS NOT NULL)
    FROM head WHERE only_row
    UNION ALL
    (SELECT task, seq, state, turn, NULL, NULL FROM events
     WHERE row > $1 AND row <= $2 AND node <> $3 ORDER BY row DESC)";

pub(super) struct PostgresPeers {
    server: Arc<Server>,
    node: String,
    /// Its own, so that news never waits behind a slow reader.
    pool: Pool,
    bell: Arc<Notify>,
    listener: OnceLock<AbortOnDropHandle<()>>,
}

impl PostgresPeers {
    pub fn new(server: Arc<Server>, node: String) -> Self {
        let pool = Pool::new(&server, Role::News, 1);
        Self { server, node, pool, bell: Arc::default(), listener: OnceLock::new() }
    }
}

/// Rings `bell` for each commit of another node, until the connection is lost.
async fn listen(server: &Arc<Server>, node: &str, bell: &Notify) -> Result<()> {
    let mut connection = by(Instant::now() + PATIENCE, server.connect(Role::Reader)).await?;
    let Connection { client, heard, .. } = &mut connection;
    let subscribe =
        || by(Instant::now() + PATIENCE, client.batch_execute("LISTEN parlor").err_into());
    subscribe().await?;
    // For whatever happened while nobody listened.
    bell.notify_one();
    loop {
        match timeout(QUIET, heard.recv()).await {
            Ok(Some(sender)) if sender == node => {}
            Ok(Some(_)) => bell.notify_one(),
            Ok(None) => return Ok(()),
            Err(_quiet) => subscribe().await?,
        }
    }
}

fn latest(row: &Row) -> Result<Latest> {
    Ok(Latest {
        task: task_id(row, 0)?,
        seq: unsigned(row, 1)?,
        state: parse_state(row.try_get(2)?)?,
        turn: unsigned(row, 3)? as u32,
    })
}

#[async_trait]
impl Peers for PostgresPeers {
    async fn rung(&self) {
        self.listener.get_or_init(|| {
            let (server, node, bell) = (self.server.clone(), self.node.clone(), self.bell.clone());
            AbortOnDropHandle::new(self.server.runtime.spawn(async move {
                loop {
                    // The node learns of an outage from its other calls.
                    let _ = listen(&server, &node, &bell).await;
                    sleep(RECONNECT).await;
                }
            }))
        });
        self.bell.notified().await;
    }

    async fn news(&self, after: Option<Cursor>) -> Result<News> {
        let from = after.map_or(i64::MAX, signed);
        let until = from.saturating_add(STRIDE);
        let found = self.pool.query(NEWS, &[&from, &until, &self.node]).await?;
        let board = only(&found)?;
        let end: i64 = board.try_get(1)?;
        let mut tasks = found[1..].iter().map(latest).collect::<Result<Vec<_>>>()?;
        let mut seen = HashSet::new();
        tasks.retain(|latest| seen.insert(latest.task));
        tasks.reverse();
        let agents: Vec<&str> = board.try_get(5)?;
        Ok(News {
            now: Timestamp(board.try_get(3)?),
            cursor: end.min(until) as u64,
            is_cut_short: end > until,
            tasks,
            agents_with_ready_tasks: agents.into_iter().map(unescape).collect(),
            next_due: board.try_get::<_, Option<i64>>(4)?.map(Timestamp),
        })
    }
}
