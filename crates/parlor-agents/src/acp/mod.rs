//! A coding harness as an agent, driven over the Agent Client Protocol: one process for each turn.

mod exchange;
mod git;
mod line;
mod link;
mod permits;
mod session;
mod updates;
mod worktree;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol_schema::v1::{EnvVariable, McpServer, McpServerStdio, StopReason};
use async_trait::async_trait;
use futures_util::FutureExt;
use parlor_desk::{Shelf, Story};
use parlor_hub::local::{Agent, LocalTurn, retry};
use parlor_hub::{Hub, Parcel, Principal, ScriptTurn, Undelivered};
use parlor_wire::Part;
use parlor_wire::frames::Report;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::occupied::Occupied;
use crate::process::{Launcher, Piped, Program, Scratch};
use crate::{give_up, logs};
use exchange::Exchange;
use line::Board;
use link::{Link, Trouble};
use permits::Permits;
pub use permits::TOOL_KINDS;
use session::Session;
use updates::Updates;
use worktree::Worktree;

/// Turns at once, with no `concurrency`. A harness takes hundreds of megabytes.
pub(crate) const SLOTS: u32 = 4;
/// How long a harness has to save its conversation and exit, once its input has closed.
const PARTING: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq)]
pub struct Harness {
    pub program: Program,
    pub cwd: PathBuf,
    pub worktree: bool,
    /// The kinds of tool call that need no approval.
    pub allow: Vec<String>,
    /// Opens each new conversation.
    pub prompt: Option<String>,
}

impl Harness {
    /// Says why it could not work in its folder.
    pub fn check_folder(&self) -> Result<(), String> {
        let shown = self.cwd.display();
        let cwd = self.cwd.canonicalize().ok().filter(|cwd| cwd.is_dir());
        let cwd = cwd.ok_or_else(|| format!("there is no folder {shown}; check `cwd`"))?;
        if !self.worktree {
            return Ok(());
        }
        if !cwd.ancestors().any(|folder| folder.join(".git").exists()) {
            return Err(format!("`worktree` needs a git repository, and {shown} is not in one"));
        }
        git::program(&cwd, &[]).check()
    }
}

pub(crate) struct Driver {
    pub harness: Harness,
    pub launcher: Arc<Launcher>,
    pub occupied: Arc<Occupied>,
}

#[async_trait]
impl Agent for Driver {
    async fn run(&self, turn: &LocalTurn) -> Result<Report, Report> {
        let _seat = self.occupied.seat(turn.id.task).lock_owned().await;
        let files = Scratch(self.launcher.scratch().join(&turn.frame.task));
        let (board, shelf) = (Board(turn), Shelf::new(files.0.clone()));
        let permits = Permits::gather(turn, &self.harness.allow).await?;
        let story = board.story(&shelf).await?;

        self.harness.check_folder().map_err(|why| retry("cannot_start", why))?;
        let worktree = match self.harness.worktree {
            true => Some(Worktree::open(&self.launcher, turn, &self.harness.cwd).await?),
            false => None,
        };
        let cwd = worktree.as_ref().map_or(self.harness.cwd.clone(), Worktree::cwd);
        let work = Work { turn, cwd: &cwd, files: &files.0, shelf: &shelf };
        let (reason, reply) = self.run_process(&work, story, permits).await?;

        let failure =
            |why: &str| give_up("harness_stopped", format!("the harness stopped, since {why}"));
        match reason {
            StopReason::EndTurn => {}
            StopReason::Refusal => return Ok(Report::Reject { message: reply }),
            StopReason::MaxTokens => return Ok(failure("its model ran out of tokens")),
            StopReason::MaxTurnRequests => {
                return Ok(failure("it reached its limit of model calls"));
            }
            _ => {
                return Ok(retry(
                    "harness_cancelled",
                    "the harness stopped without being asked to",
                ));
            }
        }
        board.await_hand_offs(&shelf).await?;
        let message = match &worktree {
            Some(worktree) => worktree.deliver(&self.launcher, turn).await?,
            None => None,
        };
        let silence = || reply.is_none().then(|| "The harness ended with no reply.".to_owned());
        let message = message.or_else(silence);
        Ok(Report::Complete { result: reply.into_iter().map(Part::text).collect(), message })
    }

    async fn clean_up(&self, _: &Hub, parcel: &Parcel<'_>) -> Result<(), Undelivered> {
        let _seat = self.occupied.seat(parcel.view.task).lock_owned().await;
        let worktree: Worktree = serde_json::from_value(parcel.target.clone())
            .map_err(|error| Undelivered::Never(format!("it names no worktree: {error}")))?;
        worktree.remove(&self.launcher).await.map_err(Undelivered::Later)
    }
}

/// Where one turn takes place.
struct Work<'a> {
    turn: &'a LocalTurn,
    cwd: &'a Path,
    /// The shelf's folder.
    files: &'a Path,
    shelf: &'a Shelf,
}

impl Driver {
    /// Gives why the harness stopped, and its last reply.
    async fn run_process(
        &self,
        work: &Work<'_>,
        story: Story,
        permits: Permits<'_>,
    ) -> Result<(StopReason, Option<String>), Report> {
        let turn = work.turn;
        // This also keeps a `parlor` command in the harness's shell from reading the owner's token.
        let env = [
            ("PARLOR_TASK", turn.frame.task.clone().into()),
            ("PARLOR_AGENT", turn.frame.agent.clone().into()),
        ];
        let piped = self.launcher.spawn_piped(&self.harness.program, &env);
        let Piped { mut child, stdin, stdout, stderr } = piped
            .map_err(|error| retry("io", format!("the harness cannot be started: {error}")))?;

        let talking = async {
            let outcome = self.converse(Link::new(stdin, stdout), work, story, permits).await;
            let _ = timeout(PARTING, child.exited()).await;
            let now = CancellationToken::new();
            now.cancel();
            (outcome, child.wait(&now).await)
        };
        let logging = logs::to_task(turn, stderr).fuse();
        tokio::pin!(talking, logging);
        let ((outcome, exit), last_words) = tokio::select! {
            last_words = &mut logging => (talking.await, last_words),
            talked = &mut talking => (talked, timeout(PARTING, logging).await.unwrap_or_default()),
        };
        if turn.stop.is_cancelled() {
            return Err(Report::Abandon);
        }
        outcome.map_err(|trouble| trouble.report(&self.harness.program, &exit, &last_words))
    }

    async fn converse(
        &self,
        mut link: Link,
        work: &Work<'_>,
        story: Story,
        permits: Permits<'_>,
    ) -> Result<(StopReason, Option<String>), Trouble> {
        let turn = work.turn;
        let script = ScriptTurn::new(turn.id, || async { Ok(()) }.boxed());
        let grant = turn.hub.grant(Principal::Script(script.clone()));
        let tools = self.board_tools(work, &grant.token);
        let opening = Session::open(&mut link, turn, work.cwd, self.harness.worktree, tools);
        let session = turn.stop.run_until_cancelled(opening).await.ok_or(Report::Abandon)??;
        let standing = self.harness.prompt.as_deref();
        let (prompt, told) = session.prompt(turn, work.shelf, standing, story, &permits).await;
        let updates = Updates::new(turn);
        Exchange { link, turn, script: &script, session, permits, updates }.run(prompt, told).await
    }

    fn board_tools(&self, work: &Work<'_>, token: &str) -> McpServer {
        let frame = &work.turn.frame;
        let env = vec![
            EnvVariable::new("PARLOR_URL", work.turn.hub.fleet().edge.local_url.clone()),
            EnvVariable::new("PARLOR_TOKEN", token),
            EnvVariable::new("PARLOR_TASK", frame.task.clone()),
            EnvVariable::new("PARLOR_IN", work.files.to_string_lossy()),
        ];
        let arguments = ["mcp", "--as", &frame.agent].map(str::to_owned).to_vec();
        let server = McpServerStdio::new("parlor", self.launcher.folder.join("bin/parlor"));
        McpServer::Stdio(server.args(arguments).env(env))
    }
}
