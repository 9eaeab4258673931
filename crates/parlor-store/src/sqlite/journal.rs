//! The file that commits are synced to, ahead of the tables.
//!
//! A commit changes a page in each of some twenty tables and indexes, and here it is one short
//! append. An entry is a length, a checksum and a commit as JSON. The checksum covers the entry's
//! [`Mark`], so what an earlier round or another board left in the file reads as its end.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crc_fast::{CrcAlgorithm, Digest};
use parlor_board::{Event, Key, Record, TaskId};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::rows;
use crate::blobs::sync_folder;
use crate::layout::{Place, key_of, parse_id, place};
use crate::{Commit, Error, Result, Write};

const FILE: &str = "board.journal";
/// When it is full, the tables are synced and it begins again.
const CAPACITY: u64 = 2 << 20;
/// It grows by this many zeros, since syncing a file that has grown is slower.
const GROWTH: u64 = 256 << 10;
const HEADER: usize = 12;

/// A place in the journal. The tables hold the one up to which they are complete.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Mark {
    round: i64,
    offset: u64,
}

impl Mark {
    pub fn new_round() -> Self {
        Self { round: rand::random(), offset: 0 }
    }

    pub fn stored(connection: &Connection) -> Result<Self> {
        let mut select = connection.prepare_cached("SELECT round, bytes FROM applied")?;
        Ok(select.query_row([], |row| {
            Ok(Self { round: row.get(0)?, offset: row.get::<_, i64>(1)?.unsigned_abs() })
        })?)
    }

    pub fn store(self, connection: &Connection) -> Result<()> {
        let mut update = connection.prepare_cached("UPDATE applied SET round = ?, bytes = ?")?;
        Ok(update.execute([self.round, self.offset as i64]).map(drop)?)
    }

    pub fn bytes_since(self, earlier: Self) -> u64 {
        self.offset.saturating_sub(earlier.offset)
    }

    fn checksum(self, body: &[u8]) -> [u8; 8] {
        let mut digest = Digest::new(CrcAlgorithm::Crc64Nvme);
        for bytes in [&self.round.to_le_bytes(), &self.offset.to_le_bytes(), body] {
            digest.update(bytes);
        }
        digest.finalize().to_le_bytes()
    }
}

/// Each write is a kind, a name, and the record or null.
#[derive(Serialize, Deserialize)]
struct Entry<K, R, E> {
    version: u64,
    writes: Vec<(K, String, Option<R>)>,
    events: E,
}

pub(super) struct Journal {
    file: File,
    size: u64,
    pub end: Mark,
}

impl Journal {
    /// Whatever the file holds must be in the tables, and `start` a new round.
    pub fn open(folder: &Path, start: Mark) -> Result<Self> {
        let file = File::create(folder.join(FILE))?;
        sync_folder(folder)?;
        Ok(Self { file, size: 0, end: start })
    }

    /// Syncs the commit to disk, or gives false if there is no room for it.
    pub fn append(&mut self, commit: &Commit<'_>) -> Result<bool> {
        let Some(mut entry) = encode(commit, self.end)? else { return Ok(false) };
        let end = self.end.offset + entry.len() as u64;
        let size = self.size.max(end.next_multiple_of(GROWTH));
        if size > self.size {
            entry.resize((size - self.end.offset) as usize, 0);
        }
        self.file.write_all_at(&entry, self.end.offset)?;
        self.file.sync_data()?;
        (self.size, self.end.offset) = (size, end);
        Ok(true)
    }

    /// Drops the bytes of earlier rounds. The present one must have no entries.
    pub fn wipe(&mut self) -> Result<()> {
        self.size = 0;
        Ok(self.file.set_len(0)?)
    }
}

fn encode(commit: &Commit<'_>, at: Mark) -> Result<Option<Vec<u8>>> {
    let writes = commit.writes.iter().map(|write| {
        let (kind, name) = name_of(write.key);
        (kind, name, write.after)
    });
    let entry = Entry { version: commit.version, writes: writes.collect(), events: commit.events };
    let mut bytes = Vec::with_capacity(4_096);
    bytes.resize(HEADER, 0);
    serde_json::to_writer(&mut bytes, &entry)?;
    if at.offset + bytes.len() as u64 > CAPACITY {
        return Ok(None);
    }
    let (header, body) = bytes.split_at_mut(HEADER);
    header[..4].copy_from_slice(&(body.len() as u32).to_le_bytes());
    header[4..].copy_from_slice(&at.checksum(body));
    Ok(Some(bytes))
}

fn name_of(key: &Key) -> (&'static str, String) {
    match place(key) {
        Place::Task(id) => ("task", id),
        Place::Question(id) => ("question", id),
        Place::Memo(task, _, key) => ("memo", format!("{task}/{key}")),
        Place::Record(kind, name) => (kind, name),
    }
}

fn key_named(kind: &str, name: String, record: Option<&Record>) -> Result<Key> {
    let (Some(Record::Memo(memo)), Some((task, key))) = (record, name.split_once('/')) else {
        return key_of(kind, name);
    };
    Ok(Key::Memo(parse_id(task, TaskId::parse)?, memo.body.kind(), key.to_owned()))
}

/// The journal's bytes. A board that was restored or copied has none.
pub(super) fn read(folder: &Path) -> Result<Vec<u8>> {
    match fs::read(folder.join(FILE)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        bytes => Ok(bytes?),
    }
}

/// Brings the tables up to the end of `journal` in one transaction, and begins a new round.
pub(super) fn replay(connection: &mut Connection, journal: &[u8]) -> Result<()> {
    let transaction = connection.transaction()?;
    let mut at = Mark::stored(&transaction)?;
    while let Some(body) = body_at(journal, at) {
        apply(&transaction, serde_json::from_slice(body)?).map_err(|error| match error {
            Error::Conflict(_) => Error::Damaged(format!("{FILE} does not fit the tables")),
            other => other,
        })?;
        at.offset += (HEADER + body.len()) as u64;
    }
    Mark::new_round().store(&transaction)?;
    Ok(transaction.commit()?)
}

fn body_at(journal: &[u8], at: Mark) -> Option<&[u8]> {
    let (length, rest) = journal.get(at.offset as usize..)?.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    rest.get(..u32::from_le_bytes(*length) as usize).filter(|body| at.checksum(body) == *checksum)
}

fn apply(connection: &Connection, entry: Entry<String, Record, Vec<Event>>) -> Result<()> {
    let mut changes = Vec::new();
    for (kind, name, after) in entry.writes {
        let key = key_named(&kind, name, after.as_ref())?;
        changes.push((rows::load(connection, &key)?, key, after));
    }
    let writes = changes.iter().map(|(before, key, after)| {
        (Write { key, before: before.as_ref(), after: after.as_ref() }, entry.version)
    });
    rows::store_all(connection, writes, &entry.events)
}
