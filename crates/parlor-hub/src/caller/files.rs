//! The blobs that a stranger may use: those that it uploaded, or has been shown.
//!
//! A blob's id is the hash of its content, so knowing one proves nothing.

use std::collections::BTreeSet;
use std::time::Duration;

use parlor_board::words::clip;
use parlor_board::{Message, Refusal, RefusalKind, Scope};
use parlor_store::ByteStream;
use parlor_wire as wire;

use crate::door::screen;
use crate::{Caller, Notes};

/// Reading the task again renews it.
const LEAVE: Duration = Duration::from_secs(7 * 86_400);

fn blob_of(part: &wire::Part) -> Option<&str> {
    match &part.content {
        wire::Content::Blob(blob) => Some(&blob.id),
        _ => None,
    }
}

impl Caller {
    pub async fn put_blob(&self, bytes: ByteStream<'_>) -> Result<wire::Blob, Refusal> {
        let blob = self.pass.during(self.hub.put_blob(bytes)).await.map_err(screen)?;
        self.blobs().put(&blob.id, &(), Some(LEAVE)).await?;
        Ok(blob)
    }

    /// The size and the bytes.
    pub async fn blob(&self, id: &str) -> Result<(u64, ByteStream<'static>), Refusal> {
        self.check_blob(id).await?;
        self.hub.blob(id).await.map_err(screen)
    }

    fn blobs(&self) -> Notes {
        self.hub.notes(&Scope::Caller(self.actor.clone()), "blob")
    }

    async fn check_blob(&self, id: &str) -> Result<(), Refusal> {
        let missing =
            || RefusalKind::NotFound.because(format!("There is no blob {}.", clip(id, 64)));
        self.blobs().note(id).await?.map(drop).ok_or_else(missing)
    }

    pub(super) async fn share(&self, parts: &[wire::Part]) -> Result<(), Refusal> {
        for id in parts.iter().filter_map(blob_of) {
            if self.blobs().note(id).await?.is_none() {
                self.blobs().put(id, &(), Some(LEAVE)).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn message(
        &self,
        text: Option<String>,
        mut parts: Vec<wire::Part>,
    ) -> Result<Message, Refusal> {
        for id in parts.iter().filter_map(blob_of).collect::<BTreeSet<_>>() {
            self.check_blob(id).await?;
        }
        parts.splice(..0, text.map(wire::Part::text));
        Ok(Message::new(self.hub.take_parts(parts).await.map_err(screen)?))
    }
}
