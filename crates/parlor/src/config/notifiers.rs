//! `[notify.NAME]`.

use std::time::Duration;

use parlor_agents::Program;
use parlor_board::{NoticeKind, NoticePolicy};
use parlor_net::outbound::Remote;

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

fn named<T: Copy>(what: &str, given: &str, known: [(&str, T); 3]) -> Result<T, String> {
    let found = known.iter().find(|(name, _)| *name == given).map(|(_, value)| *value);
    found.ok_or_else(|| {
        values::one_of(what, given, &known.map(|(name, _)| name)).err().unwrap_or_default()
    })
}

pub(super) fn read(table: &Table<'_>, top: &Table<'_>) -> Result<(NoticePolicy, Target), Error> {
    let own = match (table.has("url"), table.has("command")) {
        (true, true) => {
            return Err(table.error("command", "A notifier has a `url` or a `command`, not both"));
        }
        (true, false) => [remote::KEYS, &["format"]].concat(),
        (false, true) => vec!["command", "env"],
        (false, false) => [remote::KEYS, &["format", "command", "env"]].concat(),
    };
    table.only(&[&own[..], &["on", "group"]].concat())?;
    let policy = NoticePolicy {
        on: table
            .list("on", |kind| named("kind of notice", kind, KINDS))?
            .unwrap_or(KINDS.map(|(_, kind)| kind).into()),
        group: table.duration("group", Duration::ZERO)?.unwrap_or(Duration::from_secs(5)),
    };
    if let Some(program) = values::program(table)? {
        return Ok((policy, Target::Command(program)));
    }
    let remote = remote::read(table, top, remote::WEB)?;
    let format =
        table.parsed("format", |format| named("format", format, FORMATS))?.unwrap_or(Format::Json);
    Ok((policy, Target::Webhook { remote, format }))
}
