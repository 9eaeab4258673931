//! The board in PostgreSQL, for any number of nodes.

mod address;
mod blobs;
mod changes;
mod import;
mod peers;
mod pool;
mod reader;
mod rows;
mod schema;
mod snapshot;
mod survey;
mod tls;
mod upkeep;
mod writer;

use std::error::Error as _;
use std::sync::Arc;

use tokio_postgres::error::SqlState;

pub use self::import::{Moved, import};
use self::pool::{Pool, Role, Server};
pub use self::snapshot::snapshot;
use crate::{Error, Result, Store};

#[derive(Clone, Debug)]
pub struct Options {
    /// Tells this node's commits from those of the others.
    pub node: String,
    /// Whether commits ring the other nodes. They need not, if a bus does.
    pub notify: bool,
}

/// Opens the board in the database that `url` names, making it if there is none. Connections are
/// driven by the calling runtime, so the store can be used from any other that has timers.
pub async fn open(url: &str, options: Options) -> Result<(Store, Settings)> {
    let server = prepare(url).await?;
    let readers = Arc::new(Pool::new(&server, Role::Reader, 4));
    let store = Store {
        writer: Box::new(writer::PostgresWriter::new(&server, options.clone())),
        reader: Arc::new(reader::PostgresReader(readers.clone())),
        blobs: Arc::new(blobs::BlobRows::new(&server)),
        peers: Some(Arc::new(peers::PostgresPeers::new(server, options.node))),
    };
    Ok((store, Settings(readers)))
}

/// Reaches the server and brings the board there up to date.
async fn prepare(url: &str) -> Result<Arc<Server>> {
    let server = Arc::new(Server::new(address::Address::parse(url)?));
    // Later errors go to callers, who have no need to know where the database is.
    schema::migrate(&server).await.map_err(|error| match error {
        Error::Unavailable(why) => Error::Unavailable(format!("{}: {why}", server.address)),
        other => other,
    })?;
    Ok(server)
}

/// Values that all nodes share.
pub struct Settings(Arc<Pool>);

impl Settings {
    /// The stored value, which is `value` if there was none.
    pub async fn get_or_set(&self, name: &str, value: &str) -> Result<String> {
        let sql = "INSERT INTO settings VALUES ($1, $2)
                   ON CONFLICT (name) DO UPDATE SET value = settings.value RETURNING value";
        let found = self.0.query(sql, &[&name, &value]).await?;
        Ok(rows::only(&found)?.try_get(0)?)
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        // The server's details may quote rows, so only its message is passed on.
        match (error.as_db_error(), error.source()) {
            (Some(said), _) => match *said.code() {
                SqlState::DISK_FULL => Self::Full,
                SqlState::UNIQUE_VIOLATION => Self::Conflict(Vec::new()),
                SqlState::DATA_CORRUPTED | SqlState::INDEX_CORRUPTED => {
                    Self::Damaged(said.message().to_owned())
                }
                _ => Self::Unavailable(format!("PostgreSQL says: {}", said.message())),
            },
            (None, Some(cause)) => Self::Unavailable(format!("PostgreSQL: {error}: {cause}")),
            (None, None) => Self::Unavailable(format!("PostgreSQL: {error}")),
        }
    }
}
