//! A backup is a tar file: a SQLite board, the blobs that it names, and last a manifest, without
//! which the file is known to be cut short.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use futures_util::TryStreamExt;
use parlor_board::words::count;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tar::{Archive, Builder, Header};

use crate::blobs::{BlobFolder, is_blob_id, sync_folder};
use crate::sqlite::{self, Counts, Export, FILE, Snapshot};
use crate::{Blobs, Error, Result};

const MANIFEST: &str = "manifest.json";
const BLOCK: u64 = 512;

#[derive(Serialize, Deserialize)]
struct Manifest {
    board_sha256: String,
    blobs: u64,
}

pub struct Contents {
    pub counts: Counts,
    pub blobs: u64,
    /// Blobs that a message names, but that were not there.
    pub missing: Vec<String>,
}

/// For reading the blobs of a SQLite board that a hub may be using.
pub fn blobs_in(folder: &Path) -> Arc<dyn Blobs> {
    Arc::new(BlobFolder::at(folder.join("blobs")))
}

/// `scratch` is the folder that holds the snapshot.
pub async fn write(
    snapshot: Snapshot,
    scratch: &Path,
    blobs: &dyn Blobs,
    file: &File,
) -> Result<Contents> {
    let mut contents = Contents { counts: snapshot.counts()?, blobs: 0, missing: Vec::new() };
    let (ids, board) = (snapshot.blob_ids()?, scratch.join(FILE));
    drop(snapshot);
    let mut archive = Builder::new(BufWriter::new(file));
    archive.append(&header(FILE, board.metadata()?.len())?, File::open(&board)?)?;
    for (id, is_certain) in ids {
        let Some((size, mut bytes)) = blobs.get(&id).await? else {
            contents.missing.extend(is_certain.then_some(id));
            continue;
        };
        let (out, mut hash) = (archive.get_mut(), Sha256::new());
        out.write_all(header(&format!("blobs/{}/{id}", &id[..2]), size)?.as_bytes())?;
        while let Some(chunk) = bytes.try_next().await? {
            hash.update(&chunk);
            out.write_all(&chunk)?;
        }
        if format!("{:x}", hash.finalize()) != id {
            return Err(Error::Damaged(format!("the blob {id} has changed in storage")));
        }
        out.write_all(&[0; BLOCK as usize][..(size.next_multiple_of(BLOCK) - size) as usize])?;
        contents.blobs += 1;
    }
    let manifest = Manifest { board_sha256: sha256(&board)?, blobs: contents.blobs };
    let manifest = serde_json::to_vec(&manifest)?;
    archive.append(&header(MANIFEST, manifest.len() as u64)?, &manifest[..])?;
    archive.into_inner()?.flush()?;
    file.sync_all()?;
    Ok(contents)
}

fn header(path: &str, size: u64) -> io::Result<Header> {
    let mut header = Header::new_gnu();
    header.set_path(path)?;
    header.set_size(size);
    header.set_mode(0o600);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
    header.set_cksum();
    Ok(header)
}

fn sha256(path: &Path) -> io::Result<String> {
    let mut hash = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hash)?;
    Ok(format!("{:x}", hash.finalize()))
}

/// Checks all of the backup at `path` as it lays it out in `scratch`.
pub fn unpack(path: &Path, scratch: &Path) -> Result<Export> {
    let file = File::open(path)
        .map_err(|error| Error::Setting(format!("Cannot read {}: {error}.", path.display())))?;
    lay_out(file, scratch).map_err(|error| match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::Full,
        kind => {
            // The tar library's own words may quote any bytes of the file.
            let is_ours = kind == io::ErrorKind::InvalidData;
            let why = if is_ours { error.to_string() } else { "it cannot be read as tar".into() };
            Error::Setting(format!(
                "{} is not a whole Parlor backup ({why}); use a file that `parlor backup` wrote.",
                path.display()
            ))
        }
    })?;
    Ok(Export::open(scratch)?.unrepeatable())
}

fn lay_out(file: File, scratch: &Path) -> io::Result<()> {
    let invalid = |why: &str| io::Error::new(io::ErrorKind::InvalidData, why);
    let (mut manifest, mut blobs) = (None, 0);
    for entry in Archive::new(BufReader::new(file)).entries()? {
        let mut entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        // No path is taken from the file: each is one of ours.
        match name.rsplit_once('/') {
            None if name == MANIFEST => {
                manifest = serde_json::from_reader::<_, Manifest>(entry.take(1 << 20)).ok();
            }
            None if name == FILE => save(&mut entry, &scratch.join(FILE))?,
            Some((_, id)) if is_blob_id(id) => {
                let shard = scratch.join("blobs").join(&id[..2]);
                fs::create_dir_all(&shard)?;
                io::copy(&mut entry, &mut File::create(shard.join(id))?)?;
                if sha256(&shard.join(id))? != id {
                    return Err(invalid("a blob in it is damaged or cut short"));
                }
                blobs += 1;
            }
            _ => return Err(invalid("it holds other files")),
        }
    }
    let manifest = manifest.ok_or_else(|| invalid("its end is missing"))?;
    if (sha256(&scratch.join(FILE))?, blobs) != (manifest.board_sha256, manifest.blobs) {
        return Err(invalid("it does not match its checksum"));
    }
    Ok(())
}

fn save(bytes: &mut impl Read, path: &Path) -> io::Result<()> {
    let mut file = File::create(path)?;
    io::copy(bytes, &mut file)?;
    file.sync_all()
}

/// Makes the board that [`unpack`] laid out in `scratch` the SQLite board of `folder`, which is on
/// the same disk. The board comes last, so a restore that dies can be run again.
pub async fn install(
    source: Export,
    scratch: &Path,
    folder: &Path,
    blobs: Option<Arc<dyn Blobs>>,
) -> Result<Contents> {
    let (lock, present, own_blobs) = sqlite::take(folder)?;
    let tasks = sqlite::counts(&present)?.tasks;
    if tasks > 0 {
        return Err(Error::Setting(format!(
            "{} already holds a board with {}, and boards cannot be merged; move that folder away first.",
            folder.display(),
            count(tasks, "task")
        )));
    }
    let blobs = source.blobs.copy_to(blobs.as_deref().unwrap_or(&own_blobs)).await?;
    let contents = Contents { counts: source.counts()?, blobs, missing: Vec::new() };
    // Closing each folds its log into its file.
    drop((source, present));
    for log in ["-wal", "-shm"] {
        let _ = fs::remove_file(folder.join(format!("{FILE}{log}")));
    }
    fs::rename(scratch.join(FILE), folder.join(FILE))?;
    sync_folder(folder)?;
    drop(lock);
    Ok(contents)
}
