//! Who is connected to this node to run turns, and which turns each has.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use parlor_board::{Serving, TaskId, TurnId};
use tokio::sync::mpsc;

use crate::{Assignment, Order, RunnerSpec, lock};

pub(crate) type RunnerId = u64;

#[derive(Default)]
pub(crate) struct Runners(Mutex<Table>);

#[derive(Default)]
struct Table {
    last_id: RunnerId,
    runners: BTreeMap<RunnerId, Entry>,
    owners: HashMap<TurnId, RunnerId>,
    /// Turns whose runner has gone, of which the board has not been told.
    orphans: Vec<TurnId>,
}

struct Entry {
    spec: RunnerSpec,
    turns: BTreeSet<TurnId>,
    is_retired: bool,
    /// Never longer than two orders for each slot.
    orders: mpsc::UnboundedSender<Order>,
}

/// A runner with room for more.
pub(crate) struct Offer {
    pub id: RunnerId,
    pub runner: parlor_board::Runner,
    pub free: usize,
}

impl Table {
    fn take(&mut self, turn: TurnId) -> Option<&Entry> {
        let entry = self.runners.get_mut(&self.owners.remove(&turn)?)?;
        entry.turns.remove(&turn);
        Some(entry)
    }

    fn give(&mut self, id: RunnerId, turn: TurnId) -> Option<&Entry> {
        let entry = self.runners.get_mut(&id)?;
        entry.turns.insert(turn);
        self.owners.insert(turn, id);
        Some(entry)
    }
}

impl Runners {
    /// The runner takes no turns until it is opened.
    pub fn add(&self, spec: RunnerSpec) -> (RunnerId, mpsc::UnboundedReceiver<Order>) {
        let (orders, receiver) = mpsc::unbounded_channel();
        let mut table = lock(&self.0);
        table.last_id += 1;
        let id = table.last_id;
        table.runners.insert(id, Entry { spec, turns: BTreeSet::new(), is_retired: true, orders });
        (id, receiver)
    }

    pub fn set_open(&self, id: RunnerId, is_open: bool) {
        lock(&self.0).runners.entry(id).and_modify(|entry| entry.is_retired = !is_open);
    }

    pub fn remove(&self, id: RunnerId) {
        let mut table = lock(&self.0);
        for turn in table.runners.remove(&id).into_iter().flat_map(|entry| entry.turns) {
            table.owners.remove(&turn);
            table.orphans.push(turn);
        }
    }

    /// Moves a turn to the worker's new connection. The old one may not have closed yet.
    pub fn adopt(&self, id: RunnerId, turn: TurnId) {
        let mut table = lock(&self.0);
        table.orphans.retain(|orphan| *orphan != turn);
        table.take(turn);
        table.give(id, turn);
    }

    pub fn take_orphans(&self) -> Vec<TurnId> {
        std::mem::take(&mut lock(&self.0).orphans)
    }

    /// False if the runner has gone.
    pub fn assign(&self, id: RunnerId, assignment: Assignment) -> bool {
        let mut table = lock(&self.0);
        let entry = table.give(id, assignment.turn());
        entry.is_some_and(|entry| entry.orders.send(Order::Run(Box::new(assignment))).is_ok())
    }

    pub fn free(&self, turn: TurnId, stop: Option<String>) {
        if let (Some(entry), Some(reason)) = (lock(&self.0).take(turn), stop) {
            let _ = entry.orders.send(Order::Stop { turn, reason });
        }
    }

    pub fn owns(&self, id: RunnerId, turn: TurnId) -> bool {
        lock(&self.0).owners.get(&turn) == Some(&id)
    }

    pub fn turns(&self, id: RunnerId) -> Vec<TurnId> {
        lock(&self.0)
            .runners
            .get(&id)
            .into_iter()
            .flat_map(|entry| entry.turns.iter().copied())
            .collect()
    }

    /// Whether any turn is running that would die with the hub.
    pub fn is_busy(&self) -> bool {
        lock(&self.0)
            .runners
            .values()
            .any(|entry| entry.spec.runner.local && !entry.turns.is_empty())
    }

    /// Free slots, counting as free those of the turns in `ended`.
    pub fn offers(&self, agent: &str, ended: &[TurnId]) -> Vec<Offer> {
        let table = lock(&self.0);
        let offer = |(id, entry): (&RunnerId, &Entry)| {
            let busy =
                entry.turns.len() - ended.iter().filter(|turn| entry.turns.contains(turn)).count();
            let free = (entry.spec.slots as usize).saturating_sub(busy);
            (free > 0).then(|| Offer { id: *id, runner: entry.spec.runner.clone(), free })
        };
        let serves =
            |(_, entry): &(&RunnerId, &Entry)| !entry.is_retired && entry.spec.agent == agent;
        table.runners.iter().filter(serves).filter_map(offer).collect()
    }

    /// Stops each of these tasks' turns up to the number given.
    pub fn stop_up_to(&self, last_over: &HashMap<TaskId, u32>, why: &str) {
        let is_over =
            |turn: &&TurnId| last_over.get(&turn.task).is_some_and(|last| turn.number <= *last);
        let over: Vec<TurnId> = lock(&self.0).owners.keys().filter(is_over).copied().collect();
        over.into_iter().for_each(|turn| self.free(turn, Some(why.to_owned())));
    }

    /// The runners that take turns.
    pub fn serving(&self) -> Vec<Serving> {
        let describe = |entry: &Entry| Serving {
            agent: entry.spec.agent.clone(),
            name: entry.spec.runner.name.clone(),
            version: entry.spec.runner.version.clone(),
            slots: entry.spec.slots,
            busy: entry.turns.len() as u32,
        };
        lock(&self.0).runners.values().filter(|entry| !entry.is_retired).map(describe).collect()
    }
}
