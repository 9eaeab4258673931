//! Workers that speak the real frames over a slow wire that may be cut.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use parlor_board::{TaskId, TurnId};
use parlor_wire::frames::{
    Ask, Hello, HubFrame, PROTOCOL, Reply, Report, Start, Turn, TurnRef, WorkerFrame,
};
use parlor_wire::{Part, text_of};
use serde_json::json;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, sleep_until};

use super::World;
use super::pretend::delay;
use crate::{Ending, Incoming, Outgoing};

pub(super) const CLERK: &str = "clerk";
pub(super) const RUNNER: &str = "runner";
pub(super) const HOLD: &str = "desk";
const HEARTBEAT: Duration = Duration::from_secs(5);

struct Run {
    turn: Turn,
    /// What is left to report, last first. The last has been sent, and has had no reply.
    plan: Vec<Report>,
    seq: u64,
    heard: Vec<String>,
}

struct Worker {
    world: Rc<World>,
    agent: &'static str,
    runs: BTreeMap<(String, u32), Run>,
}

fn plan(turn: &Turn) -> Vec<Report> {
    let step = |key: &str| Report::Step { key: key.to_owned(), value: json!(turn.turn) };
    let mut plan = vec![step("first"), Report::Progress { text: turn.turn.to_string() }];
    if turn.agent == CLERK {
        let (key, agent, name) = ("child".to_owned(), RUNNER.to_owned(), HOLD.to_owned());
        plan.extend([
            Report::Hold { name: name.clone() },
            Report::Start(Start {
                key: key.clone(),
                agent,
                parts: turn.parts.clone(),
                ..Start::default()
            }),
            Report::Wait { keys: vec![key] },
            Report::Release { name },
            Report::Ask(Ask { key: "name".into(), text: "Which?".into(), ..Ask::default() }),
            step("second"),
        ]);
    }
    plan.retain(|it| !matches!(it, Report::Step { key, .. } if turn.steps.contains_key(key)));
    plan.reverse();
    plan
}

fn completion(text: String) -> Report {
    Report::Complete { result: vec![Part::text(text)], message: None }
}

impl Run {
    fn frame(&self) -> WorkerFrame {
        let (task, turn, seq) = (self.turn.task.clone(), self.turn.turn, self.seq);
        let result = match self.turn.agent.as_str() {
            CLERK => self.heard.join(" "),
            _ => text_of(&self.turn.parts),
        };
        let report = self.plan.last().cloned().unwrap_or_else(|| completion(result));
        WorkerFrame::Report { task, turn, seq, report }
    }
}

pub(super) async fn work(world: Rc<World>, agent: &'static str) {
    let mut worker = Worker { world, agent, runs: BTreeMap::new() };
    loop {
        let (to_hub, mut from_hub) = connect(&worker.world).await;
        worker.converse(&to_hub, &mut from_hub).await;
        drop((to_hub, from_hub));
        delay(1_000).await;
    }
}

impl Worker {
    async fn converse(
        &mut self,
        to_hub: &UnboundedSender<String>,
        from_hub: &mut UnboundedReceiver<String>,
    ) {
        let send = |frame: WorkerFrame| drop(to_hub.send(json!(frame).to_string()));
        let reclaim =
            self.runs.keys().cloned().map(|(task, turn)| TurnRef { task, turn }).collect();
        let (agent, name) = (self.agent.to_owned(), "worker".to_owned());
        send(WorkerFrame::Hello(Hello {
            protocol: PROTOCOL,
            agent,
            slots: 2,
            name,
            version: None,
            reclaim,
        }));
        let mut beat = Instant::now() + HEARTBEAT;
        loop {
            let frame = tokio::select! {
                biased;
                () = sleep_until(beat) => {
                    send(WorkerFrame::Heartbeat);
                    beat = Instant::now() + HEARTBEAT;
                    continue;
                }
                frame = from_hub.recv() => frame,
            };
            let Some(frame) = frame else { return };
            if self.world.node.faults.strike(80) {
                sleep(4 * HEARTBEAT).await;
            }
            self.hear(serde_json::from_str(&frame).unwrap()).into_iter().for_each(send);
        }
    }

    fn hear(&mut self, frame: HubFrame) -> Vec<WorkerFrame> {
        let key = match frame {
            HubFrame::Welcome(welcome) => {
                let is_kept = |(task, turn): &(String, u32)| {
                    welcome.reclaimed.contains(&TurnRef { task: task.clone(), turn: *turn })
                };
                let lost: Vec<_> = self.runs.keys().filter(|key| !is_kept(key)).cloned().collect();
                lost.iter().for_each(|key| self.lose(key));
                return self.runs.values().map(Run::frame).collect();
            }
            HubFrame::Stop { task, turn, .. } => {
                self.lose(&(task, turn));
                return Vec::new();
            }
            HubFrame::Turn(turn) => {
                let key = (turn.task.clone(), turn.turn);
                let run = Run { plan: plan(&turn), turn: *turn, seq: 1, heard: Vec::new() };
                self.runs.insert(key.clone(), run);
                key
            }
            HubFrame::Reply { task, turn, reply, .. } => {
                self.advance(&(task.clone(), turn), reply);
                (task, turn)
            }
            _ => return Vec::new(),
        };
        let Some(run) = self.runs.get(&key) else { return Vec::new() };
        if let Some(Report::Step { key, .. }) = run.plan.last() {
            self.world.ledger.running(&run.turn, key);
        }
        vec![run.frame()]
    }

    fn advance(&mut self, key: &(String, u32), reply: Reply) {
        let Some(run) = self.runs.get_mut(key) else { return };
        if matches!(&reply, Reply::Refused { error } if error.code == "unavailable") {
            return;
        }
        run.seq += 1;
        match (run.plan.pop(), reply) {
            (_, Reply::Refused { error }) => {
                assert_eq!(error.code, "stale", "{}", error.message);
                self.lose(key);
            }
            (None | Some(Report::Suspend), _) => drop(self.runs.remove(key)),
            (_, Reply::Pending) => run.plan = vec![Report::Suspend],
            (_, Reply::Answered { answer }) => run.heard.push(answer.text),
            (_, Reply::Ended { results }) => run.heard.push(results[0].text.clone()),
            (Some(Report::Step { key, .. }), _) => self.world.ledger.saved(&run.turn, &key),
            _ => {}
        }
    }

    /// A handler may not notice that its turn is over, and go on reporting.
    fn lose(&mut self, key: &(String, u32)) {
        if self.runs.remove(key).is_none() {
            return;
        }
        let (world, number) = (self.world.clone(), key.1);
        let turn = TurnId { task: TaskId::parse(&key.0).unwrap(), number };
        spawn_local(async move {
            for report in
                [Report::Progress { text: number.to_string() }, completion("stale".into())]
            {
                delay(100).await;
                let life = world.node.life().await;
                let reply = async { life.hub.report(turn, None, report).await.await };
                life.death.run_until_cancelled(reply).await;
            }
        });
    }
}

/// Gives the worker's two ends. Frames that are on their way when it is cut are lost.
async fn connect(world: &Rc<World>) -> (UnboundedSender<String>, UnboundedReceiver<String>) {
    let (life, faults) = (world.node.life().await, world.node.faults);
    let carry = async move |mut from: UnboundedReceiver<String>, to: UnboundedSender<String>| {
        while let Some(frame) = from.recv().await {
            delay(if faults.strike(40) { 3_000 } else { 3 }).await;
            if faults.strike(80) || to.send(frame).is_err() {
                return;
            }
        }
    };
    let [(to_hub, up), (up_end, mut incoming), (mut outgoing, down), (down_end, from_hub)] =
        [(); 4].map(|()| mpsc::unbounded_channel());
    spawn_local(async move {
        tokio::select! {
            biased;
            () = life.death.cancelled() => {}
            () = life.hub.serve_worker(&life.owner, &mut incoming, &mut outgoing) => {}
            () = carry(up, up_end) => {}
            () = carry(down, down_end) => {}
        }
    });
    (to_hub, from_hub)
}

impl Incoming for UnboundedReceiver<String> {
    async fn next(&mut self) -> Result<Bytes, Ending> {
        self.recv().await.map(Bytes::from).ok_or(Ending::Gone)
    }
}

impl Outgoing for UnboundedSender<String> {
    async fn feed(&mut self, frame: String) -> Result<(), Ending> {
        self.send(frame).map_err(|_| Ending::Gone)
    }

    async fn flush(&mut self) -> Result<(), Ending> {
        Ok(())
    }
}
