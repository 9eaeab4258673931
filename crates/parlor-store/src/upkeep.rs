//! The searches that deleting needs. They may read much of the board, so none is on a fast path.

use std::collections::BTreeSet;

use async_trait::async_trait;
use parlor_board::{Key, Record, TaskId};

use crate::Result;

#[derive(Clone, Copy)]
pub enum Shelf {
    Threads,
    Receipts,
    Notes,
}

impl Shelf {
    pub(crate) fn kind(self) -> &'static str {
        match self {
            Self::Threads => "thread",
            Self::Receipts => "receipt",
            Self::Notes => "note",
        }
    }
}

#[async_trait]
pub trait Upkeep: Send + Sync {
    /// In the order of their names, beginning after the name `after`.
    async fn browse(&self, shelf: Shelf, after: String, limit: usize) -> Result<Vec<Shelved>>;

    /// Whatever looks like a blob's id in these tasks' events and memos.
    async fn blobs_of(&self, tasks: Vec<TaskId>) -> Result<BTreeSet<String>>;

    /// Those of `ids` that no record or event holds.
    async fn unnamed(&self, ids: BTreeSet<String>) -> Result<BTreeSet<String>>;

    /// Clears what it can of deleted content out of the store's own files.
    async fn scrub(&self) -> Result<()> {
        Ok(())
    }
}

pub struct Shelved {
    pub name: String,
    pub key: Key,
    pub record: Record,
}

/// An agent may keep an id in a step in any shape, so every SHA-256 in hexadecimal counts.
pub(crate) fn blob_ids(body: &str) -> impl Iterator<Item = &str> {
    body.split(|letter| !matches!(letter, '0'..='9' | 'a'..='f')).filter(|run| run.len() == 64)
}
