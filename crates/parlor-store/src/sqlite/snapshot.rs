//! A board as it stood at one instant, in a SQLite file of its own, whichever store it came from.

use std::collections::BTreeMap;
use std::path::Path;

use rusqlite::{Connection, OpenFlags, params};

use super::upkeep::{ALL_BODIES, each_body};
use super::{Counts, FILE, Item, export, journal, rows};
use crate::upkeep::blob_ids;
use crate::{Error, Result, Write};

pub struct Snapshot(Connection);

impl Snapshot {
    /// Copies the board in `folder`, which a hub may be using, to a new file in `scratch`.
    pub fn of_folder(folder: &Path, scratch: &Path) -> Result<Self> {
        let (source, copy) = (folder.join(FILE), scratch.join(FILE));
        let connection = Connection::open_with_flags(&source, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(super::BUSY_PATIENCE)?;
        if super::format_of(&connection, &source)? == 0 {
            return Err(Error::NotABoard(source.display().to_string()));
        }
        // In this order, since whatever leaves the journal meanwhile is in the tables by then.
        let journal = journal::read(folder)?;
        connection.execute("VACUUM INTO ?", [copy.to_string_lossy()])?;
        let mut copy = super::connect(&copy)?;
        journal::replay(&mut copy, &journal)?;
        Ok(Self(copy))
    }

    /// An empty one in `scratch`, to be filled and then sealed.
    pub(crate) fn begin(scratch: &Path) -> Result<Self> {
        let mut connection = super::connect(&scratch.join(FILE))?;
        connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
        super::migrate(&mut connection, 0)?;
        connection.execute_batch("BEGIN; INSERT INTO sqlite_sequence VALUES ('events', 0)")?;
        Ok(Self(connection))
    }

    /// Tasks come first, and each list comes in its order.
    pub(crate) fn add(&self, item: &Item) -> Result<()> {
        match item {
            Item::Record(_, key, record) => {
                rows::store(&self.0, &Write { key, before: None, after: Some(record) }, 1)
            }
            // Bookmarks hold events' places, so those must stay as they are, gaps and all.
            Item::Event(row, event) => {
                self.set_feed_end(row - 1)?;
                rows::append(&self.0, event)
            }
        }
    }

    fn set_feed_end(&self, row: i64) -> Result<()> {
        let sql = "UPDATE sqlite_sequence SET seq = ? WHERE name = 'events'";
        Ok(self.0.prepare_cached(sql)?.execute([row]).map(drop)?)
    }

    pub(crate) fn seal(&self, feed_end: i64) -> Result<()> {
        self.set_feed_end(feed_end)?;
        Ok(self.0.execute_batch("COMMIT")?)
    }

    pub(crate) fn counts(&self) -> Result<Counts> {
        export::counts(&self.0)
    }

    /// Whatever may be a blob's id, and whether it is certain to be one.
    pub(crate) fn blob_ids(&self) -> Result<BTreeMap<String, bool>> {
        let mut ids = BTreeMap::new();
        each_body(&self.0, ALL_BODIES, params![], |body| {
            for id in blob_ids(body) {
                ids.entry(id.to_owned()).or_insert(false);
            }
            for part in body.split(r#""content":{"blob":{"id":""#).skip(1) {
                ids.extend(part.get(..64).map(|id| (id.to_owned(), true)));
            }
        })?;
        Ok(ids)
    }
}
