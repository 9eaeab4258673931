//! Reads the whole board as it stands at one instant, while nodes go on writing.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parlor_board::{Key, Record, TaskId};
use tokio::time::Instant;
use tokio_postgres::Row;

use super::blobs::BlobRows;
use super::pool::{Pool, Role};
use super::rows::{self, body, only, unescape};
use crate::layout::parse_id;
use crate::sqlite::{Item, Snapshot};
use crate::{Blobs, Result};

/// For each statement.
const PATIENCE: Duration = Duration::from_secs(600);

type Read = fn(&Row) -> Result<Item>;

const LISTS: [(&str, Read); 4] = [
    ("SELECT body, key FROM tasks JOIN records ON key = 'task/' || id ORDER BY row", record),
    (
        "SELECT body, key FROM questions JOIN records ON key = 'question/' || id ORDER BY row",
        record,
    ),
    ("SELECT body, key FROM records WHERE key !~ '^(task|question|nodes)/'", record),
    ("SELECT body, row FROM events ORDER BY row", event),
];

/// The copy goes in `scratch`. Also gives the blobs that the database holds.
pub async fn snapshot(url: &str, scratch: &Path) -> Result<(Snapshot, Arc<dyn Blobs>)> {
    let server = super::prepare(url).await?;
    let pool = Pool::new(&server, Role::Mover, 1);
    let (mut lease, snapshot) = (pool.lease().await?, Snapshot::begin(scratch)?);
    lease.transact("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY").await?;
    let head = lease.query("SELECT events FROM head WHERE only_row", &[]).await?;
    for (query, read) in LISTS {
        lease.transact(&format!("CLOSE ALL; DECLARE list NO SCROLL CURSOR FOR {query}")).await?;
        loop {
            lease.deadline = Instant::now() + PATIENCE;
            let page = lease.query_once("FETCH 200 FROM list", &[]).await?;
            if page.is_empty() {
                break;
            }
            page.iter().try_for_each(|row| snapshot.add(&read(row)?))?;
        }
    }
    snapshot.seal(only(&head)?.try_get(0)?)?;
    Ok((snapshot, Arc::new(BlobRows::new(&server))))
}

fn record(row: &Row) -> Result<Item> {
    let (record, path): (Record, &str) = (body(row, 0)?, row.try_get(1)?);
    let key = match (&record, &path.splitn(4, '/').collect::<Vec<_>>()[..]) {
        (Record::Memo(memo), [_, task, _, name]) => {
            Key::Memo(parse_id(task, TaskId::parse)?, memo.body.kind(), unescape(name))
        }
        _ => rows::key(path)?,
    };
    Ok(Item::Record(0, key, record))
}

fn event(row: &Row) -> Result<Item> {
    Ok(Item::Event(row.try_get(1)?, body(row, 0)?))
}
