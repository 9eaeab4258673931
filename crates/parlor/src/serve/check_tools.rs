//! The part of `parlor check` that tries MCP servers.

use std::path::Path;

use parlor_agents::Kind;

use super::{Error, say};
use crate::config::{self, Config};
use crate::ui::harmless;

pub(super) fn check_tools(config: &Config, path: &Path) -> Result<(), Error> {
    let agents = config.agents.values().filter_map(|agent| match &agent.kind {
        Kind::Mcp(agent) => Some(&**agent),
        _ => None,
    });
    let (servers, agents): (Vec<_>, Vec<_>) = (config.tools.iter().collect(), agents.collect());
    if servers.is_empty() && agents.is_empty() {
        return Ok(());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let checked = runtime
        .and_then(|runtime| runtime.block_on(parlor_agents::check_tools(&servers, &agents, path)))
        .map_err(|error| Error::failed(format!("The MCP servers cannot be tried: {error}.")))?;
    let mut errors = Vec::new();
    for findings in checked {
        findings.summary.iter().for_each(|line| say(harmless(line)));
        findings.warnings.iter().for_each(|line| say(format!("warning: {}", harmless(line))));
        errors.extend(findings.errors.iter().map(|line| harmless(line)));
    }
    if errors.is_empty() { Ok(()) } else { Err(config::Error(errors.join("\n")).into()) }
}
