//! The harness's own conversation: finding it again, and telling it only what is new.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AgentCapabilities, ContentBlock, Implementation, InitializeRequest, InitializeResponse,
    LoadSessionRequest, McpServer, NewSessionRequest, NewSessionResponse, ResourceLink,
    ResumeSessionRequest, SessionId, TextContent,
};
use parlor_desk::{Shelf, Shelved, Story, briefing};
use parlor_hub::Notes;
use parlor_hub::board::Scope;
use parlor_hub::board::words::headline;
use parlor_hub::local::{LocalTurn, failed};
use parlor_wire::frames::Report;
use parlor_wire::text_of;
use serde::{Deserialize, Serialize};

use super::line::Board;
use super::link::{Link, Trouble, read};
use super::permits::Permits;

pub(super) const NOTES: &str = "acp";
const SESSION: &str = "session";
const TOLD: &str = "told";

pub(super) struct Session {
    saved: Saved,
    is_new: bool,
    /// What it has been told of this task, if anything.
    told: Option<Told>,
    /// The thread's or, where each task has a folder of its own, the task's.
    home: Notes,
    task: Notes,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    id: SessionId,
    cwd: PathBuf,
    /// A harness gives a conversation's whole cost so far.
    cost: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Told {
    session: SessionId,
    chapters: BTreeSet<u32>,
    permits: BTreeSet<u32>,
}

impl Session {
    pub async fn open(
        link: &mut Link,
        turn: &LocalTurn,
        cwd: &Path,
        is_per_task: bool,
        tools: McpServer,
    ) -> Result<Self, Trouble> {
        let abilities = initialize(link).await?;
        let task = turn.hub.notes(&Scope::Task(turn.id.task), NOTES);
        let home = if is_per_task { task.clone() } else { turn.thread_notes(NOTES) };
        let known = home.get::<Saved>(SESSION).await.map_err(failed)?;
        if let Some(saved) = known.filter(|saved| saved.cwd == cwd) {
            match resume(link, &abilities, &saved, tools.clone()).await? {
                Ok(()) => {
                    let told = task.get::<Told>(TOLD).await.map_err(failed)?;
                    let told = told.filter(|told| told.session == saved.id);
                    return Ok(Self { saved, is_new: false, told, home, task });
                }
                Err(why) => {
                    let text = format!("The harness starts anew, from the board's record: {why}.");
                    turn.tell(Report::Log { text }).await;
                }
            }
        }
        let request = NewSessionRequest::new(cwd).mcp_servers(vec![tools]);
        let made: NewSessionResponse = read("a session", link.call("session/new", request).await?)?;
        let saved = Saved { id: made.session_id, cwd: cwd.to_owned(), cost: 0.0 };
        Ok(Self { saved, is_new: true, told: None, home, task })
    }

    pub fn id(&self) -> SessionId {
        self.saved.id.clone()
    }

    /// Also gives what the harness will know once it has taken that in.
    pub async fn prompt(
        &self,
        turn: &LocalTurn,
        shelf: &Shelf,
        standing: Option<&str>,
        mut story: Story,
        permits: &Permits<'_>,
    ) -> (Vec<ContentBlock>, Told) {
        let (mut said, mut files, mut verdicts) = (Vec::new(), Vec::new(), permits.verdicts());
        let chapters = story.chapters.iter().map(|chapter| chapter.number).collect();
        let known =
            Told { session: self.id(), chapters, permits: verdicts.keys().copied().collect() };
        if self.is_new {
            said.extend(standing.map(str::to_owned));
            said.push(introduction(turn).await);
        }
        // This lays out the task's files again, even if there is no need to name them.
        let request = briefing(&turn.frame, self.is_new, &Board(turn), shelf, &mut files).await;
        if let Some(told) = &self.told {
            story.chapters.retain(|chapter| !told.chapters.contains(&chapter.number));
            verdicts.retain(|number, _| !told.permits.contains(number));
            let (task, gist) = (&turn.frame.task, headline(&text_of(&turn.frame.parts), 200));
            said.push(format!("You were stopped. Now go on with task {task} (\"{gist}\")."));
            files.clear();
        } else {
            said.extend(request);
            let warning = "You may have begun it before, so look at what is already done.";
            said.extend((turn.frame.turn > 1).then(|| warning.to_owned()));
        }
        said.extend(story.tell());
        said.extend(verdicts.into_values());
        files.extend(story.chapters.into_iter().flat_map(|chapter| chapter.files));
        let text = ContentBlock::Text(TextContent::new(said.join("\n\n")));
        ([text].into_iter().chain(files.iter().filter_map(link_to)).collect(), known)
    }

    /// Waits until the harness has shown that it has the prompt, since it keeps its own history.
    pub async fn remember(&self, turn: &LocalTurn, told: Told) -> Result<(), Report> {
        let changes =
            vec![self.home.change(SESSION, &self.saved, None), self.task.change(TOLD, &told, None)];
        turn.hub.change_notes(changes).await.map_err(failed)
    }

    /// Takes the conversation's whole cost, and gives what has not been counted.
    pub async fn spent(&mut self, total: f64) -> Result<f64, Report> {
        let before = std::mem::replace(&mut self.saved.cost, total);
        self.home.put(SESSION, &self.saved, None).await.map_err(failed)?;
        // Some begin again from nothing when they resume.
        Ok(if total < before { total } else { total - before })
    }
}

async fn initialize(link: &mut Link) -> Result<AgentCapabilities, Trouble> {
    let parlor = Implementation::new("parlor", env!("CARGO_PKG_VERSION"));
    let request = InitializeRequest::new(ProtocolVersion::V1).client_info(parlor);
    let hello: InitializeResponse = read("a greeting", link.call("initialize", request).await?)?;
    match hello.protocol_version {
        ProtocolVersion::V1 => Ok(hello.agent_capabilities),
        other => {
            Err(Trouble::Strange(format!("speaks version {other} of ACP, and Parlor speaks 1")))
        }
    }
}

/// The inner error says why the conversation is lost.
async fn resume(
    link: &mut Link,
    abilities: &AgentCapabilities,
    Saved { id, cwd, .. }: &Saved,
    tools: McpServer,
) -> Result<Result<(), String>, Trouble> {
    let outcome = if abilities.session_capabilities.resume.is_some() {
        let request = ResumeSessionRequest::new(id.clone(), cwd).mcp_servers(vec![tools]);
        link.call("session/resume", request).await
    } else if abilities.load_session {
        let request = LoadSessionRequest::new(id.clone(), cwd).mcp_servers(vec![tools]);
        link.call("session/load", request).await
    } else {
        return Ok(Err("it cannot resume a conversation".to_owned()));
    };
    match outcome {
        Ok(_) => Ok(Ok(())),
        Err(Trouble::Refused(method, error)) => Ok(Err(format!("`{method}` gave {error}"))),
        Err(trouble) => Err(trouble),
    }
}

async fn introduction(turn: &LocalTurn) -> String {
    let agent = &turn.frame.agent;
    let mut text = format!(
        "You are `{agent}`, an agent on a Parlor board. Nobody is watching, and your last reply is \
         the task's result. To ask a question, use the `ask` tool of the `parlor` MCP server."
    );
    let calls = turn.hub.fleet().rules.policy(agent).calls.clone();
    if !calls.is_empty() {
        text += " Its `hand_off` tool gives work to these agents:";
    }
    for name in calls {
        text += format!("\n- {name} {}", turn.hub.description(&name).await).trim_end();
    }
    text
}

fn link_to(file: &Shelved) -> Option<ContentBlock> {
    let uri = url::Url::from_file_path(&file.path).ok()?;
    let name = file.path.file_name()?.to_string_lossy();
    // Given any other type, a harness may pass the file to a model that refuses it.
    let image = file.media_type.clone().filter(|media_type| media_type.starts_with("image/"));
    Some(ContentBlock::ResourceLink(ResourceLink::new(name, uri).mime_type(image)))
}
