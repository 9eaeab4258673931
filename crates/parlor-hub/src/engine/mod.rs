//! The commit loop: take whatever is pending, decide it all, commit once, and only then act.
//!
//! It is a task like any other, so a lone request is decided and synced by the thread that read it.
//! A store may block it: see [`lookout`]. There is no delay for batching: whatever arrives during
//! one commit makes up the next.

mod batch;
mod cache;
mod dispatch;
mod lookout;
mod queue;
mod watchdog;

use std::sync::atomic::Ordering;
use std::time::Duration;

use parlor_board::{Command, Effect, Ending, Outcome, Refusal, RefusalKind, Report, Timestamp};
use parlor_store::{Error, Writer};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use crate::{Hub, lock, notify, refusal, shutting_down, time};
use batch::{Batch, Committed};
use cache::Cache;
use dispatch::{Dispatcher, Leases};
pub(crate) use queue::{Applied, Job, QUEUE, queue_is_full};
use watchdog::Watchdog;

/// The most that one commit takes from each queue, and of timers.
const BATCH: usize = 256;
/// How long the loop leaves the store alone after it has failed.
pub(crate) const RESPITE: Duration = Duration::from_millis(250);
/// Races that a batch may lose to other nodes before it keeps them out.
const RACES: u32 = 3;

struct Engine {
    hub: Hub,
    writer: Box<dyn Writer>,
    cache: Cache,
    dispatcher: Dispatcher,
    watchdog: Watchdog,
    /// Kept through a failed commit, in order, and tried again.
    from_runners: Vec<Job>,
    from_callers: Vec<Job>,
    /// No stored timer is due before this.
    next_due: Timestamp,
    /// Set while running turns are owed a grace period: true after a restart.
    recovery: Option<bool>,
    /// There may be more to dispatch at once.
    is_hurried: bool,
    resting_until: Option<Instant>,
    /// The number last given to a report that came without one.
    last_report: u64,
}

/// The loop, ready to run.
pub(crate) struct CommitLoop {
    engine: Engine,
    callers: mpsc::Receiver<Job>,
    runners: mpsc::Receiver<Job>,
    recovered: oneshot::Sender<Result<(), Refusal>>,
}

impl CommitLoop {
    pub async fn run(mut self) {
        let stopped = self.engine.hub.0.stopped.clone().drop_guard();
        let first = self.engine.round().await;
        let can_go_on = first.is_ok();
        if self.recovered.send(first).is_ok() && can_go_on {
            self.engine.run(self.callers, self.runners).await;
        }
        drop((self.engine, stopped));
    }

    pub fn launch(self) -> std::io::Result<()> {
        lookout::spawn_watched(self.run())
    }
}

/// Returns after the loop's first round.
pub(crate) async fn spawn(
    hub: Hub,
    writer: Box<dyn Writer>,
    callers: mpsc::Receiver<Job>,
    runners: mpsc::Receiver<Job>,
    launch: impl FnOnce(CommitLoop) -> std::io::Result<()>,
) -> Result<(), Refusal> {
    let engine = Engine {
        writer,
        cache: Cache::default(),
        dispatcher: Dispatcher::default(),
        watchdog: Watchdog::default(),
        from_runners: Vec::new(),
        from_callers: Vec::new(),
        next_due: Timestamp(0),
        recovery: Some(true),
        is_hurried: false,
        resting_until: None,
        last_report: 0,
        hub,
    };
    let (recovered, started) = oneshot::channel();
    launch(CommitLoop { engine, callers, runners, recovered }).map_err(|error| {
        RefusalKind::Internal.because(format!("The hub cannot start: {error}."))
    })?;
    started.await.unwrap_or_else(|_| Err(shutting_down()))
}

impl Engine {
    async fn run(&mut self, mut callers: mpsc::Receiver<Job>, mut runners: mpsc::Receiver<Job>) {
        let hub = self.hub.clone();
        loop {
            let is_last = hub.0.stopping.is_cancelled();
            let is_hurried = self.is_hurried || !runners.is_empty();
            let nap = Self::nap(self.resting_until, is_hurried, self.next_due);
            let is_quiet = lookout::after_others(async {
                tokio::select! {
                    biased;
                    _ = callers.recv_many(&mut self.from_callers, BATCH) => false,
                    () = hub.0.wake.notified(), if self.resting_until.is_none() => false,
                    () = hub.0.stopping.cancelled() => false,
                    () = nap => !is_hurried,
                }
            })
            .await;
            if is_quiet {
                self.writer.rest().await;
            }
            take_ready(&mut runners, &mut self.from_runners);
            take_ready(&mut callers, &mut self.from_callers);
            let failed = self.round().await.is_err();
            if is_last && (failed || runners.is_empty()) {
                return;
            }
        }
    }

    async fn nap(resting_until: Option<Instant>, is_hurried: bool, next_due: Timestamp) {
        let length = match resting_until {
            Some(until) => until.saturating_duration_since(Instant::now()),
            None if is_hurried => Duration::ZERO,
            None => next_due.since(time::now()).min(watchdog::LONGEST_NAP),
        };
        if !length.is_zero() {
            tokio::time::sleep(length).await;
        }
    }

    async fn round(&mut self) -> Result<(), Refusal> {
        if self.watchdog.lost_time(Instant::now(), time::now()) {
            tracing::warn!(
                "The clock jumped or the hub was frozen; running turns get a grace period."
            );
            self.recovery.get_or_insert(false);
        }
        let orphans = self.hub.0.runners.take_orphans();
        // When it is the hub that hangs up, the next hub gives the workers their grace.
        if !self.hub.0.draining.is_cancelled() {
            self.from_runners
                .splice(..0, orphans.into_iter().map(Command::Disconnected).map(Job::internal));
        }
        // A commit that fails may have happened all the same, and a number makes its repeat harmless.
        for job in &mut self.from_runners {
            if let Command::Report { number: number @ None, .. } = &mut job.command {
                self.last_report += 1;
                *number = Some(self.last_report);
            }
        }
        self.take_hints();
        let result = self.race().await;
        self.cache.trim();
        result.map_err(|error| self.fail(refusal(error)))
    }

    fn take_hints(&mut self) {
        let hints = std::mem::take(&mut *lock(&self.hub.0.sharing.hints));
        hints.changed.into_iter().for_each(|task| self.cache.evict_task(task));
        hints.ready.iter().for_each(|agent| self.dispatcher.note_backlog(agent));
        self.next_due = self.next_due.min(hints.next_due.unwrap_or(Timestamp::LATEST));
    }

    /// Decides and commits, and on a conflict reloads and decides again.
    async fn race(&mut self) -> Result<(), Error> {
        for _ in 0..RACES {
            let before = (self.dispatcher.clone(), self.next_due);
            match self.attempt(false).await {
                Err(Error::Conflict(stale)) if stale.is_empty() => self.forget(),
                Err(Error::Conflict(stale)) => {
                    stale.iter().for_each(|key| self.cache.evict(key));
                    (self.dispatcher, self.next_due) = before;
                    self.hub.hear_of_commit();
                }
                outcome => return outcome,
            }
        }
        self.forget();
        self.writer.exclude_peers().await?;
        self.attempt(true).await
    }

    /// Drops all that was learnt from the store, or worked out for a commit that did not happen.
    fn forget(&mut self) {
        (self.cache, self.dispatcher) = (Cache::default(), Dispatcher::default());
        self.next_due = Timestamp(0);
    }

    fn fail(&mut self, refusal: Refusal) -> Refusal {
        self.forget();
        // Heartbeats are not being stored, which is no worker's fault.
        self.recovery.get_or_insert(false);
        self.resting_until = Some(Instant::now() + RESPITE);
        if self.hub.0.can_write.swap(false, Ordering::Relaxed) && self.recovery != Some(true) {
            tracing::error!("{refusal}");
        }
        self.from_callers.drain(..).for_each(|job| job.finish(Err(refusal.clone())));
        refusal
    }

    async fn attempt(&mut self, excludes_peers: bool) -> Result<(), Error> {
        let fleet = self.hub.fleet();
        let mut batch = Batch::new(&mut *self.writer, &mut self.cache, &fleet.rules, time::now());
        batch.must_commit = excludes_peers;
        if let Some(restarted) = self.recovery {
            for task in batch.writer.running().await? {
                batch.decide_quietly(&Command::Recover { task, restarted }).await?;
            }
        }
        if !self.hub.0.can_write.load(Ordering::Relaxed) {
            // A hub that is not ready is sent nothing, so it must find out for itself that it is.
            let (name, place) = ("last-write-test".to_owned(), batch.now.0 as u64);
            batch.decide_quietly(&Command::Bookmark { name, place }).await?;
        }
        let mut outcomes = Vec::new();
        for job in self.from_runners.iter().chain(&self.from_callers) {
            outcomes.push(batch.decide(&job.command).await?);
        }
        if self.next_due <= batch.now {
            self.next_due = batch.tick_stored(BATCH).await?;
        }
        batch.tick_fresh(BATCH).await?;
        let (leases, has_more) = self.dispatcher.dispatch(&self.hub, &mut batch).await?;
        let follow = |(job, outcome): (&Job, &Result<Outcome, Refusal>)| match outcome {
            Ok(Outcome::Accepted(accepted)) if job.follow => Some((
                batch.task(accepted.task)?.clone(),
                self.hub.0.feeds.subscribe(accepted.task),
            )),
            _ => None,
        };
        let jobs = self.from_runners.iter().chain(&self.from_callers);
        let followed: Vec<_> = jobs.zip(&outcomes).map(follow).collect();
        let committed = batch.commit(fleet.observer).await?;

        self.is_hurried = has_more && committed.wrote;
        let applied = |(outcome, followed): (Result<Outcome, Refusal>, _)| {
            Ok(Applied { outcome: outcome?, followed })
        };
        self.act(committed, leases, outcomes.into_iter().zip(followed).map(applied).collect());
        Ok(())
    }

    /// Only here does anything leave the hub.
    fn act(
        &mut self,
        committed: Committed,
        leases: Leases,
        results: Vec<Result<Applied, Refusal>>,
    ) {
        let (feeds, runners) = (&self.hub.0.feeds, &self.hub.0.runners);
        if self.resting_until.take().is_some() {
            feeds.catch_up(None);
        }
        self.recovery = None;
        self.next_due = self.next_due.min(committed.next_due);
        if committed.wrote && !self.hub.0.can_write.swap(true, Ordering::Relaxed) {
            tracing::info!("The board can be written again.");
        }
        let jobs: Vec<Job> =
            self.from_runners.drain(..).chain(self.from_callers.drain(..)).collect();
        for effect in committed.effects {
            match effect {
                Effect::TurnEnded { turn, stop } => runners.free(turn, stop),
                Effect::Deliver { notifier, digest } => {
                    tokio::spawn(notify::deliver(self.hub.clone(), notifier, digest));
                }
                Effect::Carry { task, subscription } => {
                    tokio::spawn(crate::couriers::carry(self.hub.clone(), task, *subscription));
                }
                Effect::Ready { .. } => {}
            }
        }
        for (runner, assignment) in leases {
            let turn = assignment.turn();
            if !runners.assign(runner, assignment) {
                let report = Report::End(Ending::Abandon);
                self.from_runners.push(Job::internal(Command::Report {
                    turn,
                    number: None,
                    report,
                }));
                self.is_hurried = true;
            }
        }
        feeds.publish(committed.events);
        for (job, result) in jobs.into_iter().zip(results) {
            // The turn was ended on another node, or by a commit whose outcome was not heard.
            if let (Command::Renew(turn) | Command::Report { turn, .. }, Err(refusal)) =
                (&job.command, &result)
                && refusal.kind == RefusalKind::Stale
            {
                runners.free(*turn, Some(refusal.message.clone()));
                self.is_hurried = true;
            }
            job.finish(result);
        }
    }
}

fn take_ready(queue: &mut mpsc::Receiver<Job>, jobs: &mut Vec<Job>) {
    while jobs.len() < BATCH
        && let Ok(job) = queue.try_recv()
    {
        jobs.push(job);
    }
}
