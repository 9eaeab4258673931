//! The commits of the journal's present round, merged.
//!
//! Those that have reached the tables stay, since live tasks are soon read again.

use std::collections::HashMap;

use parlor_board::{Event, Key, Memo, Stored, TaskId};
use rusqlite::Connection;

use super::rows;
use crate::{Commit, Result, Versioned, Write};

#[derive(Default)]
pub(super) struct Recent {
    changes: Vec<Change>,
    places: HashMap<Key, usize>,
    events: Vec<Event>,
    trails: HashMap<TaskId, Trail>,
    /// The changes that the tables lack, each with what they hold. They are in the order of first
    /// writing, which is the order in which tasks are listed.
    unapplied: Vec<(usize, Option<Versioned>)>,
    applied_events: usize,
}

struct Change {
    key: Key,
    latest: Option<Versioned>,
    /// The record was made in this round.
    is_new: bool,
    is_applied: bool,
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
    pub fn is_applied(&self) -> bool {
        self.unapplied.is_empty()
    }

    pub fn add(&mut self, commit: &Commit<'_>) {
        for Write { key, before, after } in &commit.writes {
            let at = self.places.get(key).copied();
            let at = at.unwrap_or_else(|| self.open(key, before.cloned()));
            let latest = after.cloned().map(|record| Versioned { version: commit.version, record });
            let change = &mut self.changes[at];
            let earlier = std::mem::replace(&mut change.latest, latest);
            if std::mem::take(&mut change.is_applied) {
                self.unapplied.push((at, earlier));
            }
        }
        for event in commit.events {
            self.trails.entry(event.task).or_default().events.push(self.events.len());
            self.events.push(event.clone());
        }
    }

    fn open(&mut self, key: &Key, stored: Option<Versioned>) -> usize {
        let (at, is_new) = (self.changes.len(), stored.is_none());
        if let Key::Memo(task, ..) = key {
            self.trails.entry(*task).or_default().memos.push(at);
        }
        self.places.insert(key.clone(), at);
        self.changes.push(Change { key: key.clone(), latest: stored, is_new, is_applied: true });
        at
    }

    /// None if it is for the tables to say.
    pub fn get(&self, key: &Key) -> Option<Option<&Versioned>> {
        match (self.change(key), key) {
            (Some(change), _) => Some(change.latest.as_ref()),
            (None, Key::Memo(task, ..)) if self.began(*task) => Some(None),
            (None, _) => None,
        }
    }

    fn change(&self, key: &Key) -> Option<&Change> {
        self.places.get(key).map(|at| &self.changes[*at])
    }

    fn began(&self, task: TaskId) -> bool {
        self.change(&Key::Task(task)).is_some_and(|change| change.is_new)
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
            let Change { key: Key::Memo(_, _, key), latest, .. } = &self.changes[*at] else {
                return None;
            };
            Some((key.clone(), Memo::in_record(&latest.as_ref()?.record)?.clone()))
        };
        let places = self.trails.get(&task).into_iter().flat_map(|trail| &trail.memos);
        Tail { items: places.filter_map(memo).collect(), is_whole: self.began(task) }
    }

    /// Writes what the tables lack.
    pub fn store(&self, connection: &Connection) -> Result<()> {
        let writes = self.unapplied.iter().map(|(at, stored)| {
            let Change { key, latest, .. } = &self.changes[*at];
            let version = latest.as_ref().map_or(0, |latest| latest.version);
            let after = latest.as_ref().map(|latest| &latest.record);
            (Write { key, before: stored.as_ref(), after }, version)
        });
        rows::store_all(connection, writes, &self.events[self.applied_events..])
    }

    pub fn note_applied(&mut self) {
        self.unapplied.drain(..).for_each(|(at, _)| self.changes[at].is_applied = true);
        self.applied_events = self.events.len();
    }
}
