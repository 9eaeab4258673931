//! `[notify.NAME]`.

use std::time::Duration;

use parlor_agents::Program;
use parlor_board::{NoticeKind, NoticePolicy};
use parlor_net::outbound::Remote;

use super::keys::{Key, declare};
use super::reader::Table;
use super::{Error, remote, values};

const KINDS: [(&str, NoticeKind); 3] = [
    ("question", NoticeKind::Question),
    ("failure", NoticeKind::Failure),
    ("stall", NoticeKind::Stall),
];
const FORMATS: [(&str, Format); 3] =
    [("json", Format::Json), ("text", Format::Text), ("slack", Format::Slack)];

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Webhook { remote: Remote, format: Format },
    Command(Program),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    Text,
    Slack,
}

pub(super) fn keys() -> Vec<Key> {
    declare! {
        /// What to tell of. By default, all three.
        on: Choices("kind of notice", KINDS.map(|(name, _)| name).into()),
        /// Notices that come within this time of each other go out as one message.
        group: Span => "5s",
        /// A webhook. Give this or `command`.
        url: Text,
        /// The webhook's body.
        format: Choice("format", FORMATS.map(|(name, _)| name).into()) => "json",
        /// A program, which gets the JSON on stdin and the text in `PARLOR_TEXT`.
        command: Texts,
        ..values::env_key(),
        ..remote::credential_keys(),
    }
}

fn named<T: Copy>(given: &str, known: [(&str, T); 3]) -> Option<T> {
    known.iter().find(|(name, _)| *name == given).map(|(_, value)| *value)
}

pub(super) fn read(table: &Table<'_>, top: &Table<'_>) -> Result<(NoticePolicy, Target), Error> {
    if table.has("url") && table.has("command") {
        return Err(table.error("command", "A notifier has a `url` or a `command`, not both"));
    }
    let policy = NoticePolicy {
        on: match table.texts("on")? {
            Some(given) => given.iter().filter_map(|kind| named(kind, KINDS)).collect(),
            None => KINDS.map(|(_, kind)| kind).into(),
        },
        group: table.duration("group", Duration::ZERO)?.unwrap_or(Duration::from_secs(5)),
    };
    if let Some(program) = values::program(table)? {
        remote::expect_none(table)?;
        if table.has("format") {
            return Err(table.error("format", "`format` is for a `url`; a `command` gets JSON"));
        }
        return Ok((policy, Target::Command(program)));
    }
    let remote = remote::read(table, top, remote::WEB)?;
    let format =
        table.text("format")?.and_then(|format| named(&format, FORMATS)).unwrap_or(Format::Json);
    Ok((policy, Target::Webhook { remote, format }))
}
