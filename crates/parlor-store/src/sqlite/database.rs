//! The tables and the journal, kept as one.
//!
//! A commit is synced to the journal and remembered as [`Recent`]. Many go into the tables
//! together, without a sync: when enough have gathered, when the hub is idle, or when a query needs
//! an index. Whatever the journal cannot take is synced to the tables directly.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use parlor_board::{Event, Key, Record, Stored, Task, TaskId};
use rusqlite::{Connection, Transaction, TransactionBehavior};

use super::journal::{Journal, Mark};
use super::recent::Recent;
use super::rows;
use crate::layout::{Place, place};
use crate::{Commit, Error, Result, Versioned, Write};

/// Bytes of journal that may gather. More would merge better, and make a longer pause.
const GATHER: u64 = 512 << 10;

pub(super) struct Database {
    disk: Mutex<Disk>,
    /// Changed only by whoever holds `disk`, and never locked for writing across I/O.
    recent: RwLock<Recent>,
}

struct Disk {
    connection: Connection,
    journal: Journal,
    applied: Mark,
    /// A write failed, and may be on the disk all the same. A new round settles that it is not.
    is_in_doubt: bool,
}

impl Database {
    /// The tables must be complete, and hold `start`.
    pub fn new(connection: Connection, folder: &Path, start: Mark) -> Result<Self> {
        let journal = Journal::open(folder, start)?;
        let disk = Disk { connection, journal, applied: start, is_in_doubt: false };
        Ok(Self { disk: Mutex::new(disk), recent: RwLock::default() })
    }

    pub fn recent(&self) -> RwLockReadGuard<'_, Recent> {
        self.recent.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn recent_mut(&self) -> RwLockWriteGuard<'_, Recent> {
        self.recent.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn disk(&self) -> MutexGuard<'_, Disk> {
        self.disk.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn settled(&self) -> Result<MutexGuard<'_, Disk>> {
        let mut disk = self.disk();
        if disk.is_in_doubt {
            self.sync(&mut disk, None)?;
        }
        Ok(disk)
    }

    pub fn load(&self, keys: &[Key]) -> Result<Vec<Option<Versioned>>> {
        let (disk, recent) = (self.settled()?, self.recent());
        let load = |key| match recent.get(key) {
            Some(known) => Ok(known.cloned()),
            None => rows::load(&disk.connection, key),
        };
        keys.iter().map(load).collect()
    }

    pub fn commit(&self, commit: &Commit<'_>) -> Result<()> {
        let disk = &mut *self.settled()?;
        if disk.journal.end.bytes_since(disk.applied) > GATHER {
            self.apply(disk)?;
        }
        if self.can_wait(&disk.connection, commit)?
            && disk.journal.append(commit).inspect_err(|_| disk.is_in_doubt = true)?
        {
            self.recent_mut().add(commit);
            return Ok(());
        }
        self.sync(disk, Some(commit))
    }

    /// Whether the tables are certain to take the commit later. If not, they decide now.
    fn can_wait(&self, connection: &Connection, commit: &Commit<'_>) -> Result<bool> {
        let recent = self.recent();
        let version = |key: &Key| match recent.get(key) {
            Some(known) => Ok(known.map(|known| known.version)),
            None => rows::version(connection, key),
        };
        // The last event so far of each task that is written.
        let mut tasks: HashMap<TaskId, u64> = HashMap::new();
        for Write { key, before, .. } in &commit.writes {
            if let Key::Task(id) = key {
                let before = before.and_then(|before| Task::in_record(&before.record));
                tasks.insert(*id, before.map_or(0, |task| task.seq));
            }
        }
        for Write { key, before, after } in &commit.writes {
            let owner = match (key, after) {
                (_, None) if !matches!(place(key), Place::Record(..)) => return Ok(false),
                (Key::Memo(task, ..), _) => Some(*task),
                (_, Some(Record::Question(question))) => Some(question.root),
                _ => None,
            };
            if let (Some(owner), None) = (owner, before)
                && !tasks.contains_key(&owner)
                && version(&Key::Task(owner))?.is_none()
            {
                return Ok(false);
            }
            if version(key)? != before.map(|before| before.version) {
                return Err(Error::Conflict(vec![Key::clone(key)]));
            }
        }
        let follows = |event: &Event| {
            let last = tasks.get_mut(&event.task);
            last.is_some_and(|last| std::mem::replace(last, event.seq) + 1 == event.seq)
        };
        Ok(commit.events.iter().all(follows) && !commit.writes.is_empty())
    }

    /// Puts the recent commits into the tables, where other connections see them.
    pub fn catch_up(&self) -> Result<()> {
        if self.recent().is_applied() { Ok(()) } else { self.apply(&mut *self.settled()?) }
    }

    /// Runs `query` on the writer's own connection, with every commit in the tables.
    pub fn query<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let disk = &mut *self.settled()?;
        self.apply(disk)?;
        query(&disk.connection)
    }

    /// The same without writing, for when the disk is full.
    pub fn preview<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let disk = &mut *self.disk();
        query(&*self.begin(&mut disk.connection, disk.applied)?)
    }

    /// Leaves everything in the tables, and nothing in the journal.
    pub fn wipe_journal(&self) -> Result<()> {
        let disk = &mut *self.disk();
        self.sync(disk, None)?;
        disk.journal.wipe()
    }

    fn apply(&self, disk: &mut Disk) -> Result<()> {
        if self.recent().is_applied() {
            return Ok(());
        }
        disk.is_in_doubt = true;
        disk.connection.pragma_update(None, "synchronous", "NORMAL")?;
        let transaction = self.begin(&mut disk.connection, disk.applied)?;
        disk.journal.end.store(&transaction)?;
        transaction.commit()?;
        (disk.applied, disk.is_in_doubt) = (disk.journal.end, false);
        self.recent_mut().note_applied();
        Ok(())
    }

    /// Syncs the tables with the recent commits and `commit`, and begins a new round.
    fn sync(&self, disk: &mut Disk, commit: Option<&Commit<'_>>) -> Result<()> {
        disk.connection.pragma_update(None, "synchronous", "FULL")?;
        let (transaction, start) =
            (self.begin(&mut disk.connection, disk.applied)?, Mark::new_round());
        if let Some(Commit { version, writes, events, .. }) = commit {
            rows::store_all(&transaction, writes.iter().map(|write| (*write, *version)), events)?;
        }
        start.store(&transaction)?;
        disk.is_in_doubt = true;
        transaction.commit()?;
        (disk.applied, disk.journal.end, disk.is_in_doubt) = (start, start, false);
        let past = std::mem::take(&mut *self.recent_mut());
        // Freed outside the lock.
        drop(past);
        Ok(())
    }

    /// A transaction in which the tables have the recent commits.
    fn begin<'a>(&self, connection: &'a mut Connection, applied: Mark) -> Result<Transaction<'a>> {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another mark is from a transaction that seemed to fail, and did not.
        if Mark::stored(&transaction)? == applied {
            self.recent().store(&transaction)?;
        }
        Ok(transaction)
    }
}
