//! Opening the configured board.

use std::path::Path;
use std::sync::Arc;

use parlor_board::Fingerprint;
use parlor_store::{Blobs, Store, postgres, s3, sqlite};

use super::{failed, files, unwritable};
use crate::config::{Config, STATE_FOLDER};
use crate::exit::Failure;

const NODE: &str = "node";
/// Marks a folder whose SQLite board has been moved to PostgreSQL.
pub(super) const MIGRATED: &str = "migrated";
pub(super) const OWNER_TOKEN: &str = "owner_token";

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
pub(super) async fn open(config: &Config) -> Result<Opened, Failure> {
    let folder = config.folder.join(STATE_FOLDER);
    let blobs = object_store(config)?;
    let mut opened = match &config.server.services.board {
        Some(url) => open_shared(url, &folder, config.server.services.bus.is_none()).await?,
        None => {
            if folder.join(MIGRATED).exists() {
                return Err(failed(format!(
                    "The board in {} was moved to PostgreSQL; set `board` under [server], or delete the file `migrated` there to use the old copy.",
                    folder.display()
                )));
            }
            let store = sqlite::open(&folder).map_err(failed)?;
            let owner_token = files::owner_token(&folder).map_err(unwritable)?;
            Opened {
                store,
                tenancy: Tenancy { owner_token, node: None, former_node: None, _lock: None },
            }
        }
    };
    opened.store.blobs = blobs.unwrap_or(opened.store.blobs);
    Ok(opened)
}

/// Where blobs go, if not with the board.
pub(super) fn object_store(config: &Config) -> Result<Option<Arc<dyn Blobs>>, Failure> {
    let services = &config.server.services;
    let open = |url: &String| s3::open(url, |name| services.aws.get(name).cloned());
    let opened = services.blobs.as_ref().map(open).transpose();
    Ok(opened.map_err(|error| crate::config::Error(error.to_string()))?)
}

async fn open_shared(url: &str, folder: &Path, notify: bool) -> Result<Opened, Failure> {
    let lock = sqlite::lock_folder(folder).map_err(failed)?;
    if folder.join(sqlite::FILE).exists() && !folder.join(MIGRATED).exists() {
        return Err(failed(format!(
            "{} holds a SQLite board whose tasks would be left behind; run `parlor migrate` to bring them, or move board.db away.",
            folder.display()
        )));
    }
    let node = Fingerprint::of(&parlor_hub::new_token()).short();
    let options = postgres::Options { node: node.clone(), notify };
    let (store, settings) = postgres::open(url, options).await.map_err(failed)?;
    let offered = files::owner_token(folder).map_err(unwritable)?;
    let owner_token = settings.get_or_set(OWNER_TOKEN, &offered).await.map_err(failed)?;
    let former_node = std::fs::read_to_string(folder.join(NODE)).ok();
    std::fs::write(folder.join(NODE), &node).map_err(unwritable)?;
    Ok(Opened {
        store,
        tenancy: Tenancy { owner_token, node: Some(node), former_node, _lock: Some(lock) },
    })
}
