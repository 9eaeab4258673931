//! This crate's decoders, for the fuzzer.

use parlor_net::fuzz::{Target, assert_storable, texts};
use serde_json::json;

use crate::kind::awaited;
use crate::kind::word::Word;
use crate::mail::Mail;
use crate::{Address, record};

pub const TARGETS: &[Target] = &[
    Target { name: "amtp-mail", check: mail, seeds: || texts(MAILS) },
    Target {
        name: "amtp-address",
        check: address,
        seeds: || texts(&[" Ed+1@A.example.", "v=amtp1; gateway=https://a.example/x;max-size=5"]),
    },
];

const MAILS: &[&str] = &[
    r#"{"version": "1.0", "message_id": "m", "sender": "a@a.example", "recipients": ["b@b.example"],
        "headers": {"Task-State": "input_required", "hops": "1"}, "in_reply_to": "",
        "payload": {"text": "Which?", "choices": ["ink", "oil"], "schema": {}}}"#,
    r#"{"version": 1, "sender": "a@a.example", "recipients": "b@b.example", "subject": "Hello",
        "headers": {"task-state": "failed"}, "coordination": {"requires_response": false},
        "payload": {"message": "No.", "status": "failed", "data": [1.5]},
        "attachments": [{"filename": "f", "size": 1, "url": "https://a.example/f"}]}"#,
];

/// A mail that is written out again is read as the same mail.
fn mail(input: &[u8]) -> bool {
    let Ok(fields) = parlor_net::json::parse(input) else { return false };
    awaited::failure_report(&fields);
    let Ok(mail) = Mail::read(fields) else { return false };
    let written = json!(mail);
    let again = written.as_object().cloned().and_then(|fields| Mail::read(fields).ok());
    assert_eq!(json!(again), written);
    assert_storable(&(Word::of(&mail, &[]), written));
    true
}

/// An address, or the TXT record of its domain.
fn address(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let address = text.parse::<Address>().ok();
    assert_eq!(address.as_ref().and_then(|it| it.to_string().parse().ok()), address);
    let gateway = record::read(&text);
    assert!(gateway.as_ref().is_none_or(|(url, _)| url.has_host()));
    address.is_some() || gateway.is_some()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_decoders_bear_damage() {
        parlor_net::fuzz::rehearse(super::TARGETS);
    }
}
