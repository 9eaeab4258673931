//! Recently used records, as the store has them.

use std::collections::HashMap;

use parlor_board::{Key, MemoKind};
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
