use std::path::{Path, PathBuf};

use bytes::Bytes;
use parlor_wire::{Blob, Content, Part};
use tokio::io::AsyncWriteExt;

use crate::{Client, Error};

/// A file that came with a task or a result, or one to send. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct File {
    name: Option<String>,
    media_type: Option<String>,
    size: u64,
    source: Source,
}

#[derive(Clone, Debug)]
enum Source {
    Memory(Bytes),
    Disk(PathBuf),
    Hub(Client, Blob),
}

impl File {
    /// A file with these contents.
    pub fn new(name: impl Into<String>, contents: impl Into<Vec<u8>>) -> Self {
        let bytes = Bytes::from(contents.into());
        let size = bytes.len() as u64;
        Self { name: Some(name.into()), media_type: None, size, source: Source::Memory(bytes) }
    }

    /// A file on disk. It is read when it is sent, and a large one is never all in memory.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let metadata = tokio::fs::metadata(path).await.map_err(Error::file(path))?;
        if !metadata.is_file() {
            // A pipe has no size, and can be read only once.
            return Ok(Self::new(name, tokio::fs::read(path).await.map_err(Error::file(path))?));
        }
        let source = Source::Disk(path.to_owned());
        Ok(Self { name: Some(name), media_type: None, size: metadata.len(), source })
    }

    /// Says what kind of file it is, such as `image/png`.
    #[must_use]
    pub fn with_media_type(mut self, media_type: impl Into<String>) -> Self {
        self.media_type = Some(media_type.into());
        self
    }

    /// Its name, cut down to what is safe as one component of a path.
    pub fn name(&self) -> String {
        Part::text("").file_name(self.name.as_deref().unwrap_or_default())
    }

    /// Its media type, if its sender gave one.
    pub fn media_type(&self) -> Option<&str> {
        self.media_type.as_deref()
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Its contents, which are fetched from the hub if need be.
    pub async fn read(&self) -> Result<Vec<u8>, Error> {
        match &self.source {
            Source::Memory(bytes) => Ok(bytes.to_vec()),
            Source::Disk(path) => tokio::fs::read(path).await.map_err(Error::file(path)),
            Source::Hub(client, blob) => {
                let (mut download, mut contents) = (client.download(blob), Vec::new());
                while let Some(chunk) = download.chunk().await? {
                    contents.extend_from_slice(&chunk);
                }
                Ok(contents)
            }
        }
    }

    /// Writes its contents to `path`, replacing what is there.
    pub async fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let Source::Hub(client, blob) = &self.source else {
            return tokio::fs::write(path, self.read().await?).await.map_err(Error::file(path));
        };
        let mut download = client.download(blob);
        // Nothing is overwritten until the hub has begun to answer.
        let mut next = download.chunk().await?;
        let mut file = tokio::fs::File::create(path).await.map_err(Error::file(path))?;
        while let Some(chunk) = next {
            file.write_all(&chunk).await.map_err(Error::file(path))?;
            next = download.chunk().await?;
        }
        file.flush().await.map_err(Error::file(path))
    }

    pub(crate) fn from_part(client: &Client, part: &Part) -> Option<Self> {
        let (size, source) = match &part.content {
            Content::Bytes(bytes) => (bytes.len() as u64, Source::Memory(bytes.clone().into())),
            Content::Blob(blob) => (blob.size, Source::Hub(client.clone(), blob.clone())),
            _ => return None,
        };
        Some(Self { name: part.name.clone(), media_type: part.media_type.clone(), size, source })
    }

    /// Puts the bytes in the part if they fit in `room`, which then shrinks, or else uploads them.
    pub(crate) async fn into_part(self, client: &Client, room: &mut u64) -> Result<Part, Error> {
        let content = match &self.source {
            Source::Hub(home, blob) if home.url() == client.url() => Content::Blob(blob.clone()),
            _ if self.size <= *room => {
                *room -= self.size;
                Content::Bytes(self.read().await?)
            }
            Source::Disk(path) => Content::Blob(client.upload_file(path).await?),
            Source::Memory(bytes) => Content::Blob(client.upload(bytes.clone()).await?),
            Source::Hub(..) => Content::Blob(client.upload(self.read().await?.into()).await?),
        };
        let mut part = Part::new(content);
        (part.name, part.media_type) = (self.name, self.media_type);
        Ok(part)
    }
}
