//! How blobs are named, and blobs as files in a folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use futures_util::stream::Fuse;
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use crate::{Blobs, ByteStream, Error, Result};

pub(crate) fn is_blob_id(id: &str) -> bool {
    id.len() == 64 && id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// An upload, cut into pieces and hashed as it arrives.
pub(crate) struct Intake<'a> {
    bytes: Fuse<ByteStream<'a>>,
    unread: Bytes,
    hash: Sha256,
    size: u64,
}

impl<'a> Intake<'a> {
    pub fn new(bytes: ByteStream<'a>) -> Self {
        Self { bytes: bytes.fuse(), unread: Bytes::new(), hash: Sha256::new(), size: 0 }
    }

    /// The next `size` bytes, or the last few.
    pub async fn piece(&mut self, size: usize) -> Result<Option<Bytes>> {
        let mut piece = BytesMut::new();
        while piece.len() < size {
            if self.unread.is_empty() {
                let Some(more) = self.bytes.next().await else { break };
                self.unread = more.map_err(Error::Upload)?;
            }
            let wanted = self.unread.len().min(size - piece.len());
            piece.extend_from_slice(&self.unread.split_to(wanted));
        }
        self.hash.update(&piece);
        self.size += piece.len() as u64;
        Ok((!piece.is_empty()).then(|| piece.freeze()))
    }

    /// The id and the size.
    pub fn finish(self) -> (String, u64) {
        (format!("{:x}", self.hash.finalize()), self.size)
    }
}

pub(crate) struct BlobFolder {
    folder: PathBuf,
    /// Holds uploads until they are whole.
    incoming: PathBuf,
}

impl BlobFolder {
    /// The caller must own the folder: half-finished uploads are removed.
    pub fn open(folder: PathBuf) -> Result<Self> {
        let Self { folder, incoming } = Self::at(folder);
        fs::create_dir_all(&incoming)?;
        for leftover in fs::read_dir(&incoming)? {
            fs::remove_file(leftover?.path())?;
        }
        Ok(Self { folder, incoming })
    }

    /// Touches nothing, so another process may own the folder.
    pub fn at(folder: PathBuf) -> Self {
        Self { incoming: folder.join("incoming"), folder }
    }

    /// None for anything but a hash, so that no id can name another path.
    fn path(&self, id: &str) -> Option<PathBuf> {
        is_blob_id(id).then(|| self.folder.join(&id[..2]).join(id))
    }

    /// Says how many it copied. Each is checked against its name on the way.
    pub async fn copy_to(&self, target: &dyn Blobs) -> Result<u64> {
        let mut copied = 0;
        for shard in fs::read_dir(&self.folder)? {
            let shard = shard?.path();
            if !shard.is_dir() {
                continue;
            }
            for file in fs::read_dir(shard)? {
                let id = file?.file_name().to_string_lossy().into_owned();
                let Some((_, bytes)) = self.get(&id).await? else { continue };
                if target.put(bytes).await?.0 != id {
                    return Err(Error::Damaged(format!("the blob {id} has changed on disk")));
                }
                copied += 1;
            }
        }
        Ok(copied)
    }
}

#[async_trait]
impl Blobs for BlobFolder {
    async fn put(&self, bytes: ByteStream<'_>) -> Result<(String, u64)> {
        let (file, draft) = tempfile::NamedTempFile::new_in(&self.incoming)?.into_parts();
        let mut file = tokio::fs::File::from_std(file);
        let mut intake = Intake::new(bytes);
        while let Some(piece) = intake.piece(256 << 10).await? {
            file.write_all(&piece).await?;
        }
        // Only a flush reports an error in the last write.
        file.flush().await?;
        file.sync_all().await?;

        let (id, size) = intake.finish();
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

    async fn stamp(&self, id: &str) -> Result<Option<i64>> {
        let Some(path) = self.path(id) else { return Ok(None) };
        match tokio::fs::metadata(path).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => {
                let age = found?.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
                Ok(Some(age.as_nanos() as i64))
            }
        }
    }

    async fn remove(&self, id: &str, stamp: i64) -> Result<bool> {
        let is_unchanged = self.stamp(id).await? == Some(stamp);
        let Some(path) = self.path(id).filter(|_| is_unchanged) else { return Ok(false) };
        match tokio::fs::remove_file(path).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => Ok(removed.map(|()| true)?),
        }
    }
}

/// A new name in a folder is on disk only once the folder is synced.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
