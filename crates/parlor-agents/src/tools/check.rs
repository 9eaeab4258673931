//! Trying each server, for `parlor check`.

use std::path::Path;
use std::sync::Arc;

use futures_util::future::join_all;
use parlor_hub::board::words::{count, headline, suggest};
use parlor_mcp::client::Catalog;

use super::server::Server;
use super::settings::matches;
use super::{McpAgent, ToolServer};
use crate::process::Scratch;
use crate::{Launcher, Program};

#[derive(Default)]
pub struct Findings {
    /// What the server turned out to be.
    pub summary: Option<String>,
    /// What a model would be offered, if the server could be reached.
    pub tools: Option<Vec<String>>,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
}

/// Starts or reaches each server and lists what it has. No tool is called.
pub async fn check_tools(
    servers: &[&ToolServer],
    agents: &[&McpAgent],
    configuration: &Path,
) -> std::io::Result<Vec<Findings>> {
    if servers.is_empty() && agents.is_empty() {
        return Ok(Vec::new());
    }
    // A hub that is running owns the usual folder.
    let folder = Scratch(std::env::temp_dir().join(format!("parlor-{}", parlor_hub::new_token())));
    std::os::unix::fs::DirBuilderExt::mode(&mut std::fs::DirBuilder::new(), 0o700)
        .create(&folder.0)?;
    let launcher = Arc::new(Launcher::open(&folder.0)?);
    let all = servers.iter().map(|server| (*server, None));
    let all = all.chain(agents.iter().map(|agent| (&agent.server, Some(*agent))));
    let checks = all.map(|(settings, agent)| {
        check(Server::new(settings.clone(), launcher.clone()), agent, configuration)
    });
    Ok(join_all(checks).await)
}

async fn check(server: Server, agent: Option<&McpAgent>, configuration: &Path) -> Findings {
    let (mut findings, settings) = (Findings::default(), &server.settings);
    let table = &settings.table;
    if let Some(folder) = settings.program().and_then(|program| exposed(program, configuration)) {
        findings.warnings.push(format!(
            "[{table}] is given the folder `{folder}`, which holds the configuration. A model could \
             read the hub's token and secrets there, or change what it runs. Give it a folder of its own."
        ));
    }
    let (client, catalog) =
        match async { Ok((server.client().await?, server.catalog().await?)) }.await {
            Ok(found) => found,
            Err::<_, parlor_mcp::client::Error>(error) => {
                let list = if settings.program().is_some() {
                    &mut findings.errors
                } else {
                    &mut findings.warnings
                };
                list.push(server.words(&error));
                return findings;
            }
        };
    if let Some(agent) = agent {
        findings.errors.extend(agent.tool(&catalog).err().map(|why| server.words(&why.trim_end())));
    }
    findings.warnings.extend(catalog.faults.iter().map(|fault| format!("[{table}]: {fault}.")));
    findings.warnings.extend(unmatched(settings, &catalog));
    let tools = catalog.tools.iter().filter(|tool| settings.tools.allow(&tool.name)).count();
    let offered = super::offered(&server).await.ok();
    findings.tools = offered.map(|tools| tools.into_iter().map(|tool| tool.name).collect());
    let tallies = [
        count(tools as u64, "tool"),
        count(server.prompts(&catalog).len() as u64, "prompt"),
        count(server.resources(&catalog).len() as u64, "resource"),
    ];
    let (name, version) = (headline(&client.name, 60), client.version);
    let name = if name.is_empty() { "a server" } else { &name };
    findings.summary =
        Some(format!("[{table}] is {name}, on MCP {version}: {}.", tallies.join(", ")));
    findings
}

/// An argument that names the configuration's folder, or one above it.
fn exposed<'a>(program: &'a Program, configuration: &Path) -> Option<&'a str> {
    let configuration = configuration.canonicalize().ok()?;
    let arguments = program.argv.iter().skip(1).map(|text| text.rsplit('=').next().unwrap_or(text));
    arguments.filter(|text| !text.is_empty()).find(|text| {
        let home = text.strip_prefix('~').and_then(|rest| Some(std::env::var("HOME").ok()? + rest));
        let folder = program.folder.join(home.as_deref().unwrap_or(text)).canonicalize();
        folder.is_ok_and(|folder| folder.is_dir() && configuration.starts_with(folder))
    })
}

fn unmatched(settings: &ToolServer, catalog: &Catalog) -> Vec<String> {
    let tools: Vec<&str> = catalog.tools.iter().map(|tool| tool.name.as_str()).collect();
    let prompts: Vec<&str> = catalog.prompts.iter().map(|entry| entry.name.as_str()).collect();
    let lists = [
        ("allow", Some(&settings.tools), &tools),
        ("idempotent", settings.idempotent.as_ref(), &tools),
        ("prompts", Some(&settings.prompts), &prompts),
    ];
    let mut warnings = Vec::new();
    for (key, patterns, names) in lists {
        for pattern in patterns.into_iter().flat_map(|patterns| &patterns.0) {
            if pattern != "*" && !names.iter().any(|name| matches(pattern, name)) {
                let hint = suggest(pattern, names.iter().copied()).unwrap_or_default();
                let words =
                    format!("[{}]: `{pattern}` in `{key}` matches nothing. {hint}", settings.table);
                warnings.push(words.trim_end().to_owned());
            }
        }
    }
    warnings
}
