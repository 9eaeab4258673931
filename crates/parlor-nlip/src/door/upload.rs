//! Large files, streamed to blobs.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use parlor_hub::Hub;
use parlor_hub::board::words::{clip, count};
use parlor_hub::board::{Content, Part, RefusalKind};
use parlor_net::body;
use parlor_net::media::UNKNOWN;
use serde::Deserialize;

use super::http;
use super::reply::Reply;
use super::tickets::{MOST_FILES, Ticket};
use crate::{NAME, media};

/// The form parser keeps whatever is not yet known to be part of a file.
const FORM_BYTES: u64 = 4 << 20;

#[derive(Default, Deserialize)]
pub struct Naming {
    name: Option<String>,
}

pub async fn receive(
    State(hub): State<Hub>,
    address: Result<Path<(String, String)>, PathRejection>,
    naming: Result<Query<Naming>, QueryRejection>,
    headers: HeaderMap,
    content: Body,
) -> Response {
    let (agent, id) = address.map(|Path(address)| address).unwrap_or_default();
    let name = naming.ok().and_then(|Query(naming)| naming.name);
    let most = hub.fleet().edge.limits.upload;
    let upload = Upload { hub: &hub, agent: &agent, id: &id, most };
    let (Ok(reply) | Err(reply)) = upload.take(&headers, name, content).await;
    http::plainly(reply)
}

struct Upload<'a> {
    hub: &'a Hub,
    agent: &'a str,
    id: &'a str,
    most: usize,
}

impl Upload<'_> {
    async fn take(
        &self,
        headers: &HeaderMap,
        name: Option<String>,
        content: Body,
    ) -> Result<Reply, Reply> {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let media_type = text(header::CONTENT_TYPE).unwrap_or_default();
        let boundary = multer::parse_boundary(media_type).ok();
        let room = (self.most as u64).saturating_sub(self.ticket().await?.bytes());
        let room = room + boundary.as_ref().map_or(0, |_| 64 << 10);
        let declared = text(header::CONTENT_LENGTH).and_then(|length| length.parse::<u64>().ok());
        if declared.is_some_and(|declared| declared > room) {
            return Err(self.too_much());
        }
        let seen = AtomicU64::new(0);
        let bytes = body::stream(content).map_err(io::Error::other).and_then(async |chunk| {
            let is_within =
                seen.fetch_add(chunk.len() as u64, Relaxed) + chunk.len() as u64 <= room;
            if is_within { Ok(chunk) } else { Err(io::Error::other("it is too large")) }
        });
        let files = match boundary {
            Some(boundary) => self.form(bytes, boundary).await,
            None => self.file(bytes, name, media_type).await.map(|file| vec![file]),
        };
        if seen.load(Relaxed) > room {
            return Err(self.too_much());
        }
        self.leave(files?).await
    }

    async fn form(
        &self,
        bytes: impl Stream<Item = io::Result<Bytes>> + Send,
        boundary: String,
    ) -> Result<Vec<Part>, Reply> {
        let held = AtomicU64::new(0);
        let bytes = bytes.and_then(async |chunk| {
            // Otherwise the parser would take all that has arrived before it gave any back.
            tokio::task::yield_now().await;
            match held.fetch_add(chunk.len() as u64, Relaxed) {
                0..FORM_BYTES => Ok(chunk),
                _ => Err(io::Error::other("too much of it is not a file")),
            }
        });
        // The parser takes a form for incomplete if its end comes in the same poll as its start.
        let pause = stream::once(tokio::task::yield_now()).flat_map(|()| stream::empty());
        let (mut form, mut files) =
            (multer::Multipart::new(bytes.chain(pause), boundary), Vec::new());
        let broken = |error| Reply::invalid(clip(&format!("The form is broken: {error}."), 300));
        while let Some(field) = form.next_field().await.map_err(broken)? {
            let Some(name) = field.file_name().map(str::to_owned) else { continue };
            if files.len() == MOST_FILES {
                return Err(self.too_much());
            }
            let media_type = field.content_type().map(ToString::to_string).unwrap_or_default();
            let bytes = field.map_err(io::Error::other).inspect(|_| held.store(0, Relaxed));
            files.push(self.file(bytes, Some(name), &media_type).await?);
        }
        if files.is_empty() {
            return Err(Reply::invalid("The form has no file; no field of it has a `filename`."));
        }
        Ok(files)
    }

    async fn file(
        &self,
        bytes: impl Stream<Item = io::Result<Bytes>> + Send,
        name: Option<String>,
        media_type: &str,
    ) -> Result<Part, Reply> {
        let blob =
            self.hub.put_blob(bytes.boxed()).await.map_err(|refusal| match refusal.kind {
                RefusalKind::Limit => self.too_much(),
                RefusalKind::Invalid => {
                    Reply::invalid("The upload stopped before its end, or is broken.")
                }
                _ => {
                    tracing::error!("{refusal}");
                    let words = "The hub cannot store a file just now; try again shortly.";
                    Reply::error(StatusCode::SERVICE_UNAVAILABLE, words)
                }
            })?;
        let name = name.filter(|name| !name.is_empty()).map(|name| clip(&name, 255));
        // curl gives the second to any body unless it is told otherwise.
        let says_nothing = [UNKNOWN, "application/x-www-form-urlencoded"];
        let media_type = match says_nothing.contains(&media_type) {
            true => media::of_name(name.as_deref()).to_owned(),
            false => media::of_binary("binary", media_type, name.as_deref()),
        };
        let content = Content::Blob { id: blob.id, size: blob.size };
        Ok(Part { name, media_type: Some(media_type), ..Part::new(content) })
    }

    /// Other uploads to the same address may end at the same moment.
    async fn leave(&self, files: Vec<Part>) -> Result<Reply, Reply> {
        loop {
            let was = self.ticket().await?;
            let mut now = was.clone();
            now.files.extend(files.iter().filter(|file| !was.files.contains(file)).cloned());
            if now.files.len() > MOST_FILES || now.bytes() > self.most as u64 {
                return Err(self.too_much());
            }
            match self.hub.change_notes(now.changes(self.hub, self.id, Some(&was))).await {
                Err(refusal) if refusal.kind == RefusalKind::Conflict => {}
                outcome => {
                    outcome?;
                    let files = count(now.files.len() as u64, "file");
                    return Ok(Reply::text(format!(
                        "Received. {files} will go with your next message."
                    )));
                }
            }
        }
    }

    async fn ticket(&self) -> Result<Ticket, Reply> {
        self.hub.fleet().behind(NAME, Some(self.agent))?;
        Ticket::find(self.hub, self.agent, self.id).await?.ok_or_else(|| {
            let words = "This upload address is unknown or has expired; ask for one in a control \
                         message.";
            Reply::error(StatusCode::NOT_FOUND, words)
        })
    }

    fn too_much(&self) -> Reply {
        let most = body::size(self.most);
        let words = format!("The limit for one message is {MOST_FILES} uploads, of {most} in all.");
        Reply::error(StatusCode::PAYLOAD_TOO_LARGE, words)
    }
}
