//! This crate's decoders, for the fuzzer.

use parlor_net::fuzz::{Target, assert_storable, texts};

use crate::input::{self, Input};

pub const TARGETS: &[Target] = &[Target { name: "agui-run", check: run, seeds: || texts(&[RUN]) }];

const RUN: &str = r#"{"threadId": "t", "runId": "r", "protocolVersion": "1.0", "state": {"a": [1]},
    "resume": [{"interruptId": "i", "status": "resolved", "payload": "ink"}],
    "messages": [{"id": "s", "role": "system"}, {"id": "u", "role": "user", "content": [
        {"type": "text", "text": "a"}, {"type": "document", "source": {"type": "url", "value": "u"}},
        {"type": "image", "source": {"type": "data", "value": "AP8="}, "metadata": {"name": "n"}}]}]}"#;

fn run(input: &[u8]) -> bool {
    let read = parlor_net::json::parse::<Input>(input).ok();
    let Some(run) = read.filter(|run| run.check().is_ok()) else { return false };
    let parts: Result<Vec<_>, _> = run.trailing().map(input::parts).collect();
    assert_storable(&(&parts, run.metadata()));
    parts.is_ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_decoders_bear_damage() {
        parlor_net::fuzz::rehearse(super::TARGETS);
    }
}
