//! Runs an agent's turns inside the hub.

use std::collections::HashMap;
use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use parlor_board::{
    self as board, Command, Key, Memo, MemoBody, MemoKind, Outcome, Refusal, Remote, Runner, Scope,
    Subscribe, TaskId, ThreadId, Trigger, TurnId, Work,
};
use parlor_net::trace;
use parlor_wire::frames::{Ask, Reply, Report, Turn};
use parlor_wire::{Answer, Fault};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::reports::read_ask;
use crate::{Assignment, Connection, Hub, Notes, Order, Parcel, RunnerSpec, Undelivered, lock};

pub(crate) const COURIER: &str = "agent";

/// The agents that run in this hub now, by name.
pub(crate) type Locals = Mutex<HashMap<String, Weak<dyn Agent>>>;

#[async_trait]
pub trait Agent: Send + Sync {
    /// Gives the report that ends the turn, on either side: `?` ends a turn early.
    async fn run(&self, turn: &LocalTurn) -> Result<Report, Report>;

    /// For `parlor check`: a clause on why it could not work now. It must start no work.
    async fn check(&self) -> Result<(), String> {
        Ok(())
    }

    /// Follows the end of a task that called [`LocalTurn::on_end`], however it ended, at least once.
    async fn clean_up(&self, _hub: &Hub, _parcel: &Parcel<'_>) -> Result<(), Undelivered> {
        Ok(())
    }
}

pub struct LocalTurn {
    pub hub: Hub,
    pub id: TurnId,
    pub frame: Turn,
    /// The turn is over, or the hub is stopping.
    pub stop: CancellationToken,
    has_mentioned: AtomicBool,
    is_suspended: AtomicBool,
}

pub fn fault(code: &str, message: impl Into<String>) -> Fault {
    let mut fault = Fault::default();
    (fault.code, fault.message) = (code.to_owned(), message.into());
    fault
}

pub fn retry(code: &str, message: impl Into<String>) -> Report {
    Report::Retry { error: fault(code, message), after_ms: None }
}

impl LocalTurn {
    /// Does not wait for the commit, so that it shares the next report's.
    pub async fn tell(&self, report: Report) {
        if let Ok(report) = self.hub.read_report(report).await {
            self.mention(report).await;
        }
    }

    async fn mention(&self, report: board::Report) {
        self.has_mentioned.store(true, Ordering::Relaxed);
        drop(
            self.hub.enqueue_quietly(Command::Report { turn: self.id, number: None, report }).await,
        );
    }

    /// Wakes the commit loop for what `run` has mentioned, whenever it stops to wait.
    async fn drive<T>(&self, run: impl Future<Output = T>) -> T {
        let mut run = pin!(run);
        poll_fn(|context| {
            let polled = run.as_mut().poll(context);
            if polled.is_pending() && self.has_mentioned.swap(false, Ordering::Relaxed) {
                self.hub.0.wake.notify_one();
            }
            polled
        })
        .await
    }

    pub async fn request(&self, report: Report) -> Result<Reply, Report> {
        match self.hub.report(self.id, None, report).await.await {
            Reply::Pending => Err(Report::Suspend),
            Reply::Refused { error } => {
                Err(Report::Fail { message: None, error: Some(fault(&error.code, error.message)) })
            }
            reply => Ok(reply),
        }
    }

    pub async fn step<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        work: impl Future<Output = Result<T, Report>>,
    ) -> Result<T, Report> {
        let broken =
            |error| retry("step", format!("the step `{key}` is not what was saved: {error}"));
        if let Some(saved) = self.frame.steps.get(key) {
            return T::deserialize(saved).map_err(broken);
        }
        let result = work.await?;
        self.request(Report::Step {
            key: key.to_owned(),
            value: serde_json::to_value(&result).map_err(broken)?,
        })
        .await?;
        Ok(result)
    }

    /// Records a call to a model, a tool or a stranger, which also shows that the turn advances.
    pub async fn work(&self, work: Work) {
        self.mention(board::Report::Work(work)).await;
    }

    /// Stores any piece of an artifact, where a worker's frames can only add text to one.
    pub async fn chunk(&self, mut chunk: board::Chunk) -> Result<(), Report> {
        self.hub.stow(&mut chunk.parts).await.map_err(failed)?;
        let report = board::Report::Artifact(chunk);
        match self.command(Command::Report { turn: self.id, number: None, report }).await? {
            Outcome::Exceeded(refusal) => Err(failed(refusal)),
            _ => Ok(()),
        }
    }

    /// Ends the turn until [`Hub::signal`] brings word under `key`, or gives None after `longest`.
    /// `words` go after "waits for".
    pub async fn await_remote(
        &self,
        key: &str,
        words: &str,
        longest: Duration,
    ) -> Result<Option<Value>, Report> {
        if let Some(word) = self.frame.steps.get(key) {
            return Ok(Some(word.clone()));
        }
        let remote = Remote { key: key.to_owned(), words: words.to_owned() };
        let report = board::Report::Remote(remote, longest);
        if self.command(Command::Report { turn: self.id, number: None, report }).await?
            == Outcome::Pending
        {
            return Err(Report::Suspend);
        }
        let key = Key::Memo(self.id.task, MemoKind::Step, key.to_owned());
        let memo = self.hub.patiently(|| self.hub.record::<Memo>(key.clone())).await;
        Ok(match memo.map_err(failed)?.map(|memo| memo.body) {
            Some(MemoBody::Step(word)) => Some(word),
            _ => None,
        })
    }

    /// Has [`Agent::clean_up`] called with `target` once the task has ended. The last target stands.
    pub async fn on_end(&self, target: Value) -> Result<(), Report> {
        let (name, courier) = ("clean-up".to_owned(), COURIER.to_owned());
        let order = Subscribe { name, courier, target, on: Trigger::End };
        self.command(Command::Subscribe(self.id.task, order)).await.map(drop)
    }

    /// What came with the request at the root of the task's tree.
    pub async fn root_metadata(&self) -> Result<serde_json::Map<String, Value>, Report> {
        let read = || async { self.hub.request(self.hub.task(self.id.task).await?.root()).await };
        Ok(self.hub.patiently(read).await.map_err(failed)?.metadata)
    }

    /// What the agent keeps from one task of this thread to the next.
    pub fn thread_notes(&self, space: &str) -> Notes {
        let thread = ThreadId::parse(&self.frame.thread);
        self.hub.notes(&thread.map_or(Scope::Task(self.id.task), Scope::Thread), space)
    }

    async fn command(&self, command: Command) -> Result<Outcome, Report> {
        self.hub.enqueue(command).await.await.map_err(failed)
    }

    /// A question that expires fails the task.
    pub async fn ask(&self, ask: Ask) -> Result<Answer, Report> {
        self.pose(read_ask(ask).map_err(failed)?).await
    }

    /// The same, for an agent that has nothing to finish before it waits. That saves a commit.
    pub async fn ask_or_suspend(&self, ask: Ask) -> Result<Answer, Report> {
        self.pose(board::Ask { suspends: true, ..read_ask(ask).map_err(failed)? }).await
    }

    async fn pose(&self, ask: board::Ask) -> Result<Answer, Report> {
        let (suspends, report) = (ask.suspends, board::Report::Ask(ask));
        let command = Command::Report { turn: self.id, number: None, report };
        let recalled = if self.id.number > 1 { self.hub.recall(&command).await } else { None };
        let outcome = match recalled {
            Some(closed @ Outcome::Closed(_)) => closed,
            _ => self.command(command).await?,
        };
        match self.hub.reply(outcome).await.map_err(failed)? {
            Reply::Answered { answer } => Ok(answer),
            Reply::Pending => {
                self.is_suspended.store(suspends, Ordering::Relaxed);
                Err(Report::Suspend)
            }
            _ => Err(Report::Fail {
                message: Some("Nobody answered in time.".to_owned()),
                error: None,
            }),
        }
    }
}

/// Ends a turn that the hub itself could not serve.
pub fn failed(refusal: Refusal) -> Report {
    match refusal.kind {
        board::RefusalKind::Unavailable => Report::Abandon,
        kind => Report::Fail { message: None, error: Some(fault(kind.as_str(), refusal.message)) },
    }
}

impl Hub {
    /// What a model may be told about an agent: the operator's words or, with none, a stranger's
    /// own that an operator has approved.
    pub async fn description(&self, agent: &str) -> String {
        match self.fleet().roles.get(agent) {
            Some(role) if role.description.is_empty() => {
                self.descriptions(&role.kind).get(agent).await.ok().flatten().unwrap_or_default()
            }
            role => role.map(|role| role.description.clone()).unwrap_or_default(),
        }
    }

    /// The approved words of the strangers of one kind, by agent.
    pub fn descriptions(&self, kind: &str) -> Notes {
        self.notes(&Scope::Hub, &format!("{kind}-description"))
    }

    /// Returns once the task has ended, or can no longer be followed.
    pub async fn ended(&self, task: TaskId) {
        let found = self.patiently(|| self.record::<board::Task>(Key::Task(task))).await;
        let Some(live) = found.ok().flatten().filter(board::Task::is_live) else { return };
        let mut events = crate::feeds::Follower::new(self, task, live.seq);
        while events.next().await.is_ok_and(|event| !matches!(event.what, board::What::Ended(_))) {}
    }

    /// Brings word from a stranger to [`LocalTurn::await_remote`], now or when it is next called.
    pub async fn signal(&self, task: TaskId, key: &str, value: Value) -> Result<(), Refusal> {
        self.decide(Command::Signal { task, key: key.to_owned(), value }).await.map(drop)
    }
}

pub(crate) async fn clean_up(hub: &Hub, parcel: &Parcel<'_>) -> Result<(), Undelivered> {
    let name = parcel.visit.agent();
    let agent = lock(&hub.0.locals).get(name).and_then(Weak::upgrade);
    let agent = agent.ok_or_else(|| Undelivered::Later(format!("{name} does not run here")))?;
    agent.clean_up(hub, parcel).await
}

pub async fn attach(hub: &Hub, agent: &str, runs: &Arc<dyn Agent>, slots: u32) -> Connection {
    lock(&hub.0.locals).insert(agent.to_owned(), Arc::downgrade(runs));
    let runner = Runner { name: "the hub".to_owned(), version: None, local: true };
    hub.attach(RunnerSpec { agent: agent.to_owned(), slots, runner }, &[]).await.0
}

pub async fn drive(
    hub: Hub,
    connection: Connection,
    agent: Arc<dyn Agent>,
    retire: CancellationToken,
    abort: CancellationToken,
) {
    let (mut running, mut stops) = (JoinSet::new(), HashMap::new());
    let (mut is_retired, mut next_beat) = (false, Instant::now());
    while !is_retired || !running.is_empty() || connection.has_turns() {
        tokio::select! {
            order = connection.next() => match order {
                Order::Run(assignment) => {
                    let stop = abort.child_token();
                    stops.insert(assignment.turn(), stop.clone());
                    running.spawn(run_turn(hub.clone(), agent.clone(), *assignment, stop));
                }
                Order::Stop { turn, .. } => stops.get(&turn).into_iter().for_each(CancellationToken::cancel),
            },
            Some(Ok(turn)) = running.join_next() => drop(stops.remove(&turn)),
            () = sleep_until(next_beat) => {
                // Only a worker's heartbeat is ever refused.
                let _ = connection.heartbeat().await;
                next_beat = Instant::now() + hub.heartbeat_interval();
            }
            () = retire.cancelled(), if !is_retired => {
                connection.retire();
                is_retired = true;
            }
        }
    }
}

async fn run_turn(
    hub: Hub,
    agent: Arc<dyn Agent>,
    assignment: Assignment,
    stop: CancellationToken,
) -> TurnId {
    let id = assignment.turn();
    if let Some(frame) = hub.prepare(assignment).await {
        let (has_mentioned, is_suspended) = Default::default();
        let turn = LocalTurn { hub, id, frame, stop, has_mentioned, is_suspended };
        let running = trace::within(turn.frame.traceparent.as_deref(), agent.run(&turn));
        let ending = match AssertUnwindSafe(turn.drive(running)).catch_unwind().await {
            Ok(Ok(ending) | Err(ending)) => ending,
            Err(_) => retry("panic", "the agent panicked; see the hub's log"),
        };
        if !turn.is_suspended.load(Ordering::Relaxed) {
            turn.hub.report(id, None, ending).await.await;
        }
    }
    id
}
