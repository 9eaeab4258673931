//! The working copy of one decision. Dropping it undoes everything.

use std::collections::{BTreeMap, BTreeSet};

use super::{Context, Decision, Effect, Halt, Lookup, Records, Ruling};
use crate::{
    AgentState, By, Event, Key, Memo, MemoBody, MemoKind, Outcome, Phase, Policy, Question,
    QuestionId, Record, Refusal, RefusalKind, Rules, Shown, Status, Stored, Task, TaskId, Thread,
    ThreadId, Timestamp, What,
};

pub(super) struct Tx<'a> {
    pub rules: &'a Rules,
    pub now: Timestamp,
    pub effects: Vec<Effect>,
    pub unsettled_tasks: BTreeSet<TaskId>,
    pub unsettled_threads: BTreeSet<ThreadId>,
    records: &'a dyn Records,
    random: &'a mut dyn FnMut() -> u128,
    changed: BTreeMap<Key, Option<Record>>,
    events: Vec<Event>,
}

impl<'a> Tx<'a> {
    pub fn new(Context { records, rules, now, random }: Context<'a>) -> Self {
        Self {
            rules,
            now,
            effects: Vec::new(),
            unsettled_tasks: BTreeSet::new(),
            unsettled_threads: BTreeSet::new(),
            records,
            random,
            changed: BTreeMap::new(),
            events: Vec::new(),
        }
    }

    /// Leaves out the records that ended up as they began, so that a replay writes nothing.
    pub fn finish(self, outcome: Outcome) -> Decision {
        let differs = |(key, after): &(Key, Option<Record>)| match self.records.get(key) {
            Lookup::Found(before) => after.as_ref() != Some(before),
            Lookup::Absent => after.is_some() && !is_blank(after),
            Lookup::NotLoaded => after.is_some(),
        };
        let writes = self.changed.into_iter().filter(differs).collect();
        Decision { outcome, writes, events: self.events, effects: self.effects }
    }

    pub fn events(&self) -> &[Event] {
        &self.events
    }

    pub fn random(&mut self) -> u128 {
        (self.random)()
    }

    /// Asks for all of these at once, where asking one by one would restart the decision each time.
    pub fn preload(&self, keys: impl IntoIterator<Item = Key>) -> Ruling {
        let is_missing = |key: &Key| {
            !self.changed.contains_key(key) && matches!(self.records.get(key), Lookup::NotLoaded)
        };
        let missing: Vec<Key> = keys.into_iter().filter(is_missing).collect();
        if missing.is_empty() { Ok(()) } else { Err(Halt::Load(missing)) }
    }

    fn record(&self, key: &Key) -> Ruling<Option<&Record>> {
        match self.changed.get(key) {
            Some(record) => Ok(record.as_ref()),
            None => match self.records.get(key) {
                Lookup::Found(record) => Ok(Some(record)),
                Lookup::Absent => Ok(None),
                Lookup::NotLoaded => Err(Halt::Load(vec![key.clone()])),
            },
        }
    }

    pub fn read<T: Stored>(&self, key: &Key) -> Ruling<Option<&T>> {
        Ok(self.record(key)?.and_then(T::in_record))
    }

    pub fn edit<T: Stored>(&mut self, key: &Key) -> Ruling<Option<&mut T>> {
        if !self.changed.contains_key(key) {
            let copy = self.record(key)?.cloned();
            self.changed.insert(key.clone(), copy);
        }
        Ok(self.changed.get_mut(key).and_then(Option::as_mut).and_then(T::in_record_mut))
    }

    pub fn edit_or_default<T: Stored + Default>(&mut self, key: &Key) -> Ruling<&mut T> {
        if self.record(key)?.is_none() {
            self.put(key.clone(), T::default());
        }
        self.edit(key)?.ok_or_else(|| damaged(key))
    }

    /// The key must have been read, or hold an id that is new.
    pub fn put(&mut self, key: Key, value: impl Stored) {
        self.changed.insert(key, Some(value.into_record()));
    }

    pub fn delete(&mut self, key: Key) {
        self.changed.insert(key, None);
    }

    pub fn task(&self, id: TaskId) -> Ruling<&Task> {
        self.read(&Key::Task(id))?.ok_or_else(|| Refusal::no_task(id).into())
    }

    pub fn is_gone(&self, id: TaskId) -> Ruling<bool> {
        Ok(self.record(&Key::Task(id))?.is_none())
    }

    /// The task, if `by` may know that it exists.
    pub fn task_for(&self, id: TaskId, by: &By) -> Ruling<&Task> {
        let task = self.task(id)?;
        if task.is_visible_to(&by.actor) { Ok(task) } else { Err(Refusal::no_task(id).into()) }
    }

    pub fn task_mut(&mut self, id: TaskId) -> Ruling<&mut Task> {
        self.unsettled_tasks.insert(id);
        self.edit(&Key::Task(id))?.ok_or_else(|| Refusal::no_task(id).into())
    }

    pub fn thread_mut(&mut self, id: ThreadId) -> Ruling<&mut Thread> {
        self.unsettled_threads.insert(id);
        let key = Key::Thread(id);
        self.edit(&key)?.ok_or_else(|| damaged(&key))
    }

    pub fn question(&self, id: QuestionId) -> Ruling<&Question> {
        self.read(&Key::Question(id))?.ok_or_else(|| no_question(id))
    }

    pub fn question_mut(&mut self, id: QuestionId) -> Ruling<&mut Question> {
        self.edit(&Key::Question(id))?.ok_or_else(|| no_question(id))
    }

    pub fn agent_mut(&mut self, name: &str) -> Ruling<&mut AgentState> {
        self.edit_or_default(&Key::Agent(name.to_owned()))
    }

    pub fn policy(&self, task: TaskId) -> Ruling<&'a Policy> {
        Ok(self.rules.policy(&self.task(task)?.agent))
    }

    pub fn memo(&self, task: TaskId, kind: MemoKind, key: &str) -> Ruling<Option<&MemoBody>> {
        Ok(self.read::<Memo>(&Key::Memo(task, kind, key.to_owned()))?.map(|memo| &memo.body))
    }

    pub fn memo_mut(
        &mut self,
        task: TaskId,
        kind: MemoKind,
        key: &str,
    ) -> Ruling<Option<&mut MemoBody>> {
        Ok(self.edit::<Memo>(&Key::Memo(task, kind, key.to_owned()))?.map(|memo| &mut memo.body))
    }

    pub fn remember(&mut self, task: TaskId, key: &str, body: MemoBody) -> Ruling {
        if let Some(known) = self.memo_mut(task, body.kind(), key)? {
            *known = body;
            return Ok(());
        }
        let used = &mut self.task_mut(task)?.used;
        let order = used.memos;
        used.memos += 1;
        // Counted, so that a loop that only makes keys also meets the limit.
        used.bytes += 128 + key.len() as u64;
        self.put(Key::Memo(task, body.kind(), key.to_owned()), Memo { order, body });
        Ok(())
    }

    pub fn set_phase(&mut self, id: TaskId, phase: Phase) -> Ruling {
        let now = self.now;
        let task = self.task_mut(id)?;
        (task.phase, task.since) = (phase, now);
        Ok(())
    }

    pub fn emit(&mut self, id: TaskId, by: &By, what: What) -> Ruling {
        let at = self.now;
        let task = self.task_mut(id)?;
        task.seq += 1;
        let (seq, state, turn) = (task.seq, task.state(), task.attempts.turns);
        let event = Event { task: id, seq, at, by: by.clone(), state, turn, what };
        if let Some(shown) = &mut task.shown
            && let Some(status) = Status::of(&event)
        {
            *shown = Shown { stage: status.stage(), at };
        }
        self.events.push(event);
        Ok(())
    }

    /// Records something that the task's own agent did, which also shows that its turn advances.
    pub fn emit_own(&mut self, id: TaskId, what: What) -> Ruling {
        let now = self.now;
        let task = self.task_mut(id)?;
        if let Some(turn) = task.turn_mut().filter(|_| !matches!(what, What::Log(_))) {
            (turn.advanced_at, turn.silent) = (now, false);
        }
        let by = By::agent(&task.agent);
        self.emit(id, &by, what)
    }
}

/// An agent with nothing to remember needs no record.
fn is_blank(record: &Option<Record>) -> bool {
    matches!(record, Some(Record::Agent(agent)) if **agent == AgentState::default())
}

fn no_question(id: QuestionId) -> Halt {
    Refusal::no_question(id).into()
}

fn damaged(key: &Key) -> Halt {
    RefusalKind::Internal.because(format!("The board has lost the record {key:?}.")).into()
}

/// Refuses one more of something of which there are already `count`.
pub(super) fn check_room(count: usize, limit: usize, what: &str) -> Ruling {
    if count >= limit {
        return Err(RefusalKind::Limit.because(format!("The limit is {limit} {what}.")).into());
    }
    Ok(())
}
