//! `parlor backup` and `parlor restore`. They go straight to the store, so they need no hub.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parlor_board::words::count;
use parlor_store::backup::{self, Contents};
use parlor_store::postgres;
use parlor_store::sqlite::{self, Snapshot};
use tempfile::{NamedTempFile, TempDir};

use super::storage::{self, MIGRATED};
use super::{failed, say, unwritable};
use crate::config::{Config, STATE_FOLDER};
use crate::exit::Failure;
use crate::runtime::on_every_core;

pub fn backup(file: &Path, config: Option<&Path>) -> Result<(), Failure> {
    let (config, folder) = load(config)?;
    let (url, in_bucket) = (&config.server.services.board, storage::object_store(&config)?);
    if url.is_none() && !folder.join(sqlite::FILE).exists() {
        let message = format!("There is no board in {} yet; run `parlor up`.", folder.display());
        return Err(failed(message));
    }
    let cannot =
        |error: io::Error| failed(format!("Cannot write {}: {}.", file.display(), error.kind()));
    check_replaceable(file)?;
    let beside = file.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
    let scratch = scratch_in(beside).map_err(cannot)?;
    let draft = NamedTempFile::new_in(&scratch).map_err(cannot)?;
    let contents = block_on(async {
        let (snapshot, with_board) = match url {
            Some(url) => postgres::snapshot(url, scratch.path()).await?,
            None => (Snapshot::of_folder(&folder, scratch.path())?, backup::blobs_in(&folder)),
        };
        let blobs = in_bucket.unwrap_or(with_board);
        backup::write(snapshot, scratch.path(), &*blobs, draft.as_file()).await
    })?;
    draft.persist(file).map_err(|failure| cannot(failure.error))?;
    File::open(beside).and_then(|folder| folder.sync_all()).map_err(cannot)?;
    if let [first, ..] = &contents.missing[..] {
        say(format!(
            "warning: {} could not be found, such as {first}. If tasks were deleted meanwhile, back up again.",
            count(contents.missing.len() as u64, "stored file")
        ));
    }
    let _ = writeln!(io::stdout(), "Saved {} in {}.", describe(&contents), file.display());
    Ok(())
}

/// A slip of the hand must not put a backup over the board, or over anything else.
fn check_replaceable(file: &Path) -> Result<(), Failure> {
    let Ok(known) = file.metadata() else { return Ok(()) };
    let is_backup = || {
        let mut start = [0; sqlite::FILE.len()];
        let read =
            File::open(file).and_then(|mut file| io::Read::read_exact(&mut file, &mut start));
        read.is_ok() && start == sqlite::FILE.as_bytes()
    };
    if known.is_file() && (known.len() == 0 || is_backup()) {
        return Ok(());
    }
    Err(failed(format!("{} exists and is not a backup; name another file.", file.display())))
}

pub fn restore(file: &Path, config: Option<&Path>) -> Result<(), Failure> {
    let (config, folder) = load(config)?;
    let blobs = storage::object_store(&config)?;
    // Makes the folder, and refuses a running hub before any long work.
    drop(sqlite::lock_folder(&folder).map_err(failed)?);
    let scratch = scratch_in(&folder).map_err(unwritable)?;
    let source = backup::unpack(file, scratch.path()).map_err(failed)?;
    let contents = block_on(async {
        let Some(url) = &config.server.services.board else {
            return backup::install(source, scratch.path(), &folder, blobs).await;
        };
        let moved = postgres::import(url, source, blobs, &[]).await?;
        Ok(Contents { counts: moved.counts, blobs: moved.blobs, missing: Vec::new() })
    })?;
    let _ = writeln!(io::stdout(), "Restored {}. Run `parlor up`.", describe(&contents));
    Ok(())
}

fn load(config: Option<&Path>) -> Result<(Config, PathBuf), Failure> {
    let config = Config::load(&Config::find(config)?)?;
    let folder = config.folder.join(STATE_FOLDER);
    if config.server.services.board.is_none() && folder.join(MIGRATED).exists() {
        let folder = folder.display();
        let advice = "set `board` under [server]";
        return Err(failed(format!("The board in {folder} was moved to PostgreSQL; {advice}.")));
    }
    Ok((config, folder))
}

fn scratch_in(folder: &Path) -> io::Result<TempDir> {
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    tempfile::Builder::new().prefix(".parlor-backup-").permissions(private).tempdir_in(folder)
}

fn block_on<T>(work: impl Future<Output = parlor_store::Result<T>>) -> Result<T, Failure> {
    on_every_core(async { work.await.map_err(failed) })
}

fn describe(Contents { counts, blobs, .. }: &Contents) -> String {
    let (tasks, events) = (count(counts.tasks, "task"), count(counts.events, "event"));
    format!("{tasks}, {events} and {}", count(*blobs, "stored file"))
}
