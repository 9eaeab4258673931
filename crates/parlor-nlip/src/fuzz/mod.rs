//! This crate's decoders, for the fuzzer.

pub(crate) mod connection;

use std::sync::LazyLock;

use fe2o3_amqp_types::messaging::{MessageId, Properties};
use parlor_hub::board::limits;
use parlor_net::fuzz::{Target, assert_storable, piece_size, texts};
use parlor_net::outbound::{Credentials, Guard, Remote};
use serde_json::Value;

use crate::amqp::Letter;
use crate::cbor;
use crate::client::{Heard, Memory, Response};
use crate::contents::Contents;
use crate::door::tokens::Tokens;
use crate::encoding::Encoding;
use crate::wire::{Message, Received};

pub const TARGETS: &[Target] = &[
    Target {
        name: "nlip-json",
        check: |it| message(Encoding::Json.read(it)),
        seeds: || texts(MESSAGES),
    },
    Target { name: "nlip-cbor", check: |it| message(Encoding::Cbor.read(it)), seeds: cbor_seeds },
    Target { name: "nlip-amqp-message", check: letter, seeds: letter_seeds },
    Target { name: "nlip-amqp-connection", check: deliveries, seeds: connection_seeds },
];

const MESSAGES: &[&str] = &[
    r#"{"Format": "text", "content": "Hello", "submessages": [
        {"format": "token", "subformat": "conversation", "content": "mine"},
        {"format": "binary", "subformat": "image/.png", "content": "AP8=", "label": "a.png"},
        {"format": "structured", "subformat": "python", "content": "pass"},
        {"format": "location", "subformat": "gps", "content": [1.5, -2, null]}]}"#,
    r#"{"messagetype": "control", "format": "structured", "subformat": "json", "label": "parlor",
        "content": {"state": "asking", "text": "Which?", "open": 2, "choices": ["ink", "oil"]}}"#,
];

fn cbor_seeds() -> Vec<Vec<u8>> {
    let written = MESSAGES.iter().flat_map(|it| serde_json::from_str::<Value>(it).ok());
    // What JSON cannot say: tags, bytes, a number for a key, and no stated length.
    let exotic = b"\xd9\xd9\xf7\xbf\x66format\x64text\x67content\xc1\xa1\x01\x5f\x41a\xff\xff";
    written.map(|value| cbor::write(&value)).chain([exotic.into()]).collect()
}

/// As the door understands it, and then as the client does.
fn message(received: Result<Received, String>) -> bool {
    static REMOTE: LazyLock<Option<Remote>> = LazyLock::new(|| {
        Some(Remote::new(
            "https://a.example".parse().ok()?,
            Credentials::default(),
            Guard::default(),
        ))
    });
    let (Ok(contents), Some(remote)) = (received.map(Contents::from), &*REMOTE) else {
        return false;
    };
    let is_taken = contents.parts.as_ref().inspect(assert_storable).is_ok();
    if let Some(place) = Tokens::new(contents.tokens.clone()).place() {
        assert!(limits::check_name("thread", &place.thread).is_ok());
    }
    let response = Response { status: None, retry_after: None, contents: Ok(contents) };
    let mut memory = Memory::default();
    if let Ok(heard) = Heard::of(response, &mut memory, remote) {
        assert_storable(&(heard.standing, heard.parts, memory));
    }
    is_taken
}

fn letter_seeds() -> Vec<Vec<u8>> {
    let properties = Properties {
        reply_to: Some("back".to_owned()),
        correlation_id: Some(MessageId::Ulong(7)),
        ..Properties::default()
    };
    let message = Message::control("Hello");
    let data = Letter::write(properties, Some(("prefer", "wait=2")), Encoding::Cbor, &message);
    // An `amqp-value` whose content is an array of two small numbers.
    let typed =
        b"\0\x53\x77\xc1\x1e\x04\xa1\x06format\xa3\x04text\xa1\x07content\xe0\x04\x02\x50\x01\x02";
    vec![data.unwrap_or_default(), typed.into()]
}

fn letter(input: &[u8]) -> bool {
    let Letter { properties, body, .. } = Letter::read(input);
    // A reply gives the sender's own id back.
    let id = properties.correlation_id.clone().or(properties.message_id.clone());
    let back = Properties { correlation_id: id.clone(), ..Properties::default() };
    let reply = Letter::write(back, None, Encoding::Json, &Message::control("Hello"));
    assert_eq!(reply.ok().map(|reply| Letter::read(&reply).properties.correlation_id), Some(id));
    message(body.and_then(|body| body.read(&properties)))
}

fn connection_seeds() -> Vec<Vec<u8>> {
    [true, false].map(|logs_in| connection::client_bytes(logs_in, b"a message")).into()
}

fn deliveries(input: &[u8]) -> bool {
    let delivered = connection::serve(input, usize::MAX, 100);
    assert_eq!(delivered, connection::serve(input, piece_size(input), 100));
    !delivered.is_empty()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_decoders_bear_damage() {
        parlor_net::fuzz::rehearse(super::TARGETS);
    }
}
