//! Recently used records, as the store has them.

use std::collections::HashMap;

use parlor_board::{Key, MemoKind, Stored, Task, TaskId};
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
}

impl Cache {
    pub fn get(&self, key: &Key) -> Option<Option<&Versioned>> {
        self.young.get(key).or_else(|| self.old.get(key)).map(Option::as_ref)
    }

    pub fn put(&mut self, key: Key, entry: Option<Versioned>) {
        if matches!(key, Key::Memo(_, MemoKind::Step, _) | Key::Receipt(_)) {
            self.passing.push(key.clone());
        }
        self.old.remove(&key);
        self.young.insert(key, entry);
    }

    pub fn evict(&mut self, key: &Key) {
        self.young.remove(key);
        self.old.remove(key);
    }

    /// Also drops what is likely to have changed with it. A miss costs one conflict, no more.
    pub fn evict_task(&mut self, id: TaskId) {
        let task =
            self.get(&Key::Task(id)).flatten().and_then(|known| Task::in_record(&known.record));
        let near = task.into_iter().flat_map(|task| {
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
        }
    }
}
