//! This crate's own decoders.

use std::convert::Infallible;
use std::time::{Duration, UNIX_EPOCH};

use ::base64::prelude::{BASE64_STANDARD, Engine};
use axum::body::Body;
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use serde_json::Value;

use super::{Target, assert_storable, piece_size, texts};
use crate::{base64, json, outbound, sse_reader, text};

pub const TARGETS: &[Target] = &[
    Target { name: "net-json", check: json, seeds: json_seeds },
    Target {
        name: "net-sse",
        check: events,
        seeds: || {
            texts(&["\u{feff}event: a\r\nid: 4\rretry: 9\ndata: é\ndata:  b\r\n\r\n:\n\ndata\n\n"])
        },
    },
    Target {
        name: "net-text",
        check: text,
        seeds: || {
            vec![b"caf\xe9\r\n".into(), b"\xff\xfea\0\r\0".into(), b"\0a\0b".into(), "é\r".into()]
        },
    },
    Target {
        name: "net-field",
        check: field,
        seeds: || texts(&["+/8=", "-_\r\n8", "1.5", "Sun, 06 Nov 1994 08:49:37 GMT"]),
    },
];

fn json_seeds() -> Vec<Vec<u8>> {
    let deepest = "[".repeat(json::MAX_DEPTH) + &"]".repeat(json::MAX_DEPTH);
    let near_miss = format!(r#"{{"{}s": "[]", "a\"[": [1.5, null]}}"#, json::RESERVED_KEY);
    texts(&[&deepest, &near_miss, "\u{feff}\"\\u0024\""])
}

fn json(input: &[u8]) -> bool {
    let Ok(value) = json::parse::<Value>(input) else { return false };
    assert!(depth(&value) <= json::MAX_DEPTH);
    assert_storable(&value);
    true
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn events(input: &[u8]) -> bool {
    const LIMIT: usize = 200;
    let read = |size: usize| {
        let pieces = input.chunks(size).map(|it| Ok::<_, Infallible>(Bytes::copy_from_slice(it)));
        let events = sse_reader::read(stream::iter(pieces), LIMIT).map(Result::ok);
        events.collect::<Vec<_>>().now_or_never().unwrap_or_default()
    };
    let events = read(usize::MAX);
    assert_eq!(events, read(piece_size(input)));
    !events.is_empty()
}

fn text(input: &[u8]) -> bool {
    let Ok(decoded) = text::decode(input) else { return false };
    assert!(!decoded.contains(['\r', '\0']));
    assert_eq!(text::decode(format!("\u{feff}{decoded}").as_bytes()), Ok(decoded));
    true
}

/// One short string: a file's name, base64 or `Retry-After`.
fn field(input: &[u8]) -> bool {
    let given = String::from_utf8_lossy(input);
    assert!(crate::download(0, Body::empty(), Some(&given)).status().is_success());
    assert_eq!(base64::decode(&BASE64_STANDARD.encode(input)).as_deref(), Some(input));
    let wait = outbound::retry_after(&given, UNIX_EPOCH);
    assert!(wait <= Some(Duration::from_secs(86_400)));
    base64::decode(&given).is_some() || wait.is_some()
}
