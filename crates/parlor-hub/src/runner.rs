//! The one way to run turns, for workers and for the kinds that run inside the hub.

use std::time::Duration;

use parlor_board::words::headline;
use parlor_board::{Command, Key, Refusal, RefusalKind, Runner, Task, TaskId, TurnId};
use parlor_wire::frames::{Hello, PROTOCOL, Report, TurnRef, Welcome};
use tokio::sync::{Mutex, mpsc};

use crate::runners::RunnerId;
use crate::{Assignment, Hub, PendingReply, Principal};

const MOST_SLOTS: u32 = 10_000;

#[derive(Clone, Debug)]
pub struct RunnerSpec {
    pub agent: String,
    pub slots: u32,
    pub runner: Runner,
}

pub enum Order {
    Run(Box<Assignment>),
    /// The hub has ended the turn.
    Stop {
        turn: TurnId,
        reason: String,
    },
}

/// A runner's place in the hub. Dropping it gives its turns a short grace, and then frees them.
pub struct Connection {
    hub: Hub,
    id: RunnerId,
    agent: String,
    /// Set for a worker, which was told this lease when it joined.
    lease: Option<Duration>,
    orders: Mutex<mpsc::UnboundedReceiver<Order>>,
}

impl Hub {
    /// Also gives those of `reclaim` that are still running, and are now this runner's.
    pub async fn attach(&self, spec: RunnerSpec, reclaim: &[TurnId]) -> (Connection, Vec<TurnId>) {
        let (agent, runners) = (spec.agent.clone(), &self.0.runners);
        let (id, orders) = runners.add(spec);
        let connection = Connection {
            hub: self.clone(),
            id,
            agent: agent.clone(),
            lease: None,
            orders: Mutex::new(orders),
        };

        let keys = || reclaim.iter().map(|turn| Key::Task(turn.task)).collect::<Vec<_>>();
        let tasks = self.patiently(|| self.records::<Task>(keys())).await;
        let mut renewals = Vec::new();
        for (turn, task) in reclaim.iter().zip(tasks.unwrap_or_default()) {
            if task.is_some_and(|task| task.agent == agent) {
                runners.adopt(id, *turn);
                renewals.push((*turn, self.enqueue(Command::Renew(*turn)).await));
            }
        }
        let mut reclaimed = Vec::new();
        for (turn, renewal) in renewals {
            match renewal.await {
                Ok(_) => reclaimed.push(turn),
                Err(_) => runners.free(turn, None),
            }
        }
        runners.set_open(id, true);
        self.runners_changed();
        (connection, reclaimed)
    }

    /// Attaches a worker that has dialled in.
    pub async fn join(
        &self,
        principal: &Principal,
        hello: Hello,
    ) -> Result<(Connection, Welcome), Refusal> {
        let (fleet, agent) = (self.fleet(), hello.agent);
        if let Principal::KeyedWorker(key) = principal
            && !key.agents.contains(&agent)
        {
            let (own, asked) = (key.agents.join("`, `"), headline(&agent, 60));
            let message = format!("This key may serve `{own}`, and not `{asked}`.");
            return Err(RefusalKind::Forbidden.because(message));
        }
        fleet.rules.check_agent(&agent)?;
        if let Some(role) = fleet.roles.get(&agent).filter(|role| !role.takes_workers) {
            return Err(RefusalKind::Forbidden
                .because(format!("`{agent}` is a `{}` agent, which takes no workers.", role.kind))
                .hint(format!("Set `kind = \"worker\"` under [agents.{agent}].")));
        }
        if let Principal::Worker(own) = principal
            && *own != agent
        {
            return Err(RefusalKind::Forbidden
                .because(format!(
                    "Parlor started this worker for `{own}`, and it asks to serve `{agent}`."
                ))
                .hint(
                    "Make the name in the code and the name in the configuration agree.".to_owned(),
                ));
        }
        if !(1..=MOST_SLOTS).contains(&hello.slots) {
            let message = format!("A worker has 1 to {MOST_SLOTS} slots, not {}.", hello.slots);
            return Err(RefusalKind::Forbidden.because(message));
        }

        let runner = Runner {
            name: headline(&hello.name, 100),
            version: hello.version.map(|version| headline(&version, 100)),
            local: matches!(principal, Principal::Worker(_)),
        };
        let turn =
            |turn: &TurnRef| Some(TurnId { task: TaskId::parse(&turn.task)?, number: turn.turn });
        let reclaim: Vec<TurnId> = hello.reclaim.iter().filter_map(turn).collect();
        let spec = RunnerSpec { agent: agent.clone(), slots: hello.slots, runner };
        let (mut connection, reclaimed) = self.attach(spec, &reclaim).await;
        connection.lease = Some(fleet.rules.lease);
        // A new worker may be the cure for a parked agent.
        self.tell(Command::Probe { agent }).await;
        let welcome = Welcome {
            protocol: PROTOCOL,
            heartbeat_ms: self.heartbeat_interval().as_millis() as u64,
            lease_ms: fleet.rules.lease.as_millis() as u64,
            max_frame_bytes: fleet.edge.max_body as u64,
            reclaimed: reclaimed
                .iter()
                .map(|turn| TurnRef { task: turn.task.to_string(), turn: turn.number })
                .collect(),
        };
        Ok((connection, welcome))
    }

    fn runners_changed(&self) {
        self.0.wake.notify_one();
        self.0.sharing.changed.notify_one();
    }

    pub fn heartbeat_interval(&self) -> Duration {
        self.fleet().rules.lease / 3
    }
}

impl Connection {
    /// It may be cancelled without loss.
    pub async fn next(&self) -> Order {
        match self.orders.lock().await.recv().await {
            Some(order) => order,
            // The sender lives as long as this connection does.
            None => std::future::pending().await,
        }
    }

    /// Refused if a reload has changed the terms on which a worker joined, so that it joins again.
    pub async fn heartbeat(&self) -> Result<(), Refusal> {
        for turn in self.hub.0.runners.turns(self.id) {
            self.hub.tell(Command::Renew(turn)).await;
        }
        let (fleet, Some(lease)) = (self.hub.fleet(), self.lease) else { return Ok(()) };
        if !fleet.roles.get(&self.agent).is_some_and(|role| role.takes_workers) {
            self.retire();
            if self.has_turns() {
                return Ok(());
            }
        } else if lease == fleet.rules.lease {
            return Ok(());
        }
        Err(RefusalKind::Unavailable.because("The hub's configuration changed; connect again."))
    }

    /// Takes no more turns.
    pub fn retire(&self) {
        self.hub.0.runners.set_open(self.id, false);
        self.hub.runners_changed();
    }

    pub fn has_turns(&self) -> bool {
        !self.hub.0.runners.turns(self.id).is_empty()
    }

    /// As [`Hub::report`], for a runner that may name a turn that is not its own.
    pub async fn report(&self, turn: TurnId, number: u64, report: Report) -> PendingReply {
        if self.hub.0.runners.owns(self.id, turn) {
            self.hub.report(turn, Some(number), report).await
        } else {
            PendingReply::stale(turn)
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.hub.0.runners.remove(self.id);
        self.hub.runners_changed();
    }
}
