//! Where the board is kept. Internal to Parlor; `parlor-sdk` is the public API.
//!
//! A store knows no rules. It keeps versioned records and events, and answers a few questions
//! about them from indexes.

pub mod backup;
mod blobs;
mod error;
mod lanes;
mod layout;
pub mod postgres;
mod query;
pub mod s3;
pub mod sqlite;
mod survey;
mod task_sql;
mod upkeep;

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use parlor_board::{Event, Key, Memo, Note, Question, Record, Task, TaskId, Timestamp};

pub use error::Error;
pub use query::*;
pub use survey::{Endings, Period, Survey, source_of};
pub use upkeep::{Shelf, Shelved, Upkeep};

pub type Result<T> = std::result::Result<T, Error>;
pub type ByteStream<'a> = BoxStream<'a, io::Result<Bytes>>;

/// An open board.
pub struct Store {
    pub writer: Box<dyn Writer>,
    pub reader: Arc<dyn Reader>,
    pub blobs: Arc<dyn Blobs>,
    /// Set if other nodes may write to it too.
    pub peers: Option<Arc<dyn Peers>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Versioned {
    /// The [`Commit::version`] that last wrote it.
    pub version: u64,
    pub record: Record,
}

pub struct Commit<'a> {
    /// The version that every written record gets. It is random, below 2^63, so that a record that
    /// is deleted and made again is never taken for the old one.
    pub version: u64,
    /// What the decisions read and did not write, with the versions that the store must still hold.
    /// None is for a record that must still not exist. It is empty on a store with no peers.
    pub reads: Vec<(&'a Key, Option<u64>)>,
    /// New tasks and questions are listed in this order.
    pub writes: Vec<Write<'a>>,
    pub events: &'a [Event],
}

#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub key: &'a Key,
    /// What the store must still hold, or the commit fails with [`Error::Conflict`].
    pub before: Option<&'a Versioned>,
    /// None deletes the record. A task takes its events and memos with it, and a root its questions.
    pub after: Option<&'a Record>,
}

/// The commit loop's own handle. Its methods may block the thread that calls them.
#[async_trait]
pub trait Writer: Send {
    async fn load(&mut self, keys: &[Key]) -> Result<Vec<Option<Versioned>>>;

    /// All or nothing, and synced to disk before it returns.
    ///
    /// With no writes it only checks the reads. After any error but [`Error::Conflict`] it may have
    /// happened or not. That is settled by the time another call on this writer succeeds.
    async fn commit(&mut self, commit: &Commit<'_>) -> Result<()>;

    /// Keeps other nodes from committing until this one's next commit has returned, or for a few
    /// seconds. It is the last resort of a node that keeps losing races.
    async fn exclude_peers(&mut self) -> Result<()> {
        Ok(())
    }

    /// Nothing has come for a while, so it is a good time for work that was put off.
    async fn rest(&mut self) {}

    /// The `limit` records that are due soonest, in order, whether or not their time has come.
    async fn timers(&mut self, limit: usize) -> Result<Vec<(Timestamp, Key)>>;

    /// The agent's next ready tasks, each with its lane: the highest priority first, and within one
    /// priority the oldest of each lane in turn, beginning after `last_lane`.
    async fn ready(
        &mut self,
        agent: &str,
        last_lane: &str,
        limit: usize,
    ) -> Result<Vec<(TaskId, String)>>;

    async fn running(&mut self) -> Result<Vec<TaskId>>;
}

/// Sees every commit that has returned. A long query does not hold up the writer.
#[async_trait]
pub trait Reader: Survey + Upkeep {
    async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Record>>>;

    /// Up to `limit` whole ids that begin with `prefix`.
    async fn complete(&self, kind: IdKind, prefix: String, limit: usize) -> Result<Vec<String>>;

    async fn tasks(&self, query: TaskQuery) -> Result<Vec<(Cursor, Task)>>;

    /// How many [`Reader::tasks`] would give.
    async fn count(&self, query: TaskQuery) -> Result<u64>;

    /// Counts the live tasks.
    async fn census(&self) -> Result<Vec<Tally>>;

    /// Oldest first.
    async fn questions(&self, query: QuestionQuery, limit: usize) -> Result<Vec<Question>>;

    async fn memos(&self, task: TaskId) -> Result<Vec<(String, Memo)>>;

    /// In the order of their keys: the notes whose key begins with `prefix`, which ends in a slash,
    /// and sorts later than `after`.
    async fn notes(
        &self,
        prefix: String,
        after: String,
        limit: usize,
    ) -> Result<Vec<(String, Note)>>;

    /// A page of the task's events. It may hold fewer than `limit`, to bound its size in bytes.
    async fn events(&self, task: TaskId, after: u64, limit: usize) -> Result<Vec<Event>>;

    /// For each task, all the events that its caller may see.
    async fn conversations(&self, tasks: Vec<TaskId>) -> Result<Vec<Vec<Event>>>;

    /// A page of every task's events in the order of their commits, each with its task's agent.
    async fn feed(&self, after: Cursor, limit: usize) -> Result<Vec<(Cursor, String, Event)>>;

    async fn feed_end(&self) -> Result<Cursor>;
}

/// How a node learns what the others have done.
#[async_trait]
pub trait Peers: Send + Sync {
    /// Resolves when another node has probably committed since the last call. It is only a hint,
    /// and may never come. It may be cancelled without loss.
    async fn rung(&self);

    /// One query. With no cursor, it tells of no tasks and gives the cursor for now.
    async fn news(&self, after: Option<Cursor>) -> Result<News>;
}

/// Large bytes, named by their SHA-256.
#[async_trait]
pub trait Blobs: Send + Sync {
    /// Gives the id and the size, once the bytes are synced to disk.
    async fn put(&self, bytes: ByteStream<'_>) -> Result<(String, u64)>;

    /// The size and the bytes.
    async fn get(&self, id: &str) -> Result<Option<(u64, ByteStream<'static>)>>;

    /// Changes whenever the blob is put again. None if there is no such blob.
    async fn stamp(&self, id: &str) -> Result<Option<i64>>;

    /// Deletes the blob unless it has been put again since `stamp`, and says whether it did.
    async fn remove(&self, id: &str, stamp: i64) -> Result<bool>;
}
