//! The style sheet and the scripts, which are part of the binary.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use parlor_hub::board::Fingerprint;

use crate::reply::Problem;

macro_rules! asset {
    ($name:literal) => {
        asset!($name, $name)
    };
    ($name:literal, $($file:literal),+) => {
        ($name, concat!($(include_str!(concat!("../assets/", $file))),+))
    };
}

const ASSETS: [(&str, &str); 10] = [
    asset!(
        "console.css",
        "base.css",
        "shell.css",
        "board.css",
        "task.css",
        "talk.css",
        "fleet.css"
    ),
    asset!("icon.svg"),
    asset!("main.js"),
    asset!("composer.js"),
    asset!("forms.js"),
    asset!("keys.js"),
    asset!("live.js"),
    asset!("morph.js"),
    asset!("selection.js"),
    asset!("steady.js"),
];

/// Part of each asset's path, so that browsers may keep them for ever.
pub static VERSION: LazyLock<String> = LazyLock::new(|| Fingerprint::of(&ASSETS).short());

pub fn path(name: &str) -> String {
    format!("console/assets/{}/{name}", *VERSION)
}

pub async fn serve(Path((version, name)): Path<(String, String)>) -> Result<Response, Problem> {
    let found = ASSETS.into_iter().find(|(known, _)| *known == name);
    let (_, text) = found.ok_or(Problem::new(StatusCode::NOT_FOUND, "There is no such file."))?;
    let media_type = mime_guess::from_path(&name).first_or_text_plain();
    // While nodes are being upgraded, a page may ask this one for another's version.
    let keep = if version == *VERSION { "max-age=31536000, immutable" } else { "no-store" };
    let media_type = format!("{media_type}; charset=utf-8");
    Ok(([(header::CONTENT_TYPE, &*media_type), (header::CACHE_CONTROL, keep)], text)
        .into_response())
}
