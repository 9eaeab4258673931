//! The board in one SQLite file, for one hub.

mod database;
mod export;
mod journal;
mod reader;
mod recent;
mod rows;
mod snapshot;
mod survey;
mod upkeep;
mod writer;

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode};

pub use self::export::{Counts, Export};
pub(crate) use self::export::{Item, counts};
pub use self::snapshot::Snapshot;
use crate::blobs::{BlobFolder, sync_folder};
use crate::{Error, Result, Store};

pub const FILE: &str = "board.db";
/// The format's number is how many of these have run. A released one never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/0001_board.sql")];
/// "PRLR", in the file's header.
const APPLICATION_ID: i64 = 0x5052_4c52;
const BUSY_PATIENCE: Duration = Duration::from_secs(2);
const FEED_END: &str = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'events'";

/// Opens the board in `folder`, making it if there is none. The folder is locked until the writer
/// is dropped or the process dies.
pub fn open(folder: &Path) -> Result<Store> {
    open_with(folder, false)
}

/// Reads block their caller's thread, so that a simulation goes the same way each time, and
/// dropping the writer is like a crash.
pub fn open_for_simulation(folder: &Path) -> Result<Store> {
    open_with(folder, true)
}

fn open_with(folder: &Path, is_simulated: bool) -> Result<Store> {
    let (lock, connection, blobs) = take(folder)?;
    let start = journal::Mark::stored(&connection)?;
    let database = Arc::new(database::Database::new(connection, folder, start)?);
    Ok(Store {
        reader: Arc::new(reader::SqliteReader::new(folder.join(FILE), &database, is_simulated)),
        writer: Box::new(writer::SqliteWriter { database, is_simulated, _lock: lock }),
        blobs: Arc::new(blobs),
        peers: None,
    })
}

/// Locks the board, and leaves all of it in the tables.
pub(crate) fn take(folder: &Path) -> Result<(File, Connection, BlobFolder)> {
    let lock = lock_folder(folder)?;
    let path = folder.join(FILE);
    let mut connection = connect(&path)?;
    let format = format_of(&connection, &path)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON; -- On macOS, a plain fsync does not reach the disk.
         PRAGMA secure_delete = ON; -- What is erased must not stay in free pages.
         PRAGMA cache_size = -8192;
         PRAGMA journal_size_limit = 67108864;",
    )?;
    migrate(&mut connection, format)?;
    journal::replay(&mut connection, &journal::read(folder)?)?;
    let blobs = BlobFolder::open(folder.join("blobs"))?;
    sync_folder(folder)?;
    Ok((lock, connection, blobs))
}

/// Makes the hub's folder if need be, and keeps other hubs out of it while the file is open.
pub fn lock_folder(folder: &Path) -> Result<File> {
    let in_folder = |error: std::io::Error| match Error::from(error) {
        Error::Unavailable(why) => Error::Unavailable(format!("{}: {why}", folder.display())),
        other => other,
    };
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(in_folder)?;
    let lock = File::options()
        .append(true)
        .create(true)
        .open(folder.join("board.lock"))
        .map_err(in_folder)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(Error::InUse(folder.to_owned())),
        Err(TryLockError::Error(error)) => Err(in_folder(error)),
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_PATIENCE)?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

/// Only reads, so that a file that is refused is left as it was.
fn format_of(connection: &Connection, path: &Path) -> Result<usize> {
    let header = connection.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| Ok((row.get::<_, i64>(0)?, row.get::<_, i64>(1)?, row.get::<_, i64>(2)?)),
    );
    let known = MIGRATIONS.len() as i64;
    match header {
        Ok((0, 0, 0)) => Ok(0),
        Ok((APPLICATION_ID, found, _)) if found > known => {
            Err(Error::Newer { place: path.display().to_string(), found, known })
        }
        Ok((APPLICATION_ID, found @ 1.., _)) => Ok(found as usize),
        Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => {
            Err(error.into())
        }
        _ => Err(Error::NotABoard(path.display().to_string())),
    }
}

fn migrate(connection: &mut Connection, from: usize) -> Result<()> {
    for (format, migration) in (1i64..).zip(MIGRATIONS).skip(from) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", format)?;
        transaction.commit()?;
    }
    Ok(())
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ffi;
        match error.sqlite_error().map(|error| (error.code, error.extended_code.get())) {
            Some((ErrorCode::DiskFull, _) | (_, ffi::SQLITE_IOERR_SHMSIZE)) => Self::Full,
            Some((_, ffi::SQLITE_CONSTRAINT_PRIMARYKEY | ffi::SQLITE_CONSTRAINT_UNIQUE)) => {
                Self::Conflict(Vec::new())
            }
            Some((ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase, _)) => {
                Self::Damaged(error.to_string())
            }
            Some((_, ffi::SQLITE_IOERR_WRITE)) => {
                Self::Unavailable("a write failed, perhaps because a quota is full".to_owned())
            }
            _ => Self::Unavailable(error.to_string()),
        }
    }
}
