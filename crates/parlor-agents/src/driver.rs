//! Runs an agent's turns inside the hub.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use parlor_hub::board::{Runner, TurnId};
use parlor_hub::{Assignment, Connection, Hub, Order, RunnerSpec};
use parlor_wire::frames::{Ask, Reply, Report, Turn};
use parlor_wire::{Answer, Fault};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

#[async_trait]
pub(crate) trait Agent: Send + Sync {
    /// Gives the report that ends the turn, on either side: `?` ends a turn early.
    async fn run(&self, turn: &LocalTurn) -> Result<Report, Report>;
}

pub(crate) struct LocalTurn {
    pub hub: Hub,
    pub id: TurnId,
    pub frame: Turn,
    /// The turn is over, or the hub is stopping.
    pub stop: CancellationToken,
}

pub(crate) fn fault(code: &str, message: impl Into<String>) -> Fault {
    let mut fault = Fault::default();
    (fault.code, fault.message) = (code.to_owned(), message.into());
    fault
}

pub(crate) fn retry(code: &str, message: impl Into<String>) -> Report {
    Report::Retry { error: fault(code, message), after_ms: None }
}

impl LocalTurn {
    /// Does not wait for the commit, so that it shares the next report's.
    pub async fn tell(&self, report: Report) {
        drop(self.hub.report(self.id, None, report).await);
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

    /// A question that expires fails the task.
    pub async fn ask(&self, ask: Ask) -> Result<Answer, Report> {
        match self.request(Report::Ask(ask)).await? {
            Reply::Answered { answer } => Ok(answer),
            _ => Err(Report::Fail {
                message: Some("Nobody answered in time.".to_owned()),
                error: None,
            }),
        }
    }
}

pub(crate) async fn attach(hub: &Hub, agent: &str, slots: u32) -> Connection {
    let runner = Runner { name: "the hub".to_owned(), version: None, local: true };
    hub.attach(RunnerSpec { agent: agent.to_owned(), slots, runner }, &[]).await.0
}

pub(crate) async fn drive(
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
        let turn = LocalTurn { hub, id, frame, stop };
        let ending = match AssertUnwindSafe(agent.run(&turn)).catch_unwind().await {
            Ok(Ok(ending) | Err(ending)) => ending,
            Err(_) => retry("panic", "the agent panicked; see the hub's log"),
        };
        turn.hub.report(id, None, ending).await.await;
    }
    id
}
