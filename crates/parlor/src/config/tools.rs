//! `[tools.NAME]`, and the `mcp` kind.

use std::time::Duration;

use parlor_agents::{Kind, McpAgent, Patterns, ToolServer, Transport};

use super::keys::{Key, declare};
use super::reader::Table;
use super::{Error, remote, values};

const TIMEOUT: Duration = Duration::from_secs(300);
/// About 12,000 tokens.
const OUTPUT_FOR_MODELS: usize = 48 << 10;
const LARGEST_OUTPUT: usize = 16 << 20;

pub(super) fn keys() -> Vec<Key> {
    declare! {
        /// The tools that agents get. In these lists, `*` stands for any text. By default, all.
        allow: Texts,
        /// The prompts that agents get. By default all, or none if `allow` is set.
        prompts: Texts,
        /// The resources that agents get, by URI. By default all, or none if `allow` is set.
        resources: Texts,
        /// The tools that are safe to call twice. By default, as the server hints.
        idempotent: Texts,
        /// How long a call may go with no result and no progress.
        timeout: Span => "5m",
        /// Text past this is cut, and the model is told. At most 16 MiB.
        max_output: Size => "48KiB",
        ..transport_keys(),
    }
}

pub(super) fn agent_keys() -> Vec<Key> {
    declare! {
        /// The tool to call. By default, the server's only one.
        tool: Text,
        /// The argument that takes the task's text. By default, the only or only required one.
        argument: Text,
        /// It is safe to call twice. By default, as the server hints.
        idempotent: Flag,
        ..transport_keys(),
    }
}

fn transport_keys() -> Vec<Key> {
    declare! {
        /// A program that speaks MCP over stdio, and its arguments. Give this or `url`.
        command: Texts,
        /// An endpoint that speaks MCP over HTTP.
        url: Text,
        ..values::env_key(),
        ..remote::credential_keys(),
    }
}

pub(super) fn all(top: &Table<'_>) -> Result<Vec<ToolServer>, Error> {
    top.named_tables("tools")?.iter().map(|(name, table)| server(name, table, top)).collect()
}

/// The servers that an agent's `tools` key names.
pub(super) fn named(agent: &Table<'_>, top: &Table<'_>) -> Result<Vec<ToolServer>, Error> {
    let mut servers = all(top)?;
    let known: Vec<&str> = servers.iter().map(|server| server.name.as_str()).collect();
    let wanted = agent.list("tools", |name| match known.is_empty() {
        true => Err(format!("There is no table [tools.{name}]; add one, with `command` or `url`")),
        false => values::one_of("tool server", name, &known),
    })?;
    servers.retain(|server| wanted.iter().flatten().any(|name| *name == server.name));
    Ok(servers)
}

fn server(name: &str, table: &Table<'_>, top: &Table<'_>) -> Result<ToolServer, Error> {
    let patterns = |key| Ok::<_, Error>(table.texts(key)?.map(Patterns));
    // Whoever lists the tools does not expect the rest to stay open.
    let unlisted = || if table.has("allow") { Patterns::default() } else { Patterns::everything() };
    let max_output = table.parsed("max_output", |text| match values::size(text)? {
        size @ 1..=LARGEST_OUTPUT => Ok(size),
        _ => Err("`max_output` must be from 1 byte to 16 MiB".to_owned()),
    })?;
    Ok(ToolServer {
        name: name.to_owned(),
        table: format!("tools.{name}"),
        transport: transport(table, top)?,
        tools: patterns("allow")?.unwrap_or_else(Patterns::everything),
        prompts: patterns("prompts")?.unwrap_or_else(unlisted),
        resources: patterns("resources")?.unwrap_or_else(unlisted),
        idempotent: patterns("idempotent")?,
        timeout: table.duration("timeout", Duration::from_millis(1))?.unwrap_or(TIMEOUT),
        max_output: max_output.unwrap_or(OUTPUT_FOR_MODELS),
    })
}

fn transport(table: &Table<'_>, top: &Table<'_>) -> Result<Transport, Error> {
    let Some(program) = values::program(table)? else {
        let words = "An MCP server needs `command`, such as [\"mcp-server-git\"], or else `url`";
        return match table.has("url") {
            true => remote::read(table, top, remote::WEB).map(Transport::Http),
            false => Err(table.error("url", words)),
        };
    };
    remote::expect_none(table)?;
    Ok(Transport::Stdio(program))
}

pub(super) fn agent(table: &Table<'_>, top: &Table<'_>) -> Result<Kind, Error> {
    let (tool, path) = (table.text("tool")?, table.path());
    let all_or_none = |all| if all { Patterns::everything() } else { Patterns::default() };
    let server = ToolServer {
        name: path.trim_start_matches("agents.").to_owned(),
        table: path.to_owned(),
        transport: transport(table, top)?,
        tools: Patterns::everything(),
        prompts: Patterns::default(),
        resources: Patterns::everything(),
        idempotent: table.flag("idempotent")?.map(all_or_none),
        // The agent's own `timeout` ends the turn.
        timeout: Duration::from_secs(365 * 86_400),
        max_output: LARGEST_OUTPUT,
    };
    Ok(Kind::Mcp(Box::new(McpAgent { server, tool, argument: table.text("argument")? })))
}
