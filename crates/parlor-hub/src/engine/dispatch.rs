//! Matching ready tasks with free slots, in the same commit that made them ready or free.

use std::collections::{BTreeMap, HashMap};

use parlor_board::{Command, Outcome, TaskId};
use parlor_store::Error;

use super::batch::Batch;
use crate::runners::RunnerId;
use crate::{Assignment, Hub};

/// The most turns that one commit starts for one agent.
const AT_ONCE: usize = 256;

pub(super) type Leases = Vec<(RunnerId, Assignment)>;

#[derive(Clone, Default)]
pub(super) struct Dispatcher {
    queues: HashMap<String, Queue>,
}

#[derive(Clone)]
struct Queue {
    /// The store may hold ready tasks. While it is known not to, it is not asked.
    has_backlog: bool,
    /// Putting the choice off twice in a row could starve a busy agent.
    has_just_deferred: bool,
    last_lane: String,
}

impl Dispatcher {
    pub fn note_backlog(&mut self, agent: &str) {
        self.queues.get_mut(agent).into_iter().for_each(|queue| queue.has_backlog = true);
    }

    /// Also says whether slots and stored tasks may both be left.
    pub async fn dispatch(
        &mut self,
        hub: &Hub,
        batch: &mut Batch<'_>,
    ) -> Result<(Leases, bool), Error> {
        let mut fresh: BTreeMap<String, Vec<TaskId>> = BTreeMap::new();
        for (agent, task) in std::mem::take(&mut batch.ready) {
            fresh.entry(agent).or_default().push(task);
        }
        let (mut leases, mut has_more) = (Vec::new(), false);
        if hub.0.draining.is_cancelled() {
            return Ok((leases, has_more));
        }
        let rules = batch.rules;
        self.queues.retain(|agent, _| rules.agents.contains_key(agent));
        for agent in rules.agents.keys() {
            if !self.queues.contains_key(agent) {
                self.queues.insert(
                    agent.clone(),
                    Queue { has_backlog: true, has_just_deferred: false, last_lane: String::new() },
                );
            }
            let (Some(queue), fresh) = (self.queues.get_mut(agent), fresh.remove(agent)) else {
                continue;
            };
            if queue.has_backlog || fresh.is_some() {
                has_more |=
                    queue.serve(hub, batch, agent, fresh.unwrap_or_default(), &mut leases).await?;
            }
        }
        // A lease can end a task, which can make another ready.
        for (agent, _) in &batch.ready {
            self.note_backlog(agent);
            has_more = true;
        }
        Ok((leases, has_more))
    }
}

impl Queue {
    async fn serve(
        &mut self,
        hub: &Hub,
        batch: &mut Batch<'_>,
        agent: &str,
        mut fresh: Vec<TaskId>,
        leases: &mut Leases,
    ) -> Result<bool, Error> {
        let mut offers = hub.0.runners.offers(agent, &batch.ended);
        if offers.is_empty() {
            self.has_backlog = true;
            return Ok(false);
        }
        let free =
            offers.iter().map(|offer| offer.free).sum::<usize>().min(batch.openings(agent).await?);
        let mut room = free.min(AT_ONCE);
        // When there are too few slots for all, the store chooses by priority and lane. It can do so
        // for fresh tasks only once they are committed.
        let must_choose = match self.has_backlog {
            true => fresh.iter().any(|id| batch.task(*id).is_some_and(|task| task.priority > 0)),
            false => fresh.len() > room,
        };
        if must_choose && !std::mem::replace(&mut self.has_just_deferred, true) {
            self.has_backlog = true;
            return Ok(room > 0);
        }
        self.has_just_deferred = false;
        let mut candidates = Vec::new();
        if self.has_backlog && room > 0 && batch.is_parked(agent) {
            // Probes go round all the tasks, or a few urgent bad ones could keep the agent parked.
            let stored = batch.writer.ready(agent, "", AT_ONCE).await?;
            candidates.extend(
                batch.longest_ready(stored.into_iter().map(|(task, _)| task).collect()).await?,
            );
        } else if self.has_backlog && room > 0 {
            let stored = batch.writer.ready(agent, &self.last_lane, room).await?;
            self.has_backlog = stored.len() == room;
            self.last_lane = stored.last().map(|(_, lane)| lane.clone()).unwrap_or_default();
            candidates.extend(stored.into_iter().map(|(task, _)| task));
        }
        candidates.append(&mut fresh);

        for task in candidates {
            // The emptiest runner, to spread the work.
            let Some(offer) = offers.iter_mut().max_by_key(|offer| offer.free).filter(|_| room > 0)
            else {
                self.has_backlog = true;
                break;
            };
            let lease = Command::Lease { task, runner: offer.runner.clone() };
            if let Some(Outcome::Leased(task)) = batch.decide_quietly(&lease).await? {
                offer.free -= 1;
                room -= 1;
                leases
                    .push((offer.id, Assignment { request: batch.request(task.id), task: *task }));
            }
        }
        Ok(self.has_backlog && (room > 0 || free > AT_ONCE))
    }
}
