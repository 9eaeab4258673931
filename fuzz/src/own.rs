//! Parlor's own formats, whose crates know nothing of the network.

use parlor_board::Trace;
use parlor_net::fuzz::{Target, assert_storable, texts};
use parlor_net::json;
use parlor_wire::frames::WorkerFrame;
use parlor_wire::{Part, Submit, SubmitAnswer};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const TARGETS: &[Target] = &[
    Target { name: "wire-frame", check: stable::<WorkerFrame>, seeds: || texts(FRAMES) },
    Target { name: "wire-request", check: request, seeds: || texts(REQUESTS) },
    Target { name: "board-traceparent", check: traceparent, seeds: || texts(&[TRACEPARENT]) },
];

const FRAMES: &[&str] = &[
    r#"{"type": "hello", "protocol": 1, "agent": "a", "slots": 1, "name": "n",
        "reclaim": [{"task": "t", "turn": 1}]}"#,
    r#"{"type": "report", "task": "t", "turn": 1, "seq": 1, "report": {"op": "complete",
        "result": [{"data": [1.5, null]}, {"bytes": "AP8="}, {"blob": {"id": "b", "size": 1}}]}}"#,
    r#"{"type": "report", "task": "t", "turn": 1, "seq": 1,
        "report": {"op": "ask", "key": "k", "text": "Which?", "choices": ["ink"]}}"#,
];
const REQUESTS: &[&str] = &[
    r#"{"agent": "a", "parts": [{"text": "a"}], "metadata": {"a": 1}}"#,
    r#"{"bytes": "AP8=", "name": "../a b.png"}"#,
];
const TRACEPARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

/// What is read, written and read again is the same.
fn stable<T: Serialize + DeserializeOwned>(input: &[u8]) -> bool {
    let Ok(read) = json::parse::<T>(input) else { return false };
    assert_storable(&read);
    let written = serde_json::to_value(read).unwrap();
    let again: T = serde_json::from_value(written.clone()).unwrap();
    assert_eq!(serde_json::to_value(again).unwrap(), written);
    true
}

fn request(input: &[u8]) -> bool {
    if let Ok(part) = json::parse::<Part>(input) {
        let name = part.file_name("file");
        assert!(!name.starts_with(['.', '-']) && !name.contains(['/', '\\', '\0']));
    }
    stable::<Part>(input) | stable::<Submit>(input) | stable::<SubmitAnswer>(input)
}

fn traceparent(input: &[u8]) -> bool {
    let Some(trace) = Trace::parse(&String::from_utf8_lossy(input)) else { return false };
    assert_eq!(Trace::parse(&trace.to_string()), Some(trace));
    true
}
