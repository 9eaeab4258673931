//! Files in and out. Nothing that was uploaded ever runs on the console's origin.

use std::io;
use std::ops::Range;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Request};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt, future};
use parlor_wire::{Blob, Part};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::fields::Fields;
use crate::reply::Problem;
use crate::session::Viewer;

pub const SVG: &str = "image/svg+xml";
const SHOWN_IN_PLACE: [&str; 19] = [
    "image/png",
    "image/jpeg",
    "image/gif",
    "image/webp",
    "image/avif",
    "image/bmp",
    SVG,
    "audio/mpeg",
    "audio/mp3",
    "audio/mp4",
    "audio/aac",
    "audio/ogg",
    "audio/wav",
    "audio/x-wav",
    "audio/wave",
    "audio/webm",
    "audio/flac",
    "video/mp4",
    "video/webm",
];

/// The media type, if it is one that a page may show.
pub fn showable(media_type: &str) -> Option<&'static str> {
    let essence = parlor_net::media::essence(media_type);
    SHOWN_IN_PLACE.into_iter().find(|known| *known == essence)
}

pub async fn upload(viewer: Viewer, request: Request) -> Result<Json<Blob>, Problem> {
    let csrf = request.headers().get("x-csrf").and_then(|value| value.to_str().ok());
    viewer.check_post(request.headers(), csrf)?;
    let bytes = parlor_net::body::stream(request.into_body()).map_err(io::Error::other);
    Ok(Json(viewer.hub.put_blob(bytes.boxed()).await?))
}

pub async fn download(
    viewer: Viewer,
    Path(id): Path<String>,
    query: Fields,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let (size, bytes) = viewer.hub.blob(&id).await?;
    let media_type = query.get("type").and_then(showable);
    // An `img` still shows it, and runs none of its scripts.
    let place = if media_type.is_some_and(|it| it != SVG) { "inline" } else { "attachment" };
    let mut part = Part::text("");
    part.name = query.owned("name");
    let name = utf8_percent_encode(&part.file_name("file"), NON_ALPHANUMERIC).to_string();

    let asked = headers.get(header::RANGE).and_then(|value| range(value.to_str().ok()?, size));
    let Range { start, end } = asked.clone().unwrap_or(0..size);
    let bytes = bytes.scan(0, move |at: &mut u64, chunk| {
        let from = *at;
        let chunk = chunk.map(|chunk| {
            *at += chunk.len() as u64;
            let within = |place: u64| (place.clamp(from, *at) - from) as usize;
            chunk.slice(within(start)..within(end))
        });
        future::ready((from < end).then_some(chunk))
    });
    let head = [
        (header::CONTENT_TYPE, media_type.unwrap_or(parlor_net::media::UNKNOWN).to_owned()),
        (header::CONTENT_LENGTH, (end - start).to_string()),
        (header::CONTENT_DISPOSITION, format!("{place}; filename*=UTF-8''{name}")),
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'".to_owned()),
        (header::CACHE_CONTROL, "private, max-age=3600".to_owned()),
        (header::ACCEPT_RANGES, "bytes".to_owned()),
    ];
    let status = if asked.is_some() { StatusCode::PARTIAL_CONTENT } else { StatusCode::OK };
    let part =
        asked.map(|_| [(header::CONTENT_RANGE, format!("bytes {start}-{}/{size}", end - 1))]);
    Ok((status, head, part, Body::from_stream(bytes)).into_response())
}

/// One range, as players ask for it. For anything else the whole file is sent.
fn range(header: &str, size: u64) -> Option<Range<u64>> {
    let (first, last) = header.strip_prefix("bytes=")?.split_once('-')?;
    let end = if last.is_empty() { size } else { last.parse::<u64>().ok()?.saturating_add(1) };
    Some(first.parse().ok()?..end.min(size)).filter(|range| !range.is_empty())
}
