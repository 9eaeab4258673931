//! Trying MCP servers.

use std::path::Path;

use parlor_agents::{Findings, Kind, Patterns};
use parlor_board::words::suggest;

use super::warn;
use crate::config::{self, Config};
use crate::exit::Failure;
use crate::serve::{failed, say};
use crate::ui::harmless;

pub(super) async fn try_all(config: &Config, path: &Path) -> Result<(), Failure> {
    let agents = config.agents.values().filter_map(|agent| match &agent.kind {
        Kind::Mcp(agent) => Some(&**agent),
        _ => None,
    });
    let (servers, agents): (Vec<_>, Vec<_>) = (config.tools.iter().collect(), agents.collect());
    let checked = parlor_agents::check_tools(&servers, &agents, path)
        .await
        .map_err(|error| failed(format!("The MCP servers cannot be tried: {error}.")))?;
    check_approvals(config, &checked);
    let mut errors = Vec::new();
    for findings in checked {
        findings.summary.iter().for_each(|line| say(harmless(line)));
        findings.warnings.iter().for_each(warn);
        errors.extend(findings.errors.iter().map(|line| harmless(line)));
    }
    if errors.is_empty() { Ok(()) } else { Err(config::Error(errors.join("\n")).into()) }
}

fn check_approvals(config: &Config, checked: &[Findings]) {
    for (name, agent) in &config.agents {
        let Kind::Llm(llm) = &agent.kind else { continue };
        let own = config.tools.iter().zip(checked).filter(|(server, _)| llm.tools.contains(server));
        let tools: Option<Vec<_>> = own.map(|(_, findings)| findings.tools.as_ref()).collect();
        let Some(tools) = tools else { continue };
        let names =
            || tools.iter().copied().flatten().chain(&agent.policy.calls).map(String::as_str);
        for pattern in &llm.approve.0 {
            let alone = Patterns(vec![pattern.clone()]);
            if !names().any(|name| alone.allow(name)) {
                let hint = suggest(pattern, names()).unwrap_or_default();
                warn(format!(
                    "[agents.{name}]: every call will need approval, because `{pattern}` in \
                     `approve` matches nothing. {hint}"
                ));
            }
        }
    }
}
