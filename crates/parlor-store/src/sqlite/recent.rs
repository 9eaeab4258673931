//! The commits that are in the journal and not yet in the tables, merged.

use std::collections::HashMap;

use parlor_board::{Event, Key, Memo, Stored, TaskId};
use rusqlite::Connection;

use super::rows;
use crate::{Commit, Result, Versioned, Write};

#[derive(Default)]
pub(super) struct Recent {
    /// In the order of first writing, which is the order in which tasks are listed.
    changes: Vec<Change>,
    places: HashMap<Key, usize>,
    events: Vec<Event>,
    trails: HashMap<TaskId, Trail>,
}

struct Change {
    key: Key,
    /// What the tables hold.
    before: Option<Versioned>,
    after: Option<Versioned>,
}

/// Where one task's events and memos are.
#[derive(Default)]
struct Trail {
    events: Vec<usize>,
    memos: Vec<usize>,
}

/// The recent part of a task's list.
pub(super) struct Tail<T> {
    pub items: Vec<T>,
    /// The tables have nothing to add.
    pub is_whole: bool,
}

impl Recent {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn add(&mut self, commit: &Commit<'_>) {
        for Write { key, before, after } in &commit.writes {
            let after = after.cloned().map(|record| Versioned { version: commit.version, record });
            if let Some(at) = self.places.get(key) {
                self.changes[*at].after = after;
                continue;
            }
            let (key, at) = (Key::clone(key), self.changes.len());
            if let Key::Memo(task, ..) = key {
                self.trails.entry(task).or_default().memos.push(at);
            }
            self.places.insert(key.clone(), at);
            self.changes.push(Change { key, before: before.cloned(), after });
        }
        for event in commit.events {
            self.trails.entry(event.task).or_default().events.push(self.events.len());
            self.events.push(event.clone());
        }
    }

    /// None if it is for the tables to say.
    pub fn get(&self, key: &Key) -> Option<Option<&Versioned>> {
        match (self.change(key), key) {
            (Some(change), _) => Some(change.after.as_ref()),
            (None, Key::Memo(task, ..)) if self.began(*task) => Some(None),
            (None, _) => None,
        }
    }

    fn change(&self, key: &Key) -> Option<&Change> {
        self.places.get(key).map(|at| &self.changes[*at])
    }

    fn began(&self, task: TaskId) -> bool {
        self.change(&Key::Task(task)).is_some_and(|change| change.before.is_none())
    }

    /// Up to `limit` of the task's events after `after` that are `wanted`.
    pub fn events(
        &self,
        task: TaskId,
        after: u64,
        limit: usize,
        wanted: fn(&Event) -> bool,
    ) -> Tail<Event> {
        let places = self.trails.get(&task).map_or(&[][..], |trail| &trail.events);
        let all = || places.iter().map(|at| &self.events[*at]);
        let items = all().filter(|event| event.seq > after && wanted(event));
        Tail {
            items: items.take(limit).cloned().collect(),
            is_whole: all().next().is_some_and(|first| first.seq - 1 <= after),
        }
    }

    pub fn memos(&self, task: TaskId) -> Tail<(String, Memo)> {
        let memo = |at: &usize| {
            let Change { key: Key::Memo(_, _, key), after, .. } = &self.changes[*at] else {
                return None;
            };
            Some((key.clone(), Memo::in_record(&after.as_ref()?.record)?.clone()))
        };
        let places = self.trails.get(&task).into_iter().flat_map(|trail| &trail.memos);
        Tail { items: places.filter_map(memo).collect(), is_whole: self.began(task) }
    }

    pub fn store(&self, connection: &Connection) -> Result<()> {
        let writes = self.changes.iter().map(|Change { key, before, after }| {
            let version = after.as_ref().map_or(0, |after| after.version);
            let after = after.as_ref().map(|after| &after.record);
            (Write { key, before: before.as_ref(), after }, version)
        });
        rows::store_all(connection, writes, &self.events)
    }
}
