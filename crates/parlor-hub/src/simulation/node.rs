//! A hub that dies and starts again, on a disk that fails.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use parlor_board::{Key, Policy, TaskId, Timestamp};
use parlor_net::Arrival;
use parlor_store::{Commit, Error, Result, Versioned, Writer, sqlite};
use tempfile::TempDir;
use tokio::task::spawn_local;
use tokio_util::sync::CancellationToken;

use super::pretend::{below, delay};
use super::workers::{CLERK, RUNNER};
use crate::{Fleet, Hub, Principal};

const TOKEN: &str = "token";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Faults {
    None,
    CrashAt {
        commit: u64,
        is_stored: bool,
    },
    /// Crashes, failed commits, cut connections, frozen workers and lost replies.
    Any,
}

impl Faults {
    pub fn strike(self, one_in: u64) -> bool {
        self == Self::Any && below(one_in) == 0
    }
}

pub(super) struct Node {
    pub faults: Faults,
    folder: TempDir,
    commits: Arc<AtomicU64>,
    life: RefCell<Option<Life>>,
}

/// One process of the hub.
#[derive(Clone)]
pub(super) struct Life {
    pub hub: Hub,
    pub owner: Principal,
    pub death: CancellationToken,
}

impl Node {
    pub fn new(faults: Faults) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { faults, folder, commits: Arc::default(), life: RefCell::default() }
    }

    pub fn commits(&self) -> u64 {
        self.commits.load(Ordering::Relaxed)
    }

    /// Keeps trying, as a client does.
    pub async fn life(&self) -> Life {
        loop {
            if let Some(life) = self.life.borrow().clone().filter(|it| !it.death.is_cancelled()) {
                return life;
            }
            delay(200).await;
        }
    }

    pub async fn keep_running(&self) {
        loop {
            let (death, mut engine) = (CancellationToken::new(), None);
            let mut store = sqlite::open_for_simulation(self.folder.path()).unwrap();
            let (faults, commits) = (self.faults, self.commits.clone());
            store.writer =
                Box::new(Disk { real: store.writer, faults, commits, death: death.clone() });
            let launch = |commit_loop: crate::engine::CommitLoop| {
                engine =
                    Some(spawn_local(death.clone().run_until_cancelled_owned(commit_loop.run())));
                Ok(())
            };
            if let Ok(hub) = Hub::start_with(store, fleet(), TOKEN, launch).await {
                let owner = hub.authenticate(&Arrival::default().with_token(TOKEN)).await.unwrap();
                self.life.replace(Some(Life { hub, owner, death: death.clone() }));
            }
            engine.unwrap().await.unwrap();
            death.cancel();
            self.life.replace(None).into_iter().for_each(|life| life.hub.close());
            delay(if below(4) == 0 { 30_000 } else { 300 }).await;
        }
    }
}

fn fleet() -> Fleet {
    let policy = Policy { attempts: 1_000, calls: vec![RUNNER.to_owned()], ..Policy::default() };
    let mut fleet = Fleet::default();
    fleet.rules.agents = [CLERK, RUNNER].map(|name| (name.to_owned(), policy.clone())).into();
    fleet
}

struct Disk {
    real: Box<dyn Writer>,
    faults: Faults,
    commits: Arc<AtomicU64>,
    death: CancellationToken,
}

impl Disk {
    async fn boundary(&mut self, commit: u64, is_stored: bool) -> Result<()> {
        delay(2).await;
        if self.faults == (Faults::CrashAt { commit, is_stored }) || self.faults.strike(60) {
            self.death.cancel();
            std::future::pending::<()>().await;
        }
        if self.faults.strike(60) {
            Err(Error::Unavailable("the disk failed".into()))
        } else {
            Ok(())
        }
    }
}

#[async_trait]
impl Writer for Disk {
    async fn commit(&mut self, commit: &Commit<'_>) -> Result<()> {
        let number = self.commits.fetch_add(1, Ordering::Relaxed);
        self.boundary(number, false).await?;
        self.real.commit(commit).await?;
        self.boundary(number, true).await
    }

    async fn load(&mut self, keys: &[Key]) -> Result<Vec<Option<Versioned>>> {
        self.real.load(keys).await
    }

    async fn rest(&mut self) {
        self.real.rest().await;
    }

    async fn timers(&mut self, limit: usize) -> Result<Vec<(Timestamp, Key)>> {
        self.real.timers(limit).await
    }

    async fn ready(
        &mut self,
        agent: &str,
        lane: &str,
        limit: usize,
    ) -> Result<Vec<(TaskId, String)>> {
        self.real.ready(agent, lane, limit).await
    }

    async fn running(&mut self) -> Result<Vec<TaskId>> {
        self.real.running().await
    }
}
