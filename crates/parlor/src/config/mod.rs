//! `parlor.toml`.

mod a2a;
mod access;
mod acp;
mod agents;
mod amtp;
mod auth;
mod keys;
mod kinds;
mod llm;
mod models;
mod monitoring;
mod nlip;
mod notifiers;
mod reader;
mod remote;
mod schedules;
mod schema;
mod server;
mod source;
mod tools;
mod values;
mod variables;
mod vet;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parlor_agents::{Kind, Program, ToolServer};
use parlor_board::{NoticePolicy, Policy};
use parlor_hub::{Role, Schedule, Settings};

use keys::{Key, Spec, declare};
pub use notifiers::{Format, Target};
use reader::Table;
pub use schema::schema;
pub use server::{Server, resolve};
pub use source::Error;
use source::Source;

pub const FILE_NAME: &str = "parlor.toml";
/// The hub's own folder, beside the file.
pub const STATE_FOLDER: &str = ".parlor";

#[derive(Clone, Debug)]
pub struct Config {
    pub folder: PathBuf,
    pub server: Server,
    pub access: access::Access,
    pub log: parlor_telemetry::logs::Settings,
    pub traces: Option<parlor_hub::Traces>,
    pub agents: BTreeMap<String, Agent>,
    pub models: Vec<parlor_openai::caller::Model>,
    pub tools: Vec<ToolServer>,
    pub schedules: BTreeMap<String, Schedule>,
    pub notifiers: BTreeMap<String, (NoticePolicy, Target)>,
    /// For the doors.
    pub settings: Settings,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    pub role: Role,
    pub policy: Policy,
    pub kind: Kind,
}

fn keys() -> Vec<Key> {
    declare! {
        /// The hub itself.
        server: Keys(server::keys()),
        /// The agents. There must be at least one.
        agents: Kinds(agents::keys(), kinds::KINDS.iter().map(Spec::variant).collect()),
        /// Models at OpenAI-compatible endpoints, for `llm` agents.
        models: Named(models::keys()),
        /// MCP servers, whose tools, prompts and resources `llm` agents may use.
        tools: Named(tools::keys()),
        /// Tasks that start by the clock.
        schedules: Named(schedules::keys()),
        /// Where to tell people of questions, failures and stalls.
        notify: Named(notifiers::keys()),
        /// Credentials for callers, other than Parlor's own keys.
        auth: Kinds(auth::keys(), auth::KINDS.iter().map(Spec::variant).collect()),
        /// Limits for each caller that is not an operator.
        callers: Keys(access::caller_keys()),
        /// Other domains with which AMTP mail is exchanged.
        peers: Named(amtp::peer_keys()),
        /// The hub's log, which goes to stderr.
        log: Keys(monitoring::log_keys()),
        /// Where OpenTelemetry traces go.
        traces: Keys(monitoring::trace_keys()),
    }
}

impl Config {
    /// `given`, or else the nearest file upwards from the working folder.
    pub fn find(given: Option<&Path>) -> Result<PathBuf, Error> {
        let here = std::env::current_dir()
            .map_err(|error| Error(format!("There is no working folder: {error}.")))?;
        if let Some(given) = given.map(|given| here.join(given)) {
            return Ok(if given.is_dir() { given.join(FILE_NAME) } else { given });
        }
        let found =
            here.ancestors().map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file());
        found.ok_or_else(|| {
            Error(format!("There is no {FILE_NAME} here or above. Run `parlor init` to write one."))
        })
    }

    pub fn load(path: &Path) -> Result<Self, Error> {
        let source = Source::read(path)?;
        let document = source.parse()?;
        let top = Table::top(&source, &document);
        vet::vet(&top, &keys())?;

        let tables = top.named_tables("agents")?;
        let names: Vec<&str> = tables.iter().map(|(name, _)| name.as_str()).collect();
        let agents = each(&tables, |name, table| agents::read(name, table, &top, &names))?;
        if agents.is_empty() {
            let message = format!(
                "{} has no agents. Add a table such as [agents.summarizer], with `kind = \"demo\"`.",
                source.name
            );
            return Err(Error(message));
        }
        let mut settings = Settings::default();
        let post = amtp::post(&top)?;
        settings.insert(parlor_console::MailDomain(post.domain.clone()));
        settings.insert(post);
        Ok(Self {
            server: server::read(&top, &agents)?,
            access: access::read(&top, &names)?,
            log: monitoring::log(&top)?,
            traces: monitoring::traces(&top)?,
            models: models::all(&top)?,
            tools: tools::all(&top)?,
            schedules: each(&top.named_tables("schedules")?, |_, table| {
                schedules::read(table, &names)
            })?,
            notifiers: each(&top.named_tables("notify")?, |_, table| notifiers::read(table, &top))?,
            settings,
            agents,
            folder: source.folder.clone(),
        })
    }

    /// Every program that it would start, each with the name of its table.
    pub fn programs(&self) -> Vec<(String, &Program)> {
        let of_agents = self.agents.iter().filter_map(|(name, agent)| match &agent.kind {
            Kind::Command(program) | Kind::Worker(Some(program)) => {
                Some((format!("agents.{name}"), program))
            }
            Kind::Acp(harness) => Some((format!("agents.{name}"), &harness.program)),
            Kind::Mcp(agent) => Some((agent.server.table.clone(), agent.server.program()?)),
            _ => None,
        });
        let of_tools =
            self.tools.iter().filter_map(|server| Some((server.table.clone(), server.program()?)));
        let of_notifiers = self.notifiers.iter().filter_map(|(name, (_, target))| match target {
            Target::Command(program) => Some((format!("notify.{name}"), program)),
            Target::Webhook { .. } => None,
        });
        of_agents.chain(of_tools).chain(of_notifiers).collect()
    }
}

fn each<'a, T>(
    tables: &[(String, Table<'a>)],
    read: impl Fn(&str, &Table<'a>) -> Result<T, Error>,
) -> Result<BTreeMap<String, T>, Error> {
    tables.iter().map(|(name, table)| Ok((name.clone(), read(name, table)?))).collect()
}
