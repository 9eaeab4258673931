//! `[notify.NAME]`.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use parlor_agents::Program;
use parlor_board::{NoticeKind, NoticePolicy};
use url::Url;

use super::reader::Table;
use super::{Error, values};

const KINDS: [(&str, NoticeKind); 3] = [
    ("question", NoticeKind::Question),
    ("failure", NoticeKind::Failure),
    ("stall", NoticeKind::Stall),
];
const FORMATS: [(&str, Format); 3] =
    [("json", Format::Json), ("text", Format::Text), ("slack", Format::Slack)];

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Webhook { url: Url, headers: HeaderMap, format: Format },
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

pub(super) fn read(table: &Table<'_>) -> Result<(NoticePolicy, Target), Error> {
    let own: &[&str] = match (table.has("url"), table.has("command")) {
        (true, true) => {
            return Err(table.error("command", "A notifier has a `url` or a `command`, not both"));
        }
        (true, false) => &["url", "headers", "format"],
        (false, true) => &["command", "env"],
        (false, false) => &["url", "headers", "format", "command", "env"],
    };
    table.only(&[own, &["on", "group"]].concat())?;
    let policy = NoticePolicy {
        on: table
            .list("on", |kind| named("kind of notice", kind, KINDS))?
            .unwrap_or(KINDS.map(|(_, kind)| kind).into()),
        group: table.duration("group", Duration::ZERO)?.unwrap_or(Duration::from_secs(5)),
    };
    if let Some(program) = values::program(table)? {
        return Ok((policy, Target::Command(program)));
    }
    let url = table
        .parsed("url", values::web_url)?
        .ok_or_else(|| table.missing("url", "\"https://example.com/hook\""))?;
    let format =
        table.parsed("format", |format| named("format", format, FORMATS))?.unwrap_or(Format::Json);
    let header = |(name, value): (String, String)| {
        let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
        header.ok_or_else(|| {
            table.error(
                "headers",
                &format!("The header {name:?} has a character that HTTP does not allow"),
            )
        })
    };
    let headers = table.map("headers")?.into_iter().map(header).collect::<Result<_, _>>()?;
    Ok((policy, Target::Webhook { url, headers, format }))
}
