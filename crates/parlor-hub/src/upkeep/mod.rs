//! Deleting. Searches find what is to go, and it goes through the commit loop like any change, so
//! the cache and the other nodes stay right. Every step can be done again after a crash.

mod blobs;
mod retention;

use std::collections::BTreeSet;

use parlor_board::{
    Command, Deed, Erasure, Key, NoteChange, Record, Refusal, Scope, Subscription, Task, TaskId,
};
use parlor_store::{Cursor, Shelf, Shelved, TaskQuery};

pub use retention::Retention;
pub(crate) use retention::run;

use crate::{Hub, refusal};

/// Tasks that are deleted in one commit.
const AT_ONCE: usize = 32;
pub(crate) const PAGE: usize = 250;

/// Pages through a query.
pub(crate) struct Pages(pub TaskQuery);

impl Pages {
    pub async fn next(&mut self, hub: &Hub) -> Result<Option<Vec<Task>>, Refusal> {
        self.0.limit = PAGE;
        let page: Vec<(Cursor, Task)> =
            hub.0.reader.tasks(self.0.clone()).await.map_err(refusal)?;
        let Some((cursor, _)) = page.last() else { return Ok(None) };
        self.0.cursor = Some(*cursor);
        Ok(Some(page.into_iter().map(|(_, task)| task).collect()))
    }

    /// Youngest first, so every child comes before its parent.
    pub fn below(root: &Task) -> Self {
        Self(TaskQuery { root: Some(root.id), ..TaskQuery::default() })
    }
}

/// How far a tree is from being done with.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Activity {
    None,
    /// All of it has ended, but a subscriber or a clean-up has yet to hear of that.
    Delivering,
    Working,
}

impl Hub {
    pub(crate) async fn activity(&self, root: &Task) -> Result<Activity, Refusal> {
        let (mut pages, mut page) = (Pages::below(root), Some(vec![root.clone()]));
        let mut activity = Activity::None;
        while let Some(tasks) = page {
            if tasks.iter().any(|task| task.is_live() || task.due_at.is_some()) {
                return Ok(Activity::Working);
            }
            let mut keys = Vec::new();
            for Task { id, subscriptions, .. } in tasks {
                keys.extend(subscriptions.into_iter().map(|name| Key::Subscription(id, name)));
            }
            let subscriptions = self.records::<Subscription>(keys).await?;
            if subscriptions.iter().flatten().any(|subscription| subscription.due_at.is_some()) {
                activity = Activity::Delivering;
            }
            page = if root.children.total > 0 { pages.next(self).await? } else { None };
        }
        Ok(activity)
    }

    /// The roots go last, so that whatever a crash leaves can still be found.
    pub(crate) async fn delete_trees(&self, roots: &[Task]) -> Result<(), Refusal> {
        for root in roots.iter().filter(|root| root.children.total > 0) {
            let mut pages = Pages::below(root);
            while let Some(tasks) = pages.next(self).await? {
                self.delete_tasks(&tasks).await?;
            }
        }
        self.delete_tasks(roots).await
    }

    async fn delete_tasks(&self, tasks: &[Task]) -> Result<(), Refusal> {
        for tasks in tasks.chunks(AT_ONCE) {
            let ids: Vec<TaskId> = tasks.iter().map(|task| task.id).collect();
            // A thread's name may be used again at once, so its notes must not linger.
            let mut leftovers = Vec::new();
            for thread in tasks.iter().map(|task| task.thread).collect::<BTreeSet<_>>() {
                let (prefix, mut after) = (Scope::Thread(thread).prefix(), String::new());
                while let page @ [.., last] = &self.note_keys(&prefix, &after).await?[..] {
                    after.clone_from(last);
                    leftovers.extend(page.iter().cloned().map(Key::Note));
                }
            }
            let notes = self.loosen_blobs_of(ids.clone()).await?;
            self.decide(Command::Erase(Erasure { tasks: ids, leftovers, notes })).await?;
        }
        Ok(())
    }

    async fn note_keys(&self, prefix: &str, after: &str) -> Result<Vec<String>, Refusal> {
        let found = self.0.reader.notes(prefix.to_owned(), after.to_owned(), PAGE).await;
        Ok(found.map_err(refusal)?.into_iter().map(|(key, _)| key).collect())
    }

    /// Deletes the notes under `prefix` whose keys come later than `after`.
    pub(crate) async fn delete_notes(&self, prefix: &str, after: &str) -> Result<(), Refusal> {
        while let keys @ [_, ..] = &self.note_keys(prefix, after).await?[..] {
            self.decide(Command::Notes(keys.iter().cloned().map(removal).collect())).await?;
        }
        Ok(())
    }

    /// The next page of a shelf, which is empty at its end. It passes over the audit trail.
    pub(crate) async fn browse(
        &self,
        shelf: Shelf,
        after: &mut String,
    ) -> Result<Vec<Shelved>, Refusal> {
        let page = self.0.reader.browse(shelf, after.clone(), PAGE).await.map_err(refusal)?;
        match page.last() {
            Some(last) if last.name.starts_with(Deed::PREFIX) => {
                *after = format!("{}~", Deed::PREFIX);
            }
            Some(last) => after.clone_from(&last.name),
            None => {}
        }
        Ok(page)
    }

    /// Deletes the notes or receipts whose task or thread has gone.
    pub(crate) async fn delete_leftovers(&self, shelf: Shelf) -> Result<(), Refusal> {
        let mut after = String::new();
        while let page @ [_, ..] = &self.browse(shelf, &mut after).await?[..] {
            let owned = page.iter().filter_map(|Shelved { name, key, record }| match record {
                Record::Note(note) => Some((key.clone(), note.owner(name)?)),
                Record::Receipt(receipt) => Some((key.clone(), Key::Task(receipt.task))),
                _ => None,
            });
            let (keys, owners): (Vec<Key>, Vec<Key>) = owned.unzip();
            let owners = self.0.reader.get(owners).await.map_err(refusal)?;
            let orphans = keys.into_iter().zip(owners).filter(|(_, owner)| owner.is_none());
            let leftovers: Vec<Key> = orphans.map(|(key, _)| key).collect();
            if !leftovers.is_empty() {
                self.decide(Command::Erase(Erasure { leftovers, ..Erasure::default() })).await?;
            }
        }
        Ok(())
    }
}

fn removal(key: String) -> NoteChange {
    NoteChange { key, value: None, keep: None, expected: None }
}
