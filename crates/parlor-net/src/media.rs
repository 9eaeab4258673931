//! Media types, as senders write them.

use axum::http::{HeaderMap, header};

pub const UNKNOWN: &str = "application/octet-stream";

/// In lower case, with no parameters.
pub fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// The [`essence`] of `Content-Type`.
pub fn of_body(headers: &HeaderMap) -> Option<String> {
    headers.get(header::CONTENT_TYPE)?.to_str().ok().map(essence)
}
