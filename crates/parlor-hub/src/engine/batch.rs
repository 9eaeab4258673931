//! Many decisions, each seeing those before it, that become one transaction.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Instant;

use parlor_board::{
    AgentState, Command, Context, Decision, Effect, Event, Halt, Key, Lookup, Message, Outcome,
    Record, Records, Refusal, Rules, Stored, Task, TaskId, Timestamp, TurnId, What, decide,
};
use parlor_store::{Commit, Error, Versioned, Write, Writer};

use super::RESPITE;
use super::cache::Cache;
use crate::{Observer, refusal};

pub(super) struct Batch<'a> {
    pub writer: &'a mut dyn Writer,
    pub rules: &'a Rules,
    pub now: Timestamp,
    /// Tasks that became ready, with their agents, and turns that ended.
    pub ready: Vec<(String, TaskId)>,
    pub ended: Vec<TurnId>,
    /// Peers are being kept out, and only a commit lets them in again.
    pub must_commit: bool,
    overlay: Overlay<'a>,
    events: Vec<Event>,
    /// Where each task's first and latest event in this batch are.
    event_span: HashMap<TaskId, (usize, usize)>,
    effects: Vec<Effect>,
    /// Records that were left due at once.
    due: VecDeque<Key>,
}

pub(super) struct Committed {
    pub wrote: bool,
    pub events: Vec<Event>,
    pub effects: Vec<Effect>,
    /// The earliest timer among the records written.
    pub next_due: Timestamp,
}

fn random() -> u128 {
    #[cfg(test)]
    if let Some(bits) = crate::simulation::pretend::random() {
        return bits;
    }
    rand::random()
}

/// The batch's writes, over the cache.
struct Overlay<'a> {
    cache: &'a mut Cache,
    /// In the order of first writing, which is the order in which tasks are listed and served.
    writes: Vec<(Key, Option<Record>)>,
    places: HashMap<Key, usize>,
    /// What was read from the cache. Kept only if another node could have changed it.
    reads: Option<RefCell<HashSet<Key>>>,
}

impl Records for Overlay<'_> {
    fn get(&self, key: &Key) -> Lookup<'_> {
        let written = self.places.get(key).map(|at| self.writes[*at].1.as_ref());
        if let (None, Some(reads)) = (written, &self.reads)
            && !reads.borrow().contains(key)
        {
            reads.borrow_mut().insert(key.clone());
        }
        match written.or_else(|| Some(self.cache.get(key)?.map(|stored| &stored.record))) {
            Some(Some(record)) => Lookup::Found(record),
            Some(None) => Lookup::Absent,
            None => Lookup::NotLoaded,
        }
    }
}

impl Overlay<'_> {
    fn read<T: Stored>(&self, key: &Key) -> Option<&T> {
        if let Lookup::Found(record) = self.get(key) { T::in_record(record) } else { None }
    }

    fn write(&mut self, key: Key, record: Option<Record>) {
        if let Some(at) = self.places.get(&key) {
            self.writes[*at].1 = record;
        } else {
            self.places.insert(key.clone(), self.writes.len());
            self.writes.push((key, record));
        }
    }
}

impl<'a> Batch<'a> {
    pub fn new(
        writer: &'a mut dyn Writer,
        cache: &'a mut Cache,
        rules: &'a Rules,
        now: Timestamp,
    ) -> Self {
        Self {
            writer,
            rules,
            now,
            ready: Vec::new(),
            ended: Vec::new(),
            must_commit: false,
            overlay: Overlay {
                cache,
                writes: Vec::new(),
                places: HashMap::new(),
                reads: rules.node.as_ref().map(|_| RefCell::default()),
            },
            events: Vec::new(),
            event_span: HashMap::new(),
            effects: Vec::new(),
            due: VecDeque::new(),
        }
    }

    /// The outer error is the store's, and fails the batch. A damaged record fails only its command.
    pub async fn decide(&mut self, command: &Command) -> Result<Result<Outcome, Refusal>, Error> {
        // Each try draws the same ids, or a rule that reads under a new one would load for ever.
        let mut drawn = Vec::new();
        loop {
            let mut draws = 0;
            let mut repeatable = || {
                if draws == drawn.len() {
                    drawn.push(random());
                }
                draws += 1;
                drawn[draws - 1]
            };
            let (records, random) = (&self.overlay, &mut repeatable);
            match decide(Context { records, rules: self.rules, now: self.now, random }, command) {
                Ok(decision) => return Ok(Ok(self.take_in(decision))),
                Err(Halt::Refused(refusal)) => return Ok(Err(refusal)),
                Err(Halt::Load(keys)) => match self.load(keys).await {
                    Err(error @ Error::Damaged(_)) => return Ok(Err(refusal(error))),
                    loaded => loaded?,
                },
            }
        }
    }

    /// For the hub's own commands, which have nobody to tell of a refusal.
    pub async fn decide_quietly(&mut self, command: &Command) -> Result<Option<Outcome>, Error> {
        let outcome = self.decide(command).await?;
        Ok(outcome
            .inspect_err(|refusal| tracing::error!("{command:?} was refused: {refusal}"))
            .ok())
    }

    async fn load(&mut self, keys: Vec<Key>) -> Result<(), Error> {
        let cache = &mut *self.overlay.cache;
        let (absent, keys): (Vec<Key>, _) =
            keys.into_iter().partition(|key| cache.is_known_absent(key));
        absent.into_iter().for_each(|key| cache.put(key, None));
        let found = if keys.is_empty() { Vec::new() } else { self.writer.load(&keys).await? };
        keys.into_iter().zip(found).for_each(|(key, entry)| self.overlay.cache.put(key, entry));
        Ok(())
    }

    fn take_in(
        &mut self,
        Decision { outcome, mut writes, mut events, effects }: Decision,
    ) -> Outcome {
        // Streamed text that arrives together is stored as one event.
        if let [event] = &events[..]
            && let Some((_, latest)) = self.event_span.get(&event.task)
            && self.events[*latest].absorb(event)
        {
            for (_, record) in &mut writes {
                let task = record.as_mut().and_then(Task::in_record_mut);
                task.into_iter()
                    .filter(|task| task.id == event.task)
                    .for_each(|task| task.seq -= 1);
            }
            events.clear();
        }
        for event in events {
            let at = self.events.len();
            self.event_span.entry(event.task).or_insert((at, at)).1 = at;
            self.events.push(event);
        }
        for (key, record) in writes {
            if record.as_ref().and_then(Record::due_at).is_some_and(|due| due <= self.now) {
                self.due.push_back(key.clone());
            }
            self.overlay.write(key, record);
        }
        for effect in effects {
            match &effect {
                Effect::Ready { agent, task } => self.ready.push((agent.clone(), *task)),
                Effect::TurnEnded { turn, .. } => self.ended.push(*turn),
                Effect::Deliver { .. } | Effect::Carry { .. } => {}
            }
            self.effects.push(effect);
        }
        outcome
    }

    /// Ticks up to `limit` stored records that are due, and says when to look again.
    pub async fn tick_stored(&mut self, limit: usize) -> Result<Timestamp, Error> {
        let timers = self.writer.timers(limit).await?;
        let mut next = if timers.len() < limit { Timestamp::LATEST } else { self.now };
        for (due, key) in timers {
            if due > self.now {
                return Ok(if next > self.now { next.min(due) } else { due });
            }
            // A record that cannot be ticked stays due, and must not make the loop spin.
            if self.decide_quietly(&Command::Tick(key)).await?.is_none() {
                next = self.now + RESPITE * 4;
            }
        }
        Ok(next)
    }

    /// Ticks the records that this batch left due. Those past `limit` wait for the next.
    pub async fn tick_fresh(&mut self, limit: usize) -> Result<(), Error> {
        for _ in 0..limit {
            let Some(key) = self.due.pop_front() else { break };
            self.decide_quietly(&Command::Tick(key)).await?;
        }
        Ok(())
    }

    pub fn task(&self, id: TaskId) -> Option<&Task> {
        self.overlay.read(&Key::Task(id))
    }

    /// The task's request, if it was submitted in this batch.
    pub fn request(&self, id: TaskId) -> Option<Message> {
        match &self.events[self.event_span.get(&id)?.0].what {
            What::Submitted(message) => Some(message.clone()),
            _ => None,
        }
    }

    pub async fn longest_ready(&mut self, tasks: Vec<TaskId>) -> Result<Option<TaskId>, Error> {
        let is_missing = |key: &Key| matches!(self.overlay.get(key), Lookup::NotLoaded);
        self.load(tasks.iter().copied().map(Key::Task).filter(is_missing).collect()).await?;
        let ready =
            tasks.into_iter().filter_map(|id| Some((self.task(id)?.queue.ready_since?, id)));
        Ok(ready.min_by_key(|(since, _)| *since).map(|(_, id)| id))
    }

    /// Call [`Self::openings`] first, which loads the agent.
    pub fn is_parked(&self, agent: &str) -> bool {
        let state = self.overlay.read::<AgentState>(&Key::Agent(agent.to_owned()));
        state.is_some_and(|state| state.parked.is_some())
    }

    /// How many more turns the board lets the agent start.
    pub async fn openings(&mut self, agent: &str) -> Result<usize, Error> {
        let key = Key::Agent(agent.to_owned());
        if matches!(self.overlay.get(&key), Lookup::NotLoaded) {
            self.load(vec![key.clone()]).await?;
        }
        let blank = AgentState::default();
        Ok(self.overlay.read(&key).unwrap_or(&blank).openings(self.rules.policy(agent)))
    }

    pub async fn commit(self, observer: Option<Observer>) -> Result<Committed, Error> {
        let Self {
            writer, overlay: Overlay { cache, writes, places, reads }, events, effects, ..
        } = self;
        let (wrote, version) = (!writes.is_empty(), random() as u64 >> 1);
        // Even a refusal rests on what was read, so that is checked before anyone hears of it.
        let reads = reads.map(RefCell::into_inner).unwrap_or_default();
        let only_read = reads.iter().filter(|key| !places.contains_key(key));
        let commit = Commit {
            version,
            reads: only_read
                .filter_map(|key| Some((key, cache.get(key)?.map(|known| known.version))))
                .collect(),
            writes: (writes.iter())
                .map(|(key, after)| Write {
                    key,
                    before: cache.get(key).flatten(),
                    after: after.as_ref(),
                })
                .collect(),
            events: &events,
        };
        let began = Instant::now();
        if wrote || !commit.reads.is_empty() || self.must_commit {
            writer.commit(&commit).await?;
        }
        if let Some(observe) = observer.filter(|_| !events.is_empty()) {
            let task = |id| Task::in_record(writes[*places.get(&Key::Task(id))?].1.as_ref()?);
            let pairs = events.iter().filter_map(|event| Some((task(event.task)?, event)));
            observe(began.elapsed(), &pairs.collect::<Vec<_>>());
        }
        let due = writes.iter().filter_map(|(_, record)| record.as_ref()?.due_at());
        let next_due = due.min().unwrap_or(Timestamp::LATEST);
        for (key, record) in writes {
            cache.put(key, record.map(|record| Versioned { version, record }));
        }
        Ok(Committed { wrote, events, effects, next_due })
    }
}
