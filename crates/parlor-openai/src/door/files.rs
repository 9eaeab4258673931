//! A reply can hold only text, so whatever else a task made goes into it as Markdown.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use parlor_hub::board::words::clip;
use parlor_hub::board::{Artifact, Content, Part, Refusal};
use parlor_hub::{Hub, Visit};
use parlor_net::Arrival;

use super::Error;
use super::place::Place;
use crate::data_url;

const PREFIX: &str = "file-";
const PICTURES: [&str; 5] = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml"];
/// Of pictures in one reply. A chat sends them back with each later message.
const INLINE_BYTES: u64 = 1 << 20;

/// Every part that is not text, with its artifact. A file's id holds its place among these.
fn attachments(artifacts: &[Artifact]) -> impl Iterator<Item = (&Artifact, &Part)> {
    let parts = artifacts.iter().flat_map(|it| it.parts.iter().map(move |part| (it, part)));
    parts.filter(|(_, part)| part.as_text().is_none())
}

pub async fn describe(
    visit: &Visit,
    reply: &Place,
    base_url: &str,
    artifacts: &[Artifact],
    is_shown: impl Fn(&Artifact) -> bool,
) -> Result<String, Refusal> {
    let (mut lines, mut room) = (Vec::new(), INLINE_BYTES);
    let numbered: Vec<_> = (0..).zip(attachments(artifacts)).collect();
    for (number, (artifact, part)) in numbered {
        if !is_shown(artifact) {
            continue;
        }
        let mut part = part.clone();
        let fits = matches!(part.content, Content::Blob { size, .. } if size <= room);
        if fits && picture(&part).is_some() {
            visit.inline(vec![&mut part]).await?;
        }
        let id = Place { number, ..reply.clone() }.id(PREFIX);
        let link = format!("{base_url}/v1/files/{id}/content");
        lines.push(markdown(&artifact.name, &part, &link, &mut room));
    }
    Ok(lines.join("\n\n"))
}

fn picture(part: &Part) -> Option<&'static str> {
    PICTURES.into_iter().find(|it| part.media_type.as_deref() == Some(*it))
}

/// A picture goes in place if `room` is left for it. Any other file is a link.
pub fn markdown(artifact: &str, part: &Part, link: &str, room: &mut u64) -> String {
    let is_markup = |letter: char| letter.is_control() || "[]()<>\\`".contains(letter);
    let name = clip(part.name.as_deref().unwrap_or(artifact), 200).replace(is_markup, "_");
    match (&part.content, picture(part)) {
        (Content::Url(text) | Content::Text(text), _) => text.clone(),
        (Content::Data(data), _) => data.to_string(),
        (Content::Bytes(bytes), Some(media_type)) if bytes.len() as u64 <= *room => {
            *room -= bytes.len() as u64;
            format!("![{name}]({})", data_url::encode(media_type, bytes))
        }
        (Content::Bytes(_) | Content::Blob { .. }, _) => format!("[{name}]({link})"),
    }
}

pub async fn content(
    State(hub): State<Hub>,
    Path(id): Path<String>,
    arrival: Arrival,
) -> Result<Response, Error> {
    let absent =
        || Error::new(StatusCode::NOT_FOUND, format!("There is no file {}.", clip(&id, 100)));
    let Some(place) = Place::parse(&id, &[PREFIX]) else {
        hub.callable(super::NAME, &arrival).await?;
        return Err(absent());
    };
    let visit = super::admit(&hub, &place.agent, &arrival).await?;
    let artifacts = visit.view(&place.task.to_string()).await?.transcript.artifacts;
    let (_, part) = attachments(&artifacts).nth(place.number as usize).ok_or_else(absent)?;
    let (size, body) = match &part.content {
        Content::Bytes(bytes) => (bytes.len() as u64, bytes.clone().into()),
        Content::Blob { id, .. } => {
            let (size, bytes) = hub.blob(id).await.map_err(|_| absent())?;
            (size, axum::body::Body::from_stream(bytes))
        }
        _ => return Err(absent()),
    };
    Ok(parlor_net::download(size, body, part.name.as_deref()))
}
