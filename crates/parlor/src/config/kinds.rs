//! The kinds of agent, and the keys that only they take.

use std::time::Duration;

use parlor_agents::Kind;

use super::keys::{Key, Spec, declare};
use super::reader::Table;
use super::{Error, a2a, acp, amtp, llm, nlip, tools, values};

/// Their readers are given the whole file.
pub(super) const KINDS: &[Spec<Kind>] = &[
    Spec { name: "demo", about: "The built-in summariser.", keys: demo_keys, read: demo },
    Spec {
        name: "command",
        about: "A program run for each turn.",
        keys: command_keys,
        read: command,
    },
    Spec {
        name: "worker",
        about: "A process that dials the hub.",
        keys: worker_keys,
        read: worker,
    },
    Spec {
        name: "llm",
        about: "A model with a prompt and tools.",
        keys: llm::keys,
        read: llm::read,
    },
    Spec {
        name: "acp",
        about: "A coding harness, run headless.",
        keys: acp::keys,
        read: acp::read,
    },
    Spec {
        name: "human",
        about: "A person. The task waits in `parlor inbox`, and the answer is its result.",
        keys: Vec::new,
        read: |_, _| Ok(Kind::Human),
    },
    Spec {
        name: "a2a",
        about: "Somebody else's A2A agent.",
        keys: a2a::caller_keys,
        read: a2a::caller,
    },
    Spec {
        name: "nlip",
        about: "Somebody else's NLIP agent.",
        keys: nlip::keys,
        read: nlip::agent,
    },
    Spec {
        name: "mcp",
        about: "One tool of an MCP server.",
        keys: tools::agent_keys,
        read: tools::agent,
    },
    Spec {
        name: "amtp",
        about: "An agent reached by mail.",
        keys: amtp::agent_keys,
        read: amtp::agent,
    },
];

fn demo_keys() -> Vec<Key> {
    declare! {
        /// A pause before each step, to watch it work or to kill it midway.
        pace: Span => "0s",
    }
}

fn demo(table: &Table<'_>, _: &Table<'_>) -> Result<Kind, Error> {
    Ok(Kind::Demo { pace: table.duration("pace", Duration::ZERO)?.unwrap_or_default() })
}

fn command_keys() -> Vec<Key> {
    declare! {
        /// The program and its arguments. No shell reads them.
        command: Texts => Required,
        ..values::env_key(),
    }
}

fn command(table: &Table<'_>, _: &Table<'_>) -> Result<Kind, Error> {
    let program = values::program(table)?;
    program.map(Kind::Command).ok_or_else(|| table.missing("command", "[\"./agent.sh\"]"))
}

fn worker_keys() -> Vec<Key> {
    declare! {
        /// The program and its arguments, if Parlor is to keep it running.
        command: Texts,
        ..values::env_key(),
    }
}

fn worker(table: &Table<'_>, _: &Table<'_>) -> Result<Kind, Error> {
    values::program(table).map(Kind::Worker)
}
