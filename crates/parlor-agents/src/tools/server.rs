//! One configured server: connected on first use, and again whenever it has died.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use parlor_hub::Hub;
use parlor_hub::board::TaskId;
use parlor_hub::local::retry;
use parlor_mcp::client::{self, Catalog, Client, Error, Exchange, Link};
use parlor_wire::frames::Report;
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::launch::launch;
use super::{ToolServer, Transport};
use crate::Launcher;

const MOST_HELD: usize = 1_024;

pub(super) struct Server {
    pub settings: ToolServer,
    launcher: Arc<Launcher>,
    /// The outcome of the last try to connect, and when it ended.
    connection: tokio::sync::Mutex<Option<(Connected, Instant)>>,
    /// What it last said of how to use it.
    instructions: Mutex<String>,
    /// Legacy calls that stay open, by task and key, while their question waits on the board.
    held: Mutex<HashMap<(TaskId, String), (Exchange, DropGuard)>>,
}

type Connected = Result<Arc<Client>, Error>;

impl Server {
    pub fn new(settings: ToolServer, launcher: Arc<Launcher>) -> Self {
        let (connection, instructions, held) = Default::default();
        Self { settings, launcher, connection, instructions, held }
    }

    pub async fn client(&self) -> Connected {
        let (asked, mut connection) = (Instant::now(), self.connection.lock().await);
        match &*connection {
            Some((Ok(client), _)) if !client.is_stale() => return Ok(client.clone()),
            // Those who waited for one try share its failure.
            Some((Err(error), ended)) if *ended > asked => return Err(error.clone()),
            _ => *connection = None,
        }
        let outcome = self.connect().await.map(Arc::new);
        let outcome = outcome.map_err(|error| Error::Unsent(error.to_string()));
        if let Ok(client) = &outcome {
            lock(&self.instructions).clone_from(&client.instructions);
        }
        *connection = Some((outcome.clone(), Instant::now()));
        outcome
    }

    async fn connect(&self) -> Result<Client, Error> {
        let program = match &self.settings.transport {
            Transport::Http(remote) => return Client::connect(Link::http(remote.clone())).await,
            Transport::Stdio(program) => program,
        };
        let start = || {
            launch(&self.launcher, &self.settings.table, program)
                .map_err(|error| Error::Unsent(format!("the server could not be started: {error}")))
        };
        match Client::connect(start()?).await {
            Err(Error::Lost(_) | Error::Unsent(_)) => Client::connect_legacy(start()?).await,
            outcome => outcome,
        }
    }

    /// For what changes nothing, and so may be tried again on a new connection.
    async fn read<T, F>(&self, work: impl Fn(Arc<Client>) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let client = self.client().await?;
        match work(client.clone()).await {
            Err(_) if client.is_stale() => work(self.client().await?).await,
            outcome => outcome,
        }
    }

    pub async fn request(&self, method: &str, params: &Value) -> Result<Value, Error> {
        self.read(|client| async move { client.request(method, params.clone()).await }).await
    }

    pub async fn catalog(&self) -> Result<Arc<Catalog>, Error> {
        self.read(|client| async move { client.catalog().await }).await
    }

    pub fn is_idempotent(&self, tool: &client::Tool) -> bool {
        self.settings.idempotent.as_ref().map_or(tool.idempotent, |safe| safe.allow(&tool.name))
    }

    pub fn redact(&self, text: &str) -> String {
        self.settings.redact(text)
    }

    pub fn words(&self, why: &dyn std::fmt::Display) -> String {
        let why = self.redact(&why.to_string());
        format!("[{}] cannot be used: {}.", self.settings.table, why.trim_end_matches('.'))
    }

    pub fn unavailable(&self, why: &dyn std::fmt::Display) -> Report {
        retry("mcp", self.words(why))
    }

    pub fn instructions(&self) -> String {
        lock(&self.instructions).clone()
    }

    /// Keeps the call open until it is taken, or its task ends. With no room, it is cancelled.
    pub fn hold(self: &Arc<Self>, hub: &Hub, task: TaskId, key: &str, exchange: Exchange) {
        let (mut held, taken) = (lock(&self.held), CancellationToken::new());
        if held.len() < MOST_HELD {
            held.insert((task, key.to_owned()), (exchange, taken.clone().drop_guard()));
            let (server, hub, key) = (self.clone(), hub.clone(), key.to_owned());
            tokio::spawn(async move {
                if taken.run_until_cancelled(hub.ended(task)).await.is_some() {
                    server.take(task, &key);
                }
            });
        }
    }

    pub fn take(&self, task: TaskId, key: &str) -> Option<Exchange> {
        lock(&self.held).remove(&(task, key.to_owned())).map(|(exchange, _)| exchange)
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
