//! Moving large bytes out of messages and back.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parlor_board::words::clip;
use parlor_board::{Content, Part, Refusal, RefusalKind};
use parlor_store::ByteStream;
use parlor_wire as wire;

use crate::{Hub, refusal, show};

/// Bytes up to this size stay inside their message.
const INLINE_BYTES: usize = 32 << 10;
/// The most that is read back into one message.
const READ_BACK_BYTES: u64 = 64 << 20;

impl Hub {
    pub async fn put_blob(&self, bytes: ByteStream<'_>) -> Result<wire::Blob, Refusal> {
        let (limit, mut sent) = (self.fleet().edge.limits.upload, 0);
        let bounded = bytes.map(|chunk| {
            sent += chunk.as_ref().map_or(0, Bytes::len);
            if sent > limit { Err(std::io::ErrorKind::FileTooLarge.into()) } else { chunk }
        });
        let stored = self.0.blobs.put(bounded.boxed()).await;
        self.check_upload(sent)?;
        let (id, size) = stored.map_err(refusal)?;
        Ok(wire::Blob { id, size })
    }

    pub fn check_upload(&self, size: usize) -> Result<(), Refusal> {
        let limit = self.fleet().edge.limits.upload;
        if size <= limit {
            return Ok(());
        }
        let limit = parlor_net::body::size(limit);
        Err(RefusalKind::Limit
            .because(format!("The file is larger than the limit of {limit}."))
            .hint("Raise `max_upload` under [server].".to_owned()))
    }

    /// The size and the bytes.
    pub async fn blob(&self, id: &str) -> Result<(u64, ByteStream<'static>), Refusal> {
        self.0.blobs.get(id).await.map_err(refusal)?.ok_or_else(|| {
            RefusalKind::NotFound
                .because(format!("There is no blob {}.", clip(id, 64)))
                .hint("Upload it to /api/v1/blobs first.".to_owned())
        })
    }

    /// Makes sure that every blob that the parts will name is on disk before they are stored.
    pub(crate) async fn stow(&self, parts: &mut [Part]) -> Result<(), Refusal> {
        for part in parts {
            match &mut part.content {
                Content::Bytes(bytes) if bytes.len() > INLINE_BYTES => {
                    let bytes = Bytes::from(std::mem::take(bytes));
                    let wire::Blob { id, size } =
                        self.put_blob(stream::iter([Ok(bytes)]).boxed()).await?;
                    part.content = Content::Blob { id, size };
                }
                Content::Blob { id, size } => *size = self.blob(id).await?.0,
                _ => {}
            }
        }
        Ok(())
    }

    pub(crate) async fn take_parts(&self, parts: Vec<wire::Part>) -> Result<Vec<Part>, Refusal> {
        let mut parts: Vec<Part> = parts.into_iter().map(show::stored_part).collect();
        self.stow(&mut parts).await?;
        Ok(parts)
    }

    /// A file that does not fit becomes a note that says so.
    pub(crate) async fn inline(&self, parts: &mut [Part]) -> Result<(), Refusal> {
        let mut room = READ_BACK_BYTES;
        for part in parts {
            let Content::Blob { id, size } = &part.content else { continue };
            if let Some(left) = room.checked_sub(*size) {
                room = left;
                part.content = Content::Bytes(self.read_blob(id).await?);
            } else {
                let (name, most) =
                    (part.name.as_deref().unwrap_or("A file"), READ_BACK_BYTES >> 20);
                let note = format!(
                    "[{name} ({size} bytes) is left out: a message carries {most} MiB of files.]"
                );
                *part = Part::text(note);
            }
        }
        Ok(())
    }

    pub async fn read_blob(&self, id: &str) -> Result<Vec<u8>, Refusal> {
        let (mut chunks, mut bytes) = (self.blob(id).await?.1, Vec::new());
        while let Some(chunk) = chunks.next().await {
            bytes.extend_from_slice(&chunk.map_err(|error| refusal(error.into()))?);
        }
        Ok(bytes)
    }
}
