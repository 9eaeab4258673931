//! The kinds of agent, and the keys that only they take.

use std::time::Duration;

use parlor_agents::Kind;

use super::reader::Table;
use super::{Error, values};

pub(super) struct Spec {
    pub name: &'static str,
    /// In groups, since kinds share some.
    pub keys: &'static [&'static [&'static str]],
    /// Takes the agent's table, and the whole file.
    pub read: fn(&Table<'_>, &Table<'_>) -> Result<Kind, Error>,
}

pub(super) const PROGRAM: &[&str] = &["command", "env"];

pub(super) const KINDS: &[Spec] = &[
    Spec { name: "demo", keys: &[&["pace"]], read: demo },
    Spec { name: "command", keys: &[PROGRAM], read: command },
    Spec {
        name: "worker",
        keys: &[PROGRAM],
        read: |table, _| values::program(table).map(Kind::Worker),
    },
    Spec { name: "acp", keys: &[PROGRAM, super::acp::KEYS], read: super::acp::read },
    Spec { name: "llm", keys: &[super::llm::KEYS], read: super::llm::read },
    Spec { name: "amtp", keys: &[super::amtp::KEYS], read: super::amtp::agent },
    Spec { name: "nlip", keys: &[super::remote::KEYS], read: super::nlip::agent },
    Spec { name: "human", keys: &[], read: |_, _| Ok(Kind::Human) },
    Spec { name: "a2a", keys: &[super::remote::KEYS, super::a2a::KEYS], read: super::a2a::caller },
    Spec {
        name: "mcp",
        keys: &[PROGRAM, super::remote::KEYS, super::tools::AGENT_KEYS],
        read: super::tools::agent,
    },
];

fn demo(table: &Table<'_>, _: &Table<'_>) -> Result<Kind, Error> {
    Ok(Kind::Demo { pace: table.duration("pace", Duration::ZERO)?.unwrap_or_default() })
}

fn command(table: &Table<'_>, _: &Table<'_>) -> Result<Kind, Error> {
    let program = values::program(table)?;
    program.map(Kind::Command).ok_or_else(|| table.missing("command", "[\"./agent.sh\"]"))
}
