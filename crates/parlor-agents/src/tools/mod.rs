//! MCP servers, as agents use them.

mod agent;
mod call;
mod check;
mod launch;
mod library;
mod output;
mod questions;
mod remote_task;
mod server;
mod settings;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

pub use agent::McpAgent;
use call::{Call, checked};
pub use check::{Findings, check_tools};
use futures_util::future::try_join_all;
pub(crate) use output::Output;
use parlor_hub::board::Work;
use parlor_hub::local::LocalTurn;
use parlor_hub::{Hub, Parcel, Undelivered};
use parlor_mcp::client;
use parlor_wire::Part;
use parlor_wire::frames::Report;
use serde_json::{Map, Value, json};
use server::{Server, lock};
pub use settings::{Patterns, ToolServer, Transport};
use tokio::time::Instant;

use crate::{Launcher, give_up};

/// The servers that some agent uses. Agents that name the same one share its process.
pub(crate) struct Pool {
    launcher: Arc<Launcher>,
    servers: Mutex<Vec<Weak<Server>>>,
}

impl Pool {
    pub fn new(launcher: Arc<Launcher>) -> Self {
        Self { launcher, servers: Mutex::default() }
    }

    /// Nothing starts until it is used.
    pub fn toolbox(&self, wanted: &[ToolServer]) -> Toolbox {
        Toolbox { servers: wanted.iter().map(|settings| self.server(settings)).collect() }
    }

    fn server(&self, settings: &ToolServer) -> Arc<Server> {
        let mut servers = lock(&self.servers);
        servers.retain(|server| server.strong_count() > 0);
        let known =
            servers.iter().filter_map(Weak::upgrade).find(|known| known.settings == *settings);
        known.unwrap_or_else(|| {
            let server = Arc::new(Server::new(settings.clone(), self.launcher.clone()));
            servers.push(Arc::downgrade(&server));
            server
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Tool {
    /// With its server's: `files.write_file`.
    pub name: String,
    pub description: String,
    pub schema: Value,
    server: String,
    action: Action,
}

#[derive(Clone, Debug)]
enum Action {
    Call(Box<client::Tool>),
    Read,
    Prompt,
}

/// The servers of one agent.
pub(crate) struct Toolbox {
    servers: Vec<Arc<Server>>,
}

impl Toolbox {
    pub async fn tools(&self) -> Result<Vec<Tool>, Report> {
        Ok(try_join_all(self.servers.iter().map(|server| offered(server))).await?.concat())
    }

    /// Saves its own steps, under `key` and keys that begin with it. What the model should hear of
    /// is a failed [`Output`]. Dropping it cancels the call.
    pub async fn call(
        &self,
        turn: &LocalTurn,
        key: &str,
        tool: &Tool,
        arguments: &Map<String, Value>,
    ) -> Result<Output, Report> {
        let (server, arguments) =
            (self.server(&tool.server).map_err(misconfigured)?, &json!(arguments));
        let work = async {
            let arguments = match checked(&tool.schema, arguments.clone()) {
                Ok(arguments) => arguments,
                Err(why) => return Ok(Output::failure(why)),
            };
            let text = |name: &str| arguments[name].as_str().unwrap_or_default();
            match &tool.action {
                Action::Read => server.read_resource(text("uri")).await,
                Action::Prompt => server.get_prompt(text("name"), &arguments["arguments"]).await,
                Action::Call(tool) => {
                    Call { server, turn, key, tool, arguments, is_agent: false }.run().await
                }
            }
        };
        recorded(turn, "tool", key, &tool.name, arguments, work).await
    }

    /// `name` is the server's, a dot, and the prompt's.
    pub async fn prompt(
        &self,
        name: &str,
        arguments: &BTreeMap<String, String>,
    ) -> Result<Vec<Part>, Report> {
        let (server, prompt) = name.split_once('.').unwrap_or((name, ""));
        let server = self.server(server).map_err(misconfigured)?;
        required(server.get_prompt(prompt, &json!(arguments)).await?).map_err(misconfigured)
    }

    pub async fn resource(&self, server: &str, uri: &str) -> Result<Vec<Part>, Report> {
        let server = self.server(server).map_err(misconfigured)?;
        required(server.read_resource(uri).await?).map_err(misconfigured)
    }

    /// Each server's name and its own advice, once its tools have been listed. A stranger's text.
    pub fn instructions(&self) -> Vec<(String, String)> {
        let all =
            self.servers.iter().map(|server| (server.settings.name.clone(), server.instructions()));
        all.filter(|(_, advice)| !advice.is_empty()).collect()
    }

    /// For [`parlor_hub::local::Agent::clean_up`]: cancels what the task left running at servers.
    pub async fn clean_up(&self, hub: &Hub, parcel: &Parcel<'_>) -> Result<(), Undelivered> {
        remote_task::cancel_all(hub, parcel.view.task, &self.servers).await
    }

    fn server(&self, name: &str) -> Result<&Arc<Server>, String> {
        let found = self.servers.iter().find(|server| server.settings.name == name);
        found.ok_or_else(|| format!("`{name}` is not among the agent's `tools`."))
    }
}

async fn offered(server: &Server) -> Result<Vec<Tool>, Report> {
    let catalog = server.catalog().await.map_err(|error| server.unavailable(&error))?;
    let allowed = catalog.tools.iter().filter(|tool| server.settings.tools.allow(&tool.name));
    let own = allowed.map(|tool| Tool {
        name: format!("{}.{}", server.settings.name, tool.name),
        description: tool.description.clone(),
        schema: tool.schema.clone(),
        server: server.settings.name.clone(),
        action: Action::Call(Box::new(tool.clone())),
    });
    Ok(own.chain(server.library(&catalog)).collect())
}

/// Runs `work` as the step `key`, and puts it on the task's timeline.
async fn recorded(
    turn: &LocalTurn,
    kind: &str,
    key: &str,
    name: &str,
    arguments: &Value,
    work: impl Future<Output = Result<Output, Report>>,
) -> Result<Output, Report> {
    let timed = async {
        let (id, kind, name) = (key.to_owned(), kind.to_owned(), name.to_owned());
        let begun = Work { id, kind, name, input: arguments.to_string(), ..Work::default() };
        let (rounds, start) = (format!("{key}/"), Instant::now());
        if !turn.frame.steps.keys().any(|saved| saved.starts_with(&rounds)) {
            turn.work(begun.clone()).await;
        }
        let output = work.await?;
        let took_ms = start.elapsed().as_millis() as u64;
        turn.work(Work { output: Some(output.text()), failed: output.failed, took_ms, ..begun })
            .await;
        Ok(output)
    };
    turn.step(key, timed).await
}

fn required(output: Output) -> Result<Vec<Part>, String> {
    if output.failed { Err(output.text()) } else { Ok(output.parts) }
}

fn misconfigured(words: String) -> Report {
    give_up("mcp", words)
}
