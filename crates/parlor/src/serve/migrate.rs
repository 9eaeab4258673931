//! `parlor migrate`.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use parlor_board::words::count;
use parlor_store::postgres::{self, Moved};
use parlor_store::sqlite::{self, Export};

use super::storage::{self, MIGRATED, OWNER_TOKEN};
use super::{failed, files, unwritable};
use crate::config::{self, Config, STATE_FOLDER};
use crate::exit::Failure;
use crate::runtime::on_every_core;

pub fn migrate(config: Option<&Path>) -> Result<(), Failure> {
    let path = Config::find(config)?;
    let config = Config::load(&path)?;
    let Some(url) = &config.server.services.board else {
        let advice = "set `board = \"postgres://USER@HOST/DATABASE\"` under [server]";
        let message = format!("{} names no database to move to; {advice}.", path.display());
        return Err(config::Error(message).into());
    };
    let folder = config.folder.join(STATE_FOLDER);
    let (board, mark) = (folder.join(sqlite::FILE), folder.join(MIGRATED));
    if !board.exists() {
        let message = format!("There is no {} to move; run `parlor up`.", board.display());
        return Err(failed(message));
    }
    if mark.exists() {
        return Err(failed(format!(
            "{} has been moved already; run `parlor up`, or delete {} to move that old copy again.",
            board.display(),
            mark.display()
        )));
    }

    let source = Export::open(&folder).map_err(failed)?;
    let token = files::owner_token(&folder).map_err(unwritable)?;
    let blobs = storage::object_store(&config)?;
    let moved = on_every_core(async {
        postgres::import(url, source, blobs, &[(OWNER_TOKEN, &token)]).await.map_err(failed)
    });
    // The folder stays locked until it is marked, so that no hub carries on with the old copy.
    let Moved { counts, blobs, place, source: _locked } = moved?;
    files::write_private(&folder, MIGRATED, &place)
        .and_then(|()| File::open(&folder)?.sync_all())
        .map_err(unwritable)?;

    let _ = writeln!(
        std::io::stdout(),
        "Moved {}, {}, {} and {} to {place}.\n{} is no longer used. Run `parlor up`.",
        count(counts.tasks, "task"),
        count(counts.events, "event"),
        count(counts.questions, "question"),
        count(blobs, "stored file"),
        board.display()
    );
    Ok(())
}
