//! The parts of a message or an artifact, shown in place.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};
use parlor_hub::board::words::{clip, count};
use parlor_wire::{Content, Part};
use serde_json::Value;

use super::{icons, markdown, words};
use crate::fields::Fields;
use crate::files;

const MOST_PARTS: usize = 50;
/// In one message, and in one value.
const MOST_CHARS: usize = 100_000;
const MOST_VALUE_CHARS: usize = 8_000;

pub fn text(text: &str) -> Markup {
    let shown = clip(text, MOST_CHARS);
    html! { (markdown::render(&shown)) @if shown != text { (cut("The rest")) } }
}

fn cut(what: &str) -> Markup {
    html! { p.muted { (what) " is left out here. " code { "parlor show --json" } " gives all of it." } }
}

/// Text as it is, or JSON laid out.
pub fn value(value: &Value) -> Markup {
    verbatim(&value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned))
}

pub fn verbatim(text: &str) -> Markup {
    html! { pre.code { (words::visible(&clip(text, MOST_VALUE_CHARS))) } }
}

pub fn all(parts: &[Part]) -> Markup {
    let mut room = MOST_CHARS;
    let fits = |part: &&Part| {
        let had_room = room > 0;
        room = room.saturating_sub(part.as_text().map_or(0, str::len));
        had_room
    };
    let shown: Vec<&Part> = parts.iter().take(MOST_PARTS).take_while(fits).collect();
    html! {
        @for part in &shown { (one(part)) }
        @if shown.len() < parts.len() { (cut(&format!("The end, {},", count((parts.len() - shown.len()) as u64, "part")))) }
    }
}

fn one(part: &Part) -> Markup {
    let name = words::visible(&part.file_name("file"));
    let guessed = || mime_guess::from_path(&name).first_raw();
    let given = part.media_type.as_deref().filter(|it| *it != parlor_net::media::UNKNOWN);
    let media_type = given.or_else(guessed).unwrap_or_default();
    let showable = files::showable(media_type);
    match &part.content {
        Content::Text(words) if matches!(media_type, "" | "text/plain" | "text/markdown") => {
            text(words)
        }
        Content::Text(words) => verbatim(words),
        Content::Data(data) => value(data),
        Content::Url(address) => match markdown::followable(address) {
            Some(url) => html! {
                a.file href=(url.as_str()) target="_blank" rel="noreferrer" {
                    (icons::REMOTE) span.clip { (clip(url.as_str(), 200)) }
                }
            },
            None => verbatim(address),
        },
        Content::Bytes(bytes) => {
            let kind = showable.unwrap_or(parlor_net::media::UNKNOWN);
            let source = format!("data:{kind};base64,{}", BASE64_STANDARD.encode(bytes));
            let prose = str::from_utf8(bytes).ok().filter(|_| media_type == "text/markdown");
            html! {
                @if let Some(prose) = prose { div.sheet { (text(prose)) } }
                (file(&source, showable, &name, bytes.len() as u64))
            }
        }
        Content::Blob(blob) => {
            let query = Fields::default().with("name", &name).with("type", showable.unwrap_or(""));
            file(&query.at(&format!("console/files/{}", blob.id)), showable, &name, blob.size)
        }
    }
}

fn file(source: &str, showable: Option<&str>, name: &str, size: u64) -> Markup {
    html! {
        div.attachment {
            @match showable.and_then(|kind| kind.split('/').next()) {
                Some("image") => { img src=(source) alt=(name); }
                Some("audio") => { audio src=(source) controls preload="metadata" aria-label=(name) {} }
                Some(_) => { video src=(source) controls preload="metadata" aria-label=(name) {} }
                None => {}
            }
            a.file href=(source) download=(name) {
                (icons::FILE) span.clip { (name) } span.muted { (words::size(size)) }
            }
        }
    }
}
