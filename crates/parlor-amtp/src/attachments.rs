//! AMTP carries a file only as a URL, so the gateway serves ours and fetches a peer's.

use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::Response;
use bytes::Bytes;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};
use parlor_hub::board::words::clip;
use parlor_hub::board::{Fingerprint, Refusal, Scope, TaskId};
use parlor_hub::{Hub, Notes};
use parlor_net::outbound::{Remote, Url};
use parlor_wire::{Content, Part};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256, Sha512};

use crate::PREFIX;
use crate::error::{Error, is_transient};
use crate::stamp::Stamp;

/// For all of one mail's files, which are fetched while its sender waits.
const PATIENCE: Duration = Duration::from_secs(8);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attachment {
    filename: Option<String>,
    content_type: Option<String>,
    size: Option<u64>,
    hash: Option<String>,
    url: String,
}

fn offered(hub: &Hub) -> Notes {
    hub.notes(&Scope::Hub, "amtp-attachment")
}

/// Each URL is its own key, and works for as long as the task is kept.
pub(crate) async fn offer(
    hub: &Hub,
    task: TaskId,
    stamp: &Stamp,
    parts: &[Part],
) -> Result<Vec<Attachment>, Refusal> {
    let edge = &hub.fleet().edge;
    let base = edge.public_url.as_ref().unwrap_or(&edge.url);
    let (mut attachments, mut notes) = (Vec::new(), Vec::new());
    for (place, part) in parts.iter().enumerate() {
        let (hash, size) = match &part.content {
            Content::Bytes(bytes) => (format!("{:x}", Sha256::digest(bytes)), bytes.len() as u64),
            Content::Blob(blob) => (blob.id.clone(), blob.size),
            _ => continue,
        };
        let token = Fingerprint::of(&(task, &stamp.key, place)).to_string();
        notes.push(offered(hub).change(&token, part, None));
        attachments.push(Attachment {
            filename: Some(part.file_name("attachment")),
            content_type: part.media_type.clone().or(Some(parlor_net::media::UNKNOWN.to_owned())),
            size: Some(size),
            hash: Some(format!("sha256:{hash}")),
            url: format!("{base}{PREFIX}/v1/attachments/{token}"),
        });
    }
    if !notes.is_empty() {
        hub.change_notes_of(task, notes).await?;
    }
    Ok(attachments)
}

pub(crate) async fn serve(
    State(hub): State<Hub>,
    Path(token): Path<String>,
) -> Result<Response, Error> {
    let (size, body) = match offered(&hub).get::<Part>(&token).await?.map(|part| part.content) {
        Some(Content::Bytes(bytes)) => (bytes.len() as u64, Body::from(bytes)),
        Some(Content::Blob(blob)) => {
            let read = hub.blob(&blob.id).await;
            (blob.size, Body::from_stream(read.map_err(|_| unreadable())?.1))
        }
        _ => return Err(Error::not_found("There is no such attachment.")),
    };
    Ok(parlor_net::download(size, body, None))
}

fn unreadable() -> Error {
    Error::later("The hub's files cannot be reached just now; try again shortly.")
}

/// With a peer's gateway to ask through, the files that fit in `max_body` together are fetched. The
/// rest reach the agent as links.
pub(crate) async fn take(
    hub: &Hub,
    attachments: &[Attachment],
    peer: Option<&Remote>,
) -> Result<Vec<Part>, Error> {
    let mut room = hub.fleet().edge.max_body as u64;
    let mut each = Vec::new();
    for attachment in attachments {
        let url = Url::parse(&attachment.url).ok();
        let url = url.filter(|url| ["https", "http"].contains(&url.scheme()));
        let url = url.ok_or_else(|| attachment.fault("has no `url` that begins with https://"))?;
        let size = attachment.size.filter(|size| *size <= room);
        room -= size.unwrap_or(0);
        each.push(async move {
            let mut part = Part::new(match peer.zip(size) {
                Some((peer, size)) => attachment.fetch(hub, peer, url, size).await?,
                None => Content::Url(url.into()),
            });
            let given = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
            (part.name, part.media_type) =
                (given(&attachment.filename), given(&attachment.content_type));
            Ok(part)
        });
    }
    let parts = tokio::time::timeout(PATIENCE, try_join_all(each)).await;
    parts.map_err(|_| Error::later("The `attachments` took too long to fetch."))?
}

impl Attachment {
    fn fault(&self, words: &str) -> Error {
        let name = clip(self.filename.as_deref().unwrap_or_default(), 60);
        Error::invalid(format!("The attachment {name:?} {words}."))
    }

    async fn fetch(&self, hub: &Hub, peer: &Remote, url: Url, size: u64) -> Result<Content, Error> {
        let failed = |why: String, may_pass: bool| {
            let error = self.fault(&format!("cannot be fetched: {why}"));
            if may_pass { Error::later(error.message) } else { error }
        };
        let broken =
            |error: parlor_net::outbound::Error| failed(error.to_string(), error.is_transient());
        let response = peer.get(url).send().await.map_err(broken)?;
        let status = response.status();
        if !status.is_success() {
            return Err(failed(format!("its server answered {status}"), is_transient(status)));
        }
        let bytes = response.bytes(size as usize).await.map_err(broken)?;
        let hash = self.hash.as_deref().unwrap_or_default().to_lowercase();
        let is_intact = match hash.split_once(':') {
            Some(("sha256", hex)) => format!("{:x}", Sha256::digest(&bytes)) == hex,
            Some(("sha512", hex)) => format!("{:x}", Sha512::digest(&bytes)) == hex,
            _ => true,
        };
        if !is_intact || bytes.len() as u64 != size {
            return Err(self.fault("does not match its `hash` and `size`"));
        }
        let stored = hub.put_blob(stream::iter([Ok(Bytes::from(bytes))]).boxed()).await;
        stored.map(Content::Blob).map_err(|_| unreadable())
    }
}
