//! Moves a SQLite board into an empty one.

use std::sync::Arc;
use std::time::Duration;

use parlor_board::Record;
use parlor_board::words::count;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use super::Options;
use super::blobs::BlobRows;
use super::changes::{COMMIT, Changes, borrow};
use super::pool::{Lease, NODES_LOCK, Pool, Role, Server};
use super::rows::{only, path, unsigned};
use super::writer::LOCK_HEAD;
use crate::layout::place;
use crate::sqlite::{Counts, Export, Item};
use crate::{Blobs, Error, Result};

/// A batch is sent once it has so many items, or so many bytes.
const BATCH_ITEMS: usize = 2_000;
const BATCH_BYTES: usize = 8 << 20;
/// For each statement.
const PATIENCE: Duration = Duration::from_secs(600);
/// The setting that holds the stamp of the board that was moved in.
const SOURCE: &str = "moved_from";

pub struct Moved {
    pub counts: Counts,
    pub blobs: u64,
    /// Where to, with no password.
    pub place: String,
    /// Still locked.
    pub source: Export,
}

/// Copies the blobs, to `blobs` or else the database, and then all else and `settings` in one
/// transaction. Repeating a move that succeeded changes nothing, and succeeds.
pub async fn import(
    url: &str,
    source: Export,
    blobs: Option<Arc<dyn Blobs>>,
    settings: &[(&str, &str)],
) -> Result<Moved> {
    let server = super::prepare(url).await?;
    let (counts, stamp) = (source.counts()?, source.stamp()?);
    let pool = Pool::new(&server, Role::Mover, 1);
    let mut lease = pool.lease().await?;
    let is_done = is_moved(&mut lease, &server, &stamp).await?;
    let own = || Arc::new(BlobRows::new(&server)) as Arc<dyn Blobs>;
    let blobs = source.blobs.copy_to(blobs.unwrap_or_else(own).as_ref()).await?;
    let moved = |source| Moved { counts, blobs, place: server.address.to_string(), source };
    if is_done {
        return Ok(moved(source));
    }

    keep_nodes_out(&mut lease, &server).await?;
    if is_moved(&mut lease, &server, &stamp).await? {
        return Ok(moved(source));
    }
    // Whatever a hub that had no tasks left there.
    lease.transact("DELETE FROM records").await?;
    let source = copy_rows(&mut lease, source).await?;
    // The latest events may have been deleted, and their places must not be used again.
    lease.query("UPDATE head SET events = $1 WHERE only_row", &[&source.feed_end()?]).await?;
    for (name, value) in settings.iter().chain([&(SOURCE, stamp.as_str())]) {
        let sql =
            "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        lease.query(sql, &[name, value]).await?;
    }
    let arrived = count_rows(&mut lease).await?;
    if arrived != counts {
        return Err(Error::Damaged(format!("it holds {counts:?}, but {arrived:?} were read")));
    }
    lease.transact("ANALYZE records, tasks, questions, events").await?;
    lease.conclude("SELECT", &[]).await?;
    Ok(moved(source))
}

/// Refuses a board that has tasks from anywhere else.
async fn is_moved(lease: &mut Lease<'_>, server: &Server, stamp: &str) -> Result<bool> {
    let sql = "SELECT tasks, EXISTS (SELECT FROM settings WHERE name = $1 AND value = $2)
               FROM head WHERE only_row";
    let found = lease.query(sql, &[&SOURCE, &stamp]).await?;
    match (unsigned(only(&found)?, 0)?, only(&found)?.try_get(1)?) {
        (0, _) => Ok(false),
        (_, true) => Ok(true),
        (tasks, false) => Err(Error::Setting(format!(
            "{} already holds a board with {}, and boards cannot be merged; name an empty database.",
            server.address,
            count(tasks, "task")
        ))),
    }
}

/// Begins the transaction.
async fn keep_nodes_out(lease: &mut Lease<'_>, server: &Server) -> Result<()> {
    lease.deadline = Instant::now() + PATIENCE;
    lease.transact("").await?;
    // The connections of a node that has just stopped take a moment to end.
    for _ in 0..20 {
        let found =
            lease.query("SELECT pg_try_advisory_xact_lock($1::integer)", &[&NODES_LOCK]).await?;
        if only(&found)?.try_get(0)? {
            return lease.transact(LOCK_HEAD).await;
        }
        sleep(Duration::from_millis(100)).await;
    }
    Err(Error::Setting(format!("A hub is running on {}; stop it first.", server.address)))
}

async fn copy_rows(lease: &mut Lease<'_>, source: Export) -> Result<Export> {
    let (sender, mut items) = mpsc::channel(64);
    let reading = tokio::task::spawn_blocking(move || {
        source.read(|item| sender.blocking_send(item).is_ok()).map(|()| source)
    });
    let options = Options { node: String::new(), notify: false };
    // The last places taken in the lists, which is where the head stands after each batch.
    let mut head = [0; 3];
    loop {
        let ([tasks, questions, events], mut changes, mut taken) = (head, Changes::default(), 0);
        while taken < BATCH_ITEMS
            && changes.bytes < BATCH_BYTES
            && let Some(item) = items.recv().await
        {
            taken += 1;
            match item {
                Item::Event(row, event) => {
                    changes.append(row - events, &event)?;
                    head[2] = row;
                }
                Item::Record(row, key, record) => {
                    changes.write(path(place(&key)), Some(&record))?;
                    if let Record::Task(task) = &record {
                        changes.list_task(row - tasks, task);
                        head[0] = row;
                    } else if let Record::Question(question) = &record {
                        changes.list_question(row - questions, question);
                        head[1] = row;
                    }
                }
            }
        }
        if taken == 0 {
            return reading.await?;
        }
        lease.deadline = Instant::now() + PATIENCE;
        let arguments = changes.arguments(rand::random::<u64>() >> 1, &options)?;
        lease.query(COMMIT, &borrow(&arguments)).await?;
    }
}

async fn count_rows(lease: &mut Lease<'_>) -> Result<Counts> {
    let sql = "SELECT (SELECT count(*) FROM tasks), (SELECT count(*) FROM questions),
                   (SELECT count(*) FROM events), (SELECT count(*) FROM records)";
    let found = lease.query(sql, &[]).await?;
    let count = |column| unsigned(only(&found)?, column);
    Ok(Counts { tasks: count(0)?, questions: count(1)?, events: count(2)?, records: count(3)? })
}
