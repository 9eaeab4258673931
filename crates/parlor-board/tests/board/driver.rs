//! The smallest driver that keeps the contract in `lib.rs`, on a pretend clock.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use parlor_board::*;
use serde::{Serialize, de::DeserializeOwned};

use crate::promises;

/// Noon UTC.
const START: Timestamp = Timestamp(20_000 * 86_400_000 + 43_200_000);

/// A generator of our own, so that a seed means the same whatever versions are installed.
pub struct Dice(pub u64);

impl Dice {
    pub fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.roll() % bound as u64) as usize
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        (!items.is_empty()).then(|| items[self.below(items.len())].clone())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub decisions: u64,
    pub loads: u64,
    pub bytes_written: u64,
    /// The most records that one decision wrote.
    pub widest: usize,
}

pub struct Board {
    pub rules: Rules,
    pub now: Timestamp,
    pub records: BTreeMap<Key, Record>,
    pub events: BTreeMap<TaskId, Vec<Event>>,
    pub effects: Vec<Effect>,
    /// Rebuilt from effects alone, as a dispatcher would, oldest first.
    pub hints: BTreeSet<(u64, TaskId)>,
    pub cost: Cost,
    /// Checks the whole board after each decision, which is too slow for thousands of tasks.
    pub audited: bool,
    /// Prints each command and its outcome.
    pub traced: bool,
    due: BTreeSet<(Timestamp, Key)>,
    ids: Dice,
}

struct Loaded<'a> {
    records: &'a BTreeMap<Key, Record>,
    keys: &'a HashSet<Key>,
}

impl Records for Loaded<'_> {
    fn get(&self, key: &Key) -> Lookup<'_> {
        if !self.keys.contains(key) {
            return Lookup::NotLoaded;
        }
        self.records.get(key).map_or(Lookup::Absent, Lookup::Found)
    }
}

impl Board {
    pub fn new(rules: Rules, seed: u64) -> Self {
        Self {
            rules,
            now: START,
            records: BTreeMap::new(),
            events: BTreeMap::new(),
            effects: Vec::new(),
            hints: BTreeSet::new(),
            cost: Cost::default(),
            audited: true,
            traced: false,
            due: BTreeSet::new(),
            ids: Dice(seed),
        }
    }

    /// One command, and then whatever it left due.
    pub fn send(&mut self, command: Command) -> Result<Outcome, Refusal> {
        let outcome = self.decide(&command);
        self.tick_due();
        outcome
    }

    /// One decision alone, so that others can come between it and what it left due.
    pub fn decide(&mut self, command: &Command) -> Result<Outcome, Refusal> {
        let mut keys = HashSet::new();
        let ruling = loop {
            let records = &Loaded { records: &self.records, keys: &keys };
            let random = &mut || u128::from(self.ids.roll()) << 64 | u128::from(self.ids.roll());
            match decide(Context { records, rules: &self.rules, now: self.now, random }, command) {
                Ok(decision) => break Ok(decision),
                Err(Halt::Refused(refusal)) => break Err(refusal),
                Err(Halt::Load(missing)) => {
                    let known = keys.len();
                    self.cost.loads += missing.len() as u64;
                    keys.extend(missing);
                    assert!(keys.len() > known, "{command:?} asked for nothing new");
                }
            }
        };
        self.cost.decisions += 1;
        if self.traced {
            let outcome = ruling.as_ref().map(|decision| &decision.outcome);
            let line = format!("{} {command:?} => {outcome:?}", self.now.0 - START.0);
            println!("{}", words::clip(&line, 400));
        }
        promises::check_ruling(self, command, ruling.as_ref());
        ruling.map(|decision| self.commit(decision, &keys))
    }

    fn commit(&mut self, decision: Decision, loaded: &HashSet<Key>) -> Outcome {
        self.cost.widest = self.cost.widest.max(decision.writes.len());
        let changed = !decision.writes.is_empty();
        for (key, record) in decision.writes {
            if let Some(old) = self.records.remove(&key) {
                assert!(loaded.contains(&key), "{key:?} was overwritten unread");
                old.due_at().map(|time| self.due.remove(&(time, key.clone())));
            }
            if let Some(record) = record {
                let record = self.stored(&record);
                self.due.extend(record.due_at().map(|time| (time, key.clone())));
                self.records.insert(key, record);
            }
        }
        for event in decision.events {
            let event = self.stored(&event);
            self.events.entry(event.task).or_default().push(event);
        }
        for effect in decision.effects {
            if let Effect::Ready { task, .. } = effect {
                self.hints.insert((self.cost.decisions, task));
            }
            self.effects.push(effect);
        }
        if self.audited && changed {
            promises::check_board(self);
        }
        decision.outcome
    }

    fn stored<T>(&mut self, value: &T) -> T
    where
        T: Serialize + DeserializeOwned + PartialEq + std::fmt::Debug,
    {
        let json = serde_json::to_string(value).unwrap();
        self.cost.bytes_written += json.len() as u64;
        let read: T = serde_json::from_str(&json).unwrap();
        assert_eq!(&read, value, "it did not read back as it was written");
        read
    }

    pub fn next_due(&self) -> Option<(Timestamp, Key)> {
        self.due.first().cloned()
    }

    pub fn tick_due(&mut self) {
        while let Some((_, key)) = self.next_due().filter(|(time, _)| *time <= self.now) {
            let written = self.cost.bytes_written;
            self.decide(&Command::Tick(key.clone())).unwrap();
            let moved = self.cost.bytes_written > written || !self.records.contains_key(&key);
            assert!(moved, "{key:?} is due, but a tick does nothing");
        }
    }

    /// Jumps to the next due time. False if there is none.
    pub fn jump(&mut self) -> bool {
        let Some((time, _)) = self.next_due() else { return false };
        self.now = self.now.max(time);
        self.tick_due();
        true
    }

    /// Lets time pass, stopping at each due time on the way.
    pub fn pass(&mut self, duration: Duration) {
        let until = self.now + duration;
        while self.next_due().is_some_and(|(time, _)| time <= until) {
            self.jump();
        }
        self.now = until;
    }

    pub fn get<T: Stored>(&self, key: &Key) -> Option<&T> {
        self.records.get(key).and_then(T::in_record)
    }

    pub fn all<'a, T: Stored + 'a>(&'a self) -> impl Iterator<Item = &'a T> {
        self.records.values().filter_map(T::in_record)
    }

    pub fn task(&self, id: TaskId) -> &Task {
        self.get(&Key::Task(id)).unwrap()
    }

    pub fn question(&self, id: QuestionId) -> &Question {
        self.get(&Key::Question(id)).unwrap()
    }

    pub fn hold(&self, name: &str) -> Option<&Hold> {
        self.get(&Key::Hold(name.to_owned()))
    }

    pub fn agent(&self, name: &str) -> AgentState {
        self.get(&Key::Agent(name.to_owned())).cloned().unwrap_or_default()
    }

    pub fn memo(&self, task: TaskId, kind: MemoKind, key: &str) -> Option<&MemoBody> {
        self.get::<Memo>(&Key::Memo(task, kind, key.to_owned())).map(|memo| &memo.body)
    }
}
