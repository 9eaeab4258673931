//! The hub: check access, decide, commit, act. Internal to Parlor; `parlor-sdk` is the public API.
//!
//! There are three ways in, and all changes meet in one commit loop:
//!
//! - A door calls [`Hub::admit`], and then uses the [`Visit`].
//! - Parlor's own API calls [`Hub::authenticate`], and then uses the [`Operator`].
//! - Whatever runs turns calls [`Hub::attach`], and then uses the [`Connection`].

mod access;
mod answer_links;
mod asked;
mod assignment;
mod backstage;
mod caller;
mod console_links;
mod couriers;
mod door;
mod engine;
mod feeds;
mod files;
mod fleet;
mod listing;
pub mod local;
mod notes;
mod notify;
mod observe;
mod operator;
mod peers;
mod recall;
mod rejoin;
mod reports;
mod runner;
mod runners;
mod schedules;
mod settings;
mod show;
#[cfg(test)]
mod simulation;
mod status;
pub mod time;
mod updates;
mod upkeep;
mod work;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use access::{
    API_KEY_HEADER, Authority, Caller, Denied, Grant, Issuer, Limits, Lobby, Principal, Proof,
    Scheme, ScriptTurn, Seat, WorkerKey, new_token,
};
pub use answer_links::AnswerLink;
pub use asked::Asked;
pub use assignment::Assignment;
pub use backstage::{Backstage, Glimpse, Sight};
pub use couriers::{Courier, Parcel, Undelivered};
pub use door::{Conversation, Talk, View, Visit};
pub use fleet::*;
pub use listing::{Listed, Listing};
pub use notes::Notes;
pub use notify::{Notification, Notifier};
pub use observe::{Monitor, Observer, Traces};
pub use operator::{Exchange, HoldStanding, Operator, Search, TaskItem};
pub use parlor_board as board;
use parlor_board::{Command, Key, Refusal, RefusalKind, Stored, Task, TaskId};
use parlor_store::{Blobs, Reader, Store};
pub use parlor_store::{Endings, Period};
pub use rejoin::Rejoin;
pub use reports::PendingReply;
pub use runner::{Connection, Order, RunnerSpec};
pub use schedules::Timing;
pub use settings::{Setting, Settings};
pub use show::{error as wire_error, parts as shown_parts, stored_part};
pub use status::{http_status, unsuccessful};
use tokio::sync::{Notify, Semaphore, mpsc, watch};
use tokio_util::sync::CancellationToken;
pub use updates::{Update, Updates};
pub use upkeep::Retention;
pub use work::{Ending, Incoming, Outgoing};

use engine::Job;

/// A cheap handle.
#[derive(Clone)]
pub struct Hub(Arc<Shared>);

struct Shared {
    fleet: watch::Sender<Arc<Fleet>>,
    reader: Arc<dyn Reader>,
    blobs: Arc<dyn Blobs>,
    gate: access::Gate,
    feeds: feeds::Feeds,
    runners: runners::Runners,
    sharing: peers::Sharing,
    locals: local::Locals,
    carrying: Semaphore,
    /// Callers are refused when their queue is full. Runners wait, and their reports are never lost.
    from_callers: mpsc::Sender<Job>,
    from_runners: mpsc::Sender<Job>,
    /// Tells the commit loop that runners have reported, or that they or the configuration changed.
    wake: Notify,
    can_write: AtomicBool,
    /// The stages of shutting down, in order.
    draining: CancellationToken,
    closing: CancellationToken,
    stopping: CancellationToken,
    stopped: CancellationToken,
}

impl Hub {
    /// Returns once the turns that were running when the last hub died have been dealt with.
    /// The runtime needs a thread to spare, since commits may block one.
    pub async fn start(store: Store, fleet: Fleet, owner_token: &str) -> Result<Self, Refusal> {
        Self::start_with(store, fleet, owner_token, engine::CommitLoop::launch).await
    }

    async fn start_with(
        store: Store,
        fleet: Fleet,
        owner_token: &str,
        launch: impl FnOnce(engine::CommitLoop) -> std::io::Result<()>,
    ) -> Result<Self, Refusal> {
        let (from_callers, callers) = mpsc::channel(engine::QUEUE);
        let (from_runners, runners) = mpsc::channel(engine::QUEUE);
        let hub = Self(Arc::new(Shared {
            gate: access::Gate::new(owner_token, &fleet),
            fleet: watch::Sender::new(Arc::new(fleet)),
            reader: store.reader,
            blobs: store.blobs,
            feeds: feeds::Feeds::default(),
            runners: runners::Runners::default(),
            sharing: peers::Sharing::default(),
            locals: local::Locals::default(),
            carrying: Semaphore::new(couriers::AT_ONCE),
            from_callers,
            from_runners,
            wake: Notify::new(),
            can_write: AtomicBool::new(true),
            draining: CancellationToken::new(),
            closing: CancellationToken::new(),
            stopping: CancellationToken::new(),
            stopped: CancellationToken::new(),
        }));
        // The store's clock is needed before anything is decided.
        let listening = match store.peers {
            Some(peers) => Some((hub.take_news(&*peers, None).await?.0, peers)),
            None => None,
        };
        engine::spawn(hub.clone(), store.writer, callers, runners, launch).await?;
        if let Some((cursor, peers)) = listening {
            hub.announce().await?;
            let closing = || hub.0.closing.clone();
            tokio::spawn(closing().run_until_cancelled_owned(peers::listen(
                hub.clone(),
                peers,
                cursor,
            )));
            tokio::spawn(closing().run_until_cancelled_owned(peers::stay_present(hub.clone())));
        }
        hub.refresh_keys().await?;
        let closing = hub.0.closing.clone();
        tokio::spawn(closing.run_until_cancelled_owned(access::keep_current(hub.clone())));
        tokio::spawn(schedules::run(hub.clone()));
        tokio::spawn(hub.0.closing.clone().run_until_cancelled_owned(upkeep::run(hub.clone())));
        Ok(hub)
    }

    /// The configuration that is in force now.
    pub fn fleet(&self) -> Arc<Fleet> {
        self.0.fleet.borrow().clone()
    }

    pub async fn reconfigure(&self, fleet: Fleet) {
        let agents: Vec<String> = fleet.roles.keys().cloned().collect();
        self.0.gate.adopt(&fleet);
        self.0.fleet.send_replace(Arc::new(fleet));
        self.0.wake.notify_one();
        // The new file may be the cure for a parked agent.
        for agent in agents {
            self.tell(Command::Probe { agent }).await;
        }
    }

    pub fn is_ready(&self) -> bool {
        self.0.can_write.load(Ordering::Relaxed)
            && !self.0.sharing.is_cut_off.load(Ordering::Relaxed)
            && !self.0.draining.is_cancelled()
    }

    /// Starts no more turns. Requests are still taken, and running turns go on.
    pub fn drain(&self) {
        self.0.draining.cancel();
        self.0.sharing.changed.notify_one();
    }

    /// Resolves once no turn is running that would die with the hub.
    pub async fn idle(&self) {
        let mut commits = self.0.feeds.commits();
        // A lease that was being committed as draining began has landed by the time this has.
        let _ = self.decide(Command::Probe { agent: String::new() }).await;
        while self.0.runners.is_busy() && commits.changed().await.is_ok() {}
    }

    /// Ends streams and workers' connections.
    pub fn close(&self) {
        self.drain();
        self.0.closing.cancel();
    }

    pub async fn closed(&self) {
        self.0.closing.cancelled().await;
    }

    /// Commits what is queued, and closes the store.
    pub async fn stop(&self) {
        self.close();
        // Not worth waiting for, if the store is away and the queue is full.
        let _ = self.0.from_runners.try_send(Job::new(Command::Present(None), false).0);
        self.0.stopping.cancel();
        self.0.stopped.cancelled().await;
    }

    /// Tries again for as long as the store is away. A runner's work must not fail for that.
    async fn patiently<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, Refusal>
    where
        F: Future<Output = Result<T, Refusal>>,
    {
        loop {
            match attempt().await {
                Err(refusal)
                    if refusal.kind == RefusalKind::Unavailable
                        && !self.0.draining.is_cancelled() =>
                {
                    tokio::time::sleep(engine::RESPITE).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// The records that exist, in the order of their keys.
    async fn records<T: Stored>(
        &self,
        keys: impl IntoIterator<Item = Key>,
    ) -> Result<Vec<Option<T>>, Refusal> {
        let keys: Vec<Key> = keys.into_iter().collect();
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let found = self.0.reader.get(keys).await.map_err(refusal)?;
        Ok(found.into_iter().map(|record| record.and_then(T::from_record)).collect())
    }

    async fn record<T: Stored>(&self, key: Key) -> Result<Option<T>, Refusal> {
        Ok(self.records([key]).await?.pop().flatten())
    }

    async fn task(&self, id: TaskId) -> Result<Task, Refusal> {
        self.record(Key::Task(id)).await?.ok_or_else(|| Refusal::no_task(id))
    }
}

fn shutting_down() -> Refusal {
    RefusalKind::Unavailable.because("The hub is shutting down; try again shortly.")
}

fn refusal(error: parlor_store::Error) -> Refusal {
    let kind = match error {
        parlor_store::Error::Damaged(_) => RefusalKind::Internal,
        parlor_store::Error::Upload(_) => RefusalKind::Invalid,
        _ => RefusalKind::Unavailable,
    };
    kind.because(error.to_string())
}

/// No lock here guards anything that a panic could leave half done.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
