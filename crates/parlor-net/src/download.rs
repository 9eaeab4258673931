//! Serving a file that somebody else made.

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// Never as its own media type: a browser would run a page with the hub's origin.
pub fn download(size: u64, bytes: Body, name: Option<&str>) -> Response {
    let name: String =
        name.unwrap_or("file").chars().filter(|it| !it.is_control()).take(100).collect();
    let plain = name.replace(|it: char| !it.is_ascii_alphanumeric() && !".-".contains(it), "_");
    let mut disposition = format!("attachment; filename=\"{plain}\"");
    if plain != name {
        let name = name.replace(['/', '\\'], "_");
        disposition +=
            &format!("; filename*=UTF-8''{}", utf8_percent_encode(&name, NON_ALPHANUMERIC));
    }
    let headers = [
        (header::CONTENT_TYPE, crate::media::UNKNOWN.to_owned()),
        (header::CONTENT_LENGTH, size.to_string()),
        (header::CONTENT_DISPOSITION, disposition),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
    ];
    (headers, bytes).into_response()
}
