//! Opening the configured board.

use std::path::Path;

use parlor_board::Fingerprint;
use parlor_store::{Store, postgres, sqlite};

use super::{Error, files};
use crate::config::{Config, STATE_FOLDER};

const NODE: &str = "node";

pub(super) struct Opened {
    pub store: Store,
    pub tenancy: Tenancy,
}

/// This hub's place on the board and in its folder.
pub(super) struct Tenancy {
    pub owner_token: String,
    /// Its name now and before it restarted, on a board that others may share.
    pub node: Option<String>,
    pub former_node: Option<String>,
    _lock: Option<std::fs::File>,
}

/// Locks the hub's folder before anything else touches it.
pub(super) async fn open(config: &Config) -> Result<Opened, Error> {
    let folder = config.folder.join(STATE_FOLDER);
    let opened = match &config.server.services.board {
        Some(url) => open_shared(url, &folder, config.server.services.bus.is_none()).await?,
        None => {
            if folder.join("migrated").exists() {
                return Err(Error::failed(format!(
                    "The board in {} was moved to PostgreSQL; set `board` under [server], or delete the file `migrated` there to use the old copy.",
                    folder.display()
                )));
            }
            let store = sqlite::open(&folder).map_err(Error::failed)?;
            let owner_token = files::owner_token(&folder).map_err(Error::unwritable)?;
            Opened {
                store,
                tenancy: Tenancy { owner_token, node: None, former_node: None, _lock: None },
            }
        }
    };
    if config.server.services.blobs.is_some() {
        return Err(Error::failed("`blobs` is not supported by this build."));
    }
    Ok(opened)
}

async fn open_shared(url: &str, folder: &Path, notify: bool) -> Result<Opened, Error> {
    let lock = sqlite::lock_folder(folder).map_err(Error::failed)?;
    if folder.join("board.db").exists() && !folder.join("migrated").exists() {
        return Err(Error::failed(format!(
            "{} holds a SQLite board whose tasks would be left behind; run `parlor migrate` to bring them, or move board.db away.",
            folder.display()
        )));
    }
    let node = Fingerprint::of(&parlor_hub::new_token()).short();
    let options = postgres::Options { node: node.clone(), notify };
    let (store, settings) = postgres::open(url, options).await.map_err(Error::failed)?;
    let offered = files::owner_token(folder).map_err(Error::unwritable)?;
    let owner_token = settings.get_or_set("owner_token", &offered).await.map_err(Error::failed)?;
    let former_node = std::fs::read_to_string(folder.join(NODE)).ok();
    std::fs::write(folder.join(NODE), &node).map_err(Error::unwritable)?;
    Ok(Opened {
        store,
        tenancy: Tenancy { owner_token, node: Some(node), former_node, _lock: Some(lock) },
    })
}
