//! This crate's decoders, for the fuzzer.

use std::sync::LazyLock;

use axum::http::{HeaderMap, HeaderValue};
use bytes::BytesMut;
use parlor_net::fuzz::{Target, assert_storable, piece_size, texts};
use parlor_net::json;
use serde_json::{Value, json};
use url::Url;

use crate::caller::difference;
use crate::client::card::Card;
use crate::wire::error::invalid;
use crate::wire::method::Method;
use crate::wire::model::{self, Event, Message};
use crate::wire::schema::{self, Shape};
use crate::wire::{Version, grpc, legacy, protobuf, protojson};
use crate::{client, signing};

pub const TARGETS: &[Target] = &[
    Target { name: "a2a-json", check: call, seeds: || texts(CALLS) },
    Target { name: "a2a-card", check: card, seeds: || texts(CARDS) },
    Target { name: "a2a-protobuf", check: protobuf, seeds: protobuf_seeds },
    Target { name: "a2a-grpc", check: frames, seeds: frame_seeds },
];

const CALLS: &[&str] = &[
    r#"{"method": "SendMessage", "params": {"tenant": "t", "message": {"messageId": "m", "role": 1,
        "parts": [{"text": "a"}, {"raw": "AP8=", "filename": "f"}, {"data": {"a": [1.5, null, true]}}]},
        "configuration": {"history_length": "2", "taskPushNotificationConfig": {"url": "u"}}}}"#,
    r#"{"method": "SendStreamingMessage", "result": {"task": {"id": "t", "status": {"state": 6,
        "timestamp": "2026-01-02T03:04:05.678Z", "message": {"parts": [{"data": {"choices": ["a"]}}]}},
        "artifacts": [{"artifactId": "a", "parts": [{"url": "u", "metadata": {"a": 1}}]}]}}}"#,
    r#"{"method": "message/send", "params": {"message": {"messageId": "m", "role": "user", "parts": [
        {"kind": "file", "file": {"bytes": "AP8=", "name": "f"}},
        {"kind": "data", "data": {"value": 1}, "metadata": {"data_part_compat": true}}]},
        "configuration": {"blocking": true,
            "pushNotificationConfig": {"url": "u", "authentication": {"schemes": ["Bearer"]}}}}}"#,
    r#"{"method": "message/stream", "result": {"kind": "status-update", "taskId": "t", "status": {
        "state": "input-required", "message": {"role": "agent", "parts": [{"text": "a"}]}}}}"#,
    r#"{"method": "tasks/pushNotificationConfig/set",
        "params": {"taskId": "t", "pushNotificationConfig": {"url": "u"}}}"#,
];

const CARDS: &[&str] = &[
    r#"{"name": "a", "supportedInterfaces": [
        {"url": "a.example:443", "protocolBinding": "GRPC", "protocolVersion": "1.0", "tenant": "t"}],
        "capabilities": {"streaming": true, "extensions": [{"uri": "u", "params": {"a": 1.5}}]},
        "skills": [{"id": "s", "tags": ["t"]}], "signatures": [{"protected": "e30", "signature": ""}]}"#,
    r#"{"name": "a", "url": "https://a.example", "protocolVersion": "0.3.0", "capabilities": {},
        "additionalInterfaces": [{"url": "u", "transport": "HTTP+JSON"}], "security": [{"k": ["s"]}],
        "supportsAuthenticatedExtendedCard": true, "securitySchemes": {
            "k": {"type": "apiKey", "in": "header", "name": "n"},
            "o": {"type": "oauth2", "flows": {"password": {"scopes": {"s": "a"}}}}}}"#,
];

/// JSON-RPC's `method` with its `params`, as the door reads them, or its `result`, as the client does.
fn call(input: &[u8]) -> bool {
    let Ok(call) = json::parse::<Value>(input) else { return false };
    let named = |version| Some((Method::named(call["method"].as_str()?, version)?, version));
    let Some((method, version)) = Version::ALL.into_iter().find_map(named) else { return false };
    let is_legacy = version == Version::Legacy;
    if let Some(result) = call.get("result").cloned() {
        let result = if is_legacy { legacy::result_up(method, result) } else { result };
        let event = client::read::<Event>(method, result);
        return event.inspect(assert_storable).is_ok();
    }
    let params = call["params"].clone();
    let params = if is_legacy { legacy::params_up(method, params) } else { params };
    even_out(method.request(), params).is_some()
}

/// Reading again what has been read changes nothing.
fn even_out(shape: Shape, value: Value) -> Option<Value> {
    let read = protojson::read(shape, value).ok()?;
    assert_eq!(protojson::read(shape, read.clone()).ok().as_ref(), Some(&read));
    assert_storable(&read);
    protojson::missing(shape, &read);
    if let Ok(message) = model::typed::<Message>(read["message"].clone()) {
        assert_storable(&model::board_parts(message.parts));
    }
    Some(read)
}

fn card(input: &[u8]) -> bool {
    static URL: LazyLock<Option<Url>> = LazyLock::new(|| "https://a.example".parse().ok());
    let (Ok(as_served), Some(url)) = (json::parse::<Value>(input), URL.clone()) else {
        return false;
    };
    let Some(fields) = even_out(schema::CARD, legacy::card_up(as_served.clone())) else {
        return false;
    };
    assert_eq!(signing::signer(&as_served, &[]), None);
    // A person approves these lines, so a card must not be able to add one.
    let lines = difference::lines(&fields);
    assert_eq!(difference::between(&Default::default(), &lines).lines().count(), lines.len());
    let card = Card { url, headers: HeaderMap::new(), as_served, fields };
    let mut routes = card.interfaces().filter_map(|interface| card.route_by(interface).ok());
    assert!(routes.all(|route| route.url.starts_with("https://")));
    true
}

const SHAPES: [Shape; 5] =
    [schema::SEND, schema::EVENT, schema::CARD, schema::LIST, schema::RPC_STATUS];

fn protobuf_seeds() -> Vec<Vec<u8>> {
    let parsed = |text: &str| json::parse::<Value>(text.as_bytes()).unwrap_or_default();
    let values = [
        parsed(CALLS[0])["params"].take(),
        parsed(CALLS[1])["result"].take(),
        legacy::card_up(parsed(CARDS[1])),
        json!({"pageSize": -1, "statusTimestampAfter": "1969-12-31T23:59:59.5Z"}),
        json!({"code": 3, "details": [{"value": invalid("No.").info()}]}),
    ];
    let seed = |(number, (shape, value)): (u8, (Shape, Value))| {
        let value = protojson::read(shape, value).unwrap_or_default();
        [vec![number], protobuf::encode(shape, &value)].concat()
    };
    (0..).zip(SHAPES.into_iter().zip(values)).map(seed).collect()
}

/// The first byte picks the kind of message.
fn protobuf(input: &[u8]) -> bool {
    let Some((number, bytes)) = input.split_first() else { return false };
    let shape = SHAPES[usize::from(*number) % SHAPES.len()];
    let read = |bytes: &[u8]| even_out(shape, protobuf::decode(shape, bytes).ok()?);
    protobuf::leading_text(bytes);
    let Some(value) = read(bytes) else { return false };
    assert_eq!(read(&protobuf::encode(shape, &value)), Some(value));
    !bytes.is_empty()
}

fn frame_seeds() -> Vec<Vec<u8>> {
    let frames = grpc::frame(schema::ONE_TASK, &json!({"id": "t"})).repeat(2);
    let trailers = grpc::trailers(Some(&invalid("Né 100%.")));
    let lines: Vec<&[u8]> = trailers.values().map(HeaderValue::as_bytes).collect();
    vec![frames, lines.join(&b'\n')]
}

/// The input as a body, and its lines as the trailers.
fn frames(input: &[u8]) -> bool {
    let read = |size: usize| {
        let (mut received, mut messages) = (BytesMut::new(), Vec::new());
        for piece in input.chunks(size) {
            received.extend_from_slice(piece);
            while let Some(message) = grpc::unframe(&mut received, 200).transpose() {
                let Ok(message) = message else { return (messages, false) };
                messages.push(message);
            }
        }
        (messages, true)
    };
    let (messages, is_sound) = read(usize::MAX);
    assert_eq!((messages, is_sound), read(piece_size(input)));
    let mut trailers = grpc::trailers(Some(&invalid("")));
    for (value, line) in trailers.values_mut().zip(input.split(|byte| *byte == b'\n')) {
        *value = HeaderValue::from_bytes(line).unwrap_or(HeaderValue::from_static(""));
    }
    grpc::read_trailers(&trailers).is_some() || is_sound
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_decoders_bear_damage() {
        parlor_net::fuzz::rehearse(super::TARGETS);
    }
}
