//! Between NLIP's subformats and media types.

use parlor_net::media::{UNKNOWN, essence};

/// The kinds that NLIP and media types share.
const SHARED: [&str; 3] = ["image", "audio", "video"];

/// Clients write `image/png`, `image/.png`, `png`, `audio/wav;base64` and `generic/.zip`.
/// Where that says nothing, as `image/base64` does, the file's name may.
pub fn of_binary(format: &str, subformat: &str, name: Option<&str>) -> String {
    let subformat = essence(subformat);
    let (kind, encoding) = subformat.split_once('/').unwrap_or((format, &subformat));
    let encoding = encoding.trim_start_matches('.');
    let is_media_kind = SHARED.contains(&kind) || ["application", "text"].contains(&kind);
    // `jpg` and `mp3` are file extensions, and not the media types that they look like.
    let by_extension = mime_guess::from_ext(encoding).first_raw().filter(|_| {
        !is_media_kind || subformat.contains("/.") || ["jpg", "mp3"].contains(&encoding)
    });
    match by_extension {
        Some(known) => known.to_owned(),
        None if is_media_kind && is_word(encoding) && encoding != "base64" => {
            format!("{kind}/{encoding}")
        }
        None => of_name(name).to_owned(),
    }
}

pub fn of_name(name: Option<&str>) -> &'static str {
    name.and_then(|name| mime_guess::from_path(name).first_raw()).unwrap_or(UNKNOWN)
}

/// For structured text: `xml`, `html` or a programming language.
pub fn of_language(subformat: &str) -> String {
    match subformat.split_once('/') {
        Some((kind, variety)) if is_word(kind) && is_word(variety) => subformat.to_owned(),
        None if ["html", "xml"].contains(&subformat) => format!("text/{subformat}"),
        None if is_word(subformat) => format!("text/x-{subformat}"),
        _ => "text/plain".to_owned(),
    }
}

/// The way back from [`of_language`]. None for plain words.
pub fn language(media_type: &str) -> Option<String> {
    // Under these subformats, text would be read as something else.
    let is_language = |name: &&str| is_word(name) && *name != "uri" && !name.ends_with("json");
    match essence(media_type).as_str() {
        "text/html" => Some("html"),
        "text/xml" | "application/xml" => Some("xml"),
        other => other.strip_prefix("text/x-").filter(is_language),
    }
    .map(str::to_owned)
}

pub fn binary_subformat(media_type: Option<&str>, name: Option<&str>) -> String {
    let media_type = essence(media_type.unwrap_or(UNKNOWN));
    let (kind, encoding) = media_type.split_once('/').unwrap_or(("", "octet-stream"));
    let extension = name.and_then(|name| name.rsplit_once('.')).map(|(_, extension)| extension);
    match extension.filter(|extension| is_word(extension)) {
        _ if SHARED.contains(&kind) => media_type.to_owned(),
        Some(extension) => format!("generic/.{extension}"),
        None => format!("generic/{encoding}"),
    }
}

fn is_word(text: &str) -> bool {
    let fits = |letter: char| letter.is_ascii_alphanumeric() || "+-._#".contains(letter);
    (1..=100).contains(&text.len()) && text.chars().all(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_binary_subformat_gives_a_media_type() {
        for (format, subformat, media_type) in [
            ("binary", "image/png", "image/png"),
            ("binary", "png", "image/png"),
            ("image", "png", "image/png"),
            ("binary", "image/.jpg", "image/jpeg"),
            ("binary", "image/jpg", "image/jpeg"),
            ("binary", "audio/wav;base64", "audio/wav"),
            ("binary", "audio/webm", "audio/webm"),
            ("binary", "generic/.zip", "application/zip"),
            ("binary", "application/pdf", "application/pdf"),
            ("document", "pdf", "application/pdf"),
            ("binary", "image/base64", UNKNOWN),
            ("binary", "sensor/unheard-of", UNKNOWN),
            ("binary", "image/a\r\nb", UNKNOWN),
        ] {
            assert_eq!(of_binary(format, subformat, None), media_type, "{subformat}");
        }
    }

    #[test]
    fn files_go_out_under_a_kind_that_nlip_has() {
        assert_eq!(binary_subformat(Some("image/png"), Some("a.png")), "image/png");
        assert_eq!(binary_subformat(Some("text/csv; charset=utf-8"), None), "generic/csv");
        assert_eq!(binary_subformat(Some("application/zip"), Some("a.zip")), "generic/.zip");
        assert_eq!(binary_subformat(None, None), "generic/octet-stream");
    }
}
