//! The kinds of agent that run at home. Internal to Parlor; `parlor-sdk` is the public API.
//!
//! Each reports the same frames as a worker, so none has powers that a worker lacks.

mod acp;
mod command;
mod demo;
mod human;
mod keeper;
pub mod llm;
mod logs;
mod occupied;
mod process;
mod schema;
mod summary;
mod tools;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

pub use acp::{Harness, TOOL_KINDS};
pub use logs::log_path;
use parlor_hub::{Hub, Setting, local};
use parlor_wire::frames::Report;
pub use process::{Launcher, Program, supervise_if_asked};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
pub use tools::{Findings, McpAgent, Patterns, ToolServer, Transport, check_tools};

/// Turns at once, for an agent with no `concurrency`: few if each is a process.
const COMMAND_SLOTS: u32 = 8;
const MODEL_SLOTS: u32 = 32;
const BUILT_IN_SLOTS: u32 = 1_024;

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Demo {
        pace: Duration,
    },
    Command(Program),
    /// With a program, Parlor keeps it running.
    Worker(Option<Program>),
    Human,
    Acp(Harness),
    Llm(Box<llm::Llm>),
    Mcp(Box<McpAgent>),
    Stranger(Stranger),
}

/// Somebody else's agent, which a protocol's own crate knows how to call.
#[derive(Clone)]
pub struct Stranger {
    agent: Arc<dyn local::Agent>,
    settings: Arc<dyn Setting>,
}

impl Stranger {
    /// If a reload gives an equal one, the old one carries on.
    pub fn new(agent: impl local::Agent + PartialEq + 'static) -> Self {
        let agent = Arc::new(agent);
        Self { agent: agent.clone(), settings: agent }
    }

    pub async fn check(&self) -> Result<(), String> {
        self.agent.check().await
    }
}

impl PartialEq for Stranger {
    fn eq(&self, other: &Self) -> bool {
        (*self.settings).is_same(&*other.settings)
    }
}

impl std::fmt::Debug for Stranger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Stranger")
    }
}

/// Runs the configured agents, and follows the configuration as it changes.
pub struct Crew {
    hub: Hub,
    launcher: Arc<Launcher>,
    members: BTreeMap<String, Member>,
    tasks: TaskTracker,
    abort: CancellationToken,
    occupied: Arc<occupied::Occupied>,
    tools: tools::Pool,
}

struct Member {
    kind: Kind,
    concurrency: Option<u32>,
    /// Dropping it lets the member finish its turns, and take no more.
    _retire: tokio_util::sync::DropGuard,
}

impl Crew {
    pub fn new(hub: Hub, launcher: Arc<Launcher>) -> Self {
        let (tasks, abort) = (TaskTracker::new(), CancellationToken::new());
        let tools = tools::Pool::new(launcher.clone());
        Self {
            hub,
            launcher,
            tools,
            members: BTreeMap::new(),
            tasks,
            abort,
            occupied: Arc::default(),
        }
    }

    /// Agents that are unchanged are left alone. Running turns finish as they began.
    pub async fn apply(&mut self, kinds: &BTreeMap<String, Kind>) {
        let fleet = self.hub.fleet();
        let concurrency = |name: &str, kind: &Kind| match kind {
            Kind::Worker(_) => None,
            _ => fleet.rules.policy(name).concurrency,
        };
        self.members.retain(|name, member| {
            kinds.get(name) == Some(&member.kind)
                && concurrency(name, &member.kind) == member.concurrency
        });
        for (name, kind) in kinds {
            if !self.members.contains_key(name) {
                let (retire, concurrency) = (self.abort.child_token(), concurrency(name, kind));
                self.start(name, kind, concurrency, retire.clone()).await;
                let member =
                    Member { kind: kind.clone(), concurrency, _retire: retire.drop_guard() };
                self.members.insert(name.clone(), member);
            }
        }
    }

    async fn start(
        &self,
        name: &str,
        kind: &Kind,
        concurrency: Option<u32>,
        retire: CancellationToken,
    ) {
        let (hub, launcher, abort) = (self.hub.clone(), self.launcher.clone(), self.abort.clone());
        let (agent, slots): (Arc<dyn local::Agent>, u32) = match kind.clone() {
            Kind::Demo { pace } => (Arc::new(demo::Demo { pace }), BUILT_IN_SLOTS),
            Kind::Human => (Arc::new(human::Human), BUILT_IN_SLOTS),
            Kind::Command(program) => (
                Arc::new(command::Script { program, launcher, occupied: self.occupied.clone() }),
                COMMAND_SLOTS,
            ),
            Kind::Llm(settings) => {
                let toolbox = self.tools.toolbox(&settings.tools);
                (Arc::new(llm::Thinker::new(*settings, toolbox)), MODEL_SLOTS)
            }
            Kind::Mcp(settings) => (self.tools.agent(*settings), BUILT_IN_SLOTS),
            Kind::Acp(harness) => (
                Arc::new(acp::Driver { harness, launcher, occupied: self.occupied.clone() }),
                acp::SLOTS,
            ),
            Kind::Stranger(stranger) => (stranger.agent, BUILT_IN_SLOTS),
            Kind::Worker(None) => return,
            Kind::Worker(Some(program)) => {
                self.tasks.spawn(keeper::keep(
                    hub,
                    launcher,
                    name.to_owned(),
                    program,
                    retire,
                    abort,
                ));
                return;
            }
        };
        let connection = local::attach(&hub, name, &agent, concurrency.unwrap_or(slots)).await;
        self.tasks.spawn(local::drive(hub, connection, agent, retire, abort));
    }

    /// Stops every process, and gives the running turns back to the board.
    pub async fn stop(self) {
        self.abort.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}

/// Fails the task at once. Only operators see the cause, since it may name the configuration.
fn give_up(code: &str, cause: impl Into<String>) -> Report {
    Report::Fail { message: None, error: Some(local::fault(code, cause)) }
}
