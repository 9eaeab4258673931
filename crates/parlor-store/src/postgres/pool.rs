//! Connections that come back by themselves, and calls that always end.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::try_join;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio::time::{Instant, timeout_at};
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Row, Statement};
use tokio_util::task::AbortOnDropHandle;

use super::address::Address;
use crate::{Error, Result};

/// For a whole call: waiting for a connection, making it, and the answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);

pub(super) type Params<'a> = [&'a (dyn ToSql + Sync)];

/// A plan is kept for as long as its connection, and one made while a table was small would scan it
/// whole once it is large. Plain index scans also mark dead entries, so that the next skips them.
const EVERY_SESSION: &str = "
    SET search_path = parlor;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', FALSE)
    WHERE current_setting('synchronous_commit') <> 'remote_apply';
    SET idle_in_transaction_session_timeout = '2s';
    SET idle_session_timeout = 0;
    SET jit = off;
    SET max_parallel_workers_per_gather = 0;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;";

/// For a session that runs the same few statements all the time, each in the order of an index.
const FIXED_PLANS: &str = "SET plan_cache_mode = force_generic_plan; SET enable_sort = off";

/// Keys of advisory locks. The first is "PRLR".
pub(super) const SCHEMA_LOCK: i32 = 0x5052_4c52;
/// Every running node holds a share of it.
pub(super) const NODES_LOCK: i32 = SCHEMA_LOCK + 1;

#[derive(Clone, Copy)]
pub(super) enum Role {
    Reader,
    News,
    /// With the key of a lock that is this writer's alone.
    Writer(i64),
    /// Changes the schema, or moves a board.
    Mover,
}

impl Role {
    fn settings(self) -> String {
        match self {
            Self::Reader => "SET statement_timeout = '5s'".to_owned(),
            Self::News => format!("SET statement_timeout = '5s'; {FIXED_PLANS}"),
            // A writer's new session waits out its old one, so that a commit that was given up on
            // has happened by then or never will. An idle one may not know that its client is gone.
            Self::Writer(own) => format!(
                "SET lock_timeout = '4s'; SET statement_timeout = '1min';
                 SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
                 WHERE locktype = 'advisory' AND classid::bigint << 32 | objid::bigint = {own}
                     AND granted AND state LIKE 'idle%';
                 SELECT pg_advisory_lock({own}), pg_advisory_lock_shared({NODES_LOCK});
                 {FIXED_PLANS}"
            ),
            Self::Mover => "SET lock_timeout = 0; SET statement_timeout = 0;
                            SET idle_in_transaction_session_timeout = '1min'"
                .to_owned(),
        }
    }
}

pub(super) struct Server {
    pub address: Address,
    pub runtime: Handle,
}

pub(super) struct Connection {
    pub client: Client,
    /// The payloads of notifications. It closes with the connection.
    pub heard: mpsc::UnboundedReceiver<String>,
    statements: HashMap<&'static str, Statement>,
    in_transaction: bool,
    _driver: AbortOnDropHandle<()>,
}

impl Server {
    pub fn new(address: Address) -> Self {
        Self { address, runtime: Handle::current() }
    }

    pub async fn connect(self: &Arc<Self>, role: Role) -> Result<Connection> {
        let server = self.clone();
        let connect = async move {
            let mut failure = None;
            for mode in server.address.modes {
                match server.connect_in(*mode, role).await {
                    Ok(connection) => return Ok(connection),
                    Err(error) => failure.get_or_insert(error),
                };
            }
            Err(failure.unwrap_or_else(silence))
        };
        AbortOnDropHandle::new(self.runtime.spawn(connect)).await?
    }

    async fn connect_in(&self, mode: SslMode, role: Role) -> Result<Connection> {
        let mut config = self.address.config.clone();
        let (client, mut socket) = config.ssl_mode(mode).connect(self.address.tls.clone()).await?;
        let (tell, heard) = mpsc::unbounded_channel();
        let driver = AbortOnDropHandle::new(self.runtime.spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    let _ = tell.send(notification.payload().to_owned());
                }
            }
        }));
        client.batch_execute(&format!("{EVERY_SESSION}{}", role.settings())).await?;
        let statements = HashMap::new();
        Ok(Connection { client, heard, statements, in_transaction: false, _driver: driver })
    }
}

impl Connection {
    async fn prepared(&mut self, sql: &'static str) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.client.prepare(sql).await?;
        self.statements.insert(sql, statement.clone());
        Ok(statement)
    }
}

fn silence() -> Error {
    Error::Unavailable("PostgreSQL did not answer in time".to_owned())
}

pub(super) async fn by<T>(deadline: Instant, work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout_at(deadline, work).await.map_err(|_| silence())?
}

pub(super) struct Pool {
    server: Arc<Server>,
    role: Role,
    idle: Mutex<Vec<Connection>>,
    turns: Semaphore,
}

impl Pool {
    pub fn new(server: &Arc<Server>, role: Role, size: usize) -> Self {
        Self { server: server.clone(), role, idle: Mutex::default(), turns: Semaphore::new(size) }
    }

    /// One connection to the same server, with no limit on a statement's time.
    pub fn mover(&self) -> Self {
        Self::new(&self.server, Role::Mover, 1)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn lease(&self) -> Result<Lease<'_>> {
        let deadline = Instant::now() + PATIENCE;
        by(deadline, async {
            let turn = self.turns.acquire().await.map_err(|_| silence())?;
            let spare = std::iter::from_fn(|| self.idle().pop()).find(|it| !it.client.is_closed());
            let connection = match spare {
                Some(connection) => connection,
                None => self.server.connect(self.role).await?,
            };
            Ok(Lease { pool: self, connection: Some(connection), deadline, _turn: turn })
        })
        .await
    }

    pub async fn query(&self, sql: &'static str, params: &Params<'_>) -> Result<Vec<Row>> {
        self.lease().await?.query(sql, params).await
    }
}

/// The use of one connection. A call that fails closes it, which ends any transaction.
pub(super) struct Lease<'a> {
    pub deadline: Instant,
    pool: &'a Pool,
    connection: Option<Connection>,
    _turn: SemaphorePermit<'a>,
}

impl Lease<'_> {
    fn connection(&mut self) -> Result<(Instant, &mut Connection)> {
        Ok((self.deadline, self.connection.as_mut().ok_or_else(silence)?))
    }

    fn settle<T>(&mut self, outcome: Result<T>) -> Result<T> {
        if outcome.is_err() {
            self.connection = None;
            // Whatever broke this one has probably broken the rest.
            self.pool.idle().clear();
        }
        outcome
    }

    pub async fn query(&mut self, sql: &'static str, params: &Params<'_>) -> Result<Vec<Row>> {
        let (deadline, connection) = self.connection()?;
        let outcome = by(deadline, async {
            let statement = connection.prepared(sql).await?;
            Ok(connection.client.query(&statement, params).await?)
        });
        let outcome = outcome.await;
        self.settle(outcome)
    }

    /// Plans the query afresh, for these very values.
    pub async fn query_once(
        &mut self,
        sql: &str,
        params: &[(&(dyn ToSql + Sync), Type)],
    ) -> Result<Vec<Row>> {
        let (deadline, Connection { client, .. }) = self.connection()?;
        let outcome = by(deadline, async { Ok(client.query_typed(sql, params).await?) }).await;
        self.settle(outcome)
    }

    /// Runs statements in the open transaction, which it begins if there is none. The transaction
    /// outlives the lease, and lasts until [`Self::conclude`].
    pub async fn transact(&mut self, script: &str) -> Result<()> {
        let (deadline, Connection { client, in_transaction, .. }) = self.connection()?;
        let begin = if std::mem::replace(in_transaction, true) { "" } else { "BEGIN;" };
        let script = format!("{begin}{script}");
        let outcome = by(deadline, async { Ok(client.batch_execute(&script).await?) }).await;
        self.settle(outcome)
    }

    /// Runs a query and commits, in one round trip, whether or not a transaction is open.
    pub async fn conclude(&mut self, sql: &'static str, params: &Params<'_>) -> Result<Vec<Row>> {
        let (deadline, connection) = self.connection()?;
        if !connection.in_transaction {
            return self.query(sql, params).await;
        }
        let outcome = by(deadline, async {
            let statement = connection.prepared(sql).await?;
            let Connection { client, in_transaction, .. } = connection;
            *in_transaction = false;
            // Requests are sent in the order in which they are first polled.
            Ok(try_join(client.query(&statement, params), client.batch_execute("COMMIT")).await?.0)
        });
        let outcome = outcome.await;
        self.settle(outcome)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.pool.idle().extend(self.connection.take());
    }
}
