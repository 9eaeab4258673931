//! Blobs as files in a folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use futures_util::StreamExt;
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use crate::{Blobs, ByteStream, Error, Result};

pub(crate) struct BlobFolder {
    folder: PathBuf,
    /// Holds uploads until they are whole.
    incoming: PathBuf,
}

impl BlobFolder {
    /// The caller must own the folder: half-finished uploads are removed.
    pub fn open(folder: PathBuf) -> Result<Self> {
        let incoming = folder.join("incoming");
        fs::create_dir_all(&incoming)?;
        for leftover in fs::read_dir(&incoming)? {
            fs::remove_file(leftover?.path())?;
        }
        Ok(Self { folder, incoming })
    }

    /// None for anything but a hash, so that no id can name another path.
    fn path(&self, id: &str) -> Option<PathBuf> {
        let is_hash =
            id.len() == 64 && id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        is_hash.then(|| self.folder.join(&id[..2]).join(id))
    }
}

#[async_trait]
impl Blobs for BlobFolder {
    async fn put(&self, mut bytes: ByteStream<'_>) -> Result<(String, u64)> {
        let (file, draft) = tempfile::NamedTempFile::new_in(&self.incoming)?.into_parts();
        let mut file = tokio::fs::File::from_std(file);
        let (mut hash, mut size) = (Sha256::new(), 0);
        while let Some(chunk) = bytes.next().await {
            let chunk = chunk.map_err(Error::Upload)?;
            hash.update(&chunk);
            size += chunk.len() as u64;
            file.write_all(&chunk).await?;
        }
        // Only a flush reports an error in the last write.
        file.flush().await?;
        file.sync_all().await?;

        let id = format!("{:x}", hash.finalize());
        let (folder, shard, name) = (self.folder.clone(), self.folder.join(&id[..2]), id.clone());
        let keep = move || -> io::Result<()> {
            fs::create_dir_all(&shard)?;
            draft.persist(shard.join(name))?;
            sync_folder(&shard)?;
            sync_folder(&folder)
        };
        tokio::task::spawn_blocking(keep).await??;
        Ok((id, size))
    }

    async fn get(&self, id: &str) -> Result<Option<(u64, ByteStream<'static>)>> {
        let Some(path) = self.path(id) else { return Ok(None) };
        let file = match tokio::fs::File::open(path).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let size = file.metadata().await?.len();
        Ok(Some((size, ReaderStream::with_capacity(file, 64 << 10).boxed())))
    }
}

/// A new name in a folder is on disk only once the folder is synced.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
