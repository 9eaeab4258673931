//! Recently used records, as the store has them.

use std::collections::{HashMap, HashSet};

use parlor_board::{Deed, Key, MemoKind, Record, Stored, Task, TaskId};
use parlor_store::Versioned;

/// Records in one generation. Whatever goes unused for a whole generation is dropped.
const GENERATION: usize = 4_096;

/// An entry of None remembers that the store has no such record.
#[derive(Default)]
pub(super) struct Cache {
    young: HashMap<Key, Option<Versioned>>,
    old: HashMap<Key, Option<Versioned>>,
    /// Entries that can be large and are not read twice.
    passing: Vec<Key>,
    /// The keys of the memos seen for each task. Once that is all of them, others need no look-up.
    memos: HashMap<TaskId, HashSet<Key>>,
}

impl Cache {
    pub fn get(&self, key: &Key) -> Option<Option<&Versioned>> {
        self.young.get(key).or_else(|| self.old.get(key)).map(Option::as_ref)
    }

    pub fn put(&mut self, key: Key, entry: Option<Versioned>) {
        if matches!(key, Key::Memo(_, MemoKind::Step, _) | Key::Receipt(_))
            || matches!(&key, Key::Note(name) if name.starts_with(Deed::PREFIX))
        {
            self.passing.push(key.clone());
        }
        match (&key, entry.as_ref().map(|entry| &entry.record)) {
            (Key::Memo(task, ..), Some(_)) => {
                self.memos.entry(*task).or_default().insert(key.clone());
            }
            (Key::Task(id), Some(Record::Task(task))) if !task.is_live() => {
                drop(self.memos.remove(id))
            }
            _ => {}
        }
        self.old.remove(&key);
        self.young.insert(key, entry);
    }

    /// A task counts its memos, and none is deleted while the task stays.
    pub fn is_known_absent(&self, key: &Key) -> bool {
        let Key::Memo(id, ..) = key else { return false };
        let seen = self.memos.get(id);
        self.task(*id).is_some_and(|task| task.used.memos == seen.map_or(0, HashSet::len) as u64)
            && !seen.is_some_and(|seen| seen.contains(key))
    }

    fn task(&self, id: TaskId) -> Option<&Task> {
        Task::in_record(&self.get(&Key::Task(id))??.record)
    }

    pub fn evict(&mut self, key: &Key) {
        if let Key::Task(id) | Key::Memo(id, ..) = key {
            self.memos.remove(id);
            self.young.remove(&Key::Task(*id));
            self.old.remove(&Key::Task(*id));
        }
        self.young.remove(key);
        self.old.remove(key);
    }

    /// Also drops what is likely to have changed with it. A miss costs one conflict, no more.
    pub fn evict_task(&mut self, id: TaskId) {
        let near = self.task(id).into_iter().flat_map(|task| {
            task.questions.own.iter().copied().map(Key::Question).chain([Key::Thread(task.thread)])
        });
        near.chain([Key::Task(id)]).collect::<Vec<_>>().iter().for_each(|key| self.evict(key));
    }

    /// Call between batches only: a batch counts on what it has read staying here.
    pub fn trim(&mut self) {
        for key in self.passing.drain(..) {
            self.young.remove(&key);
        }
        if self.young.len() > GENERATION {
            self.old = std::mem::take(&mut self.young);
            self.memos.retain(|task, _| self.old.contains_key(&Key::Task(*task)));
        }
    }
}
