//! Any program as an agent: one process for each turn.

mod files;

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub(crate) use files::write_part;
use files::{PastLimit, Workspace};
use futures_util::FutureExt;
use parlor_hub::local::{Agent, LocalTurn, retry};
use parlor_hub::{Principal, ScriptTurn};
use parlor_wire::frames::Report;

use crate::occupied::Occupied;
use crate::process::{Exit, Launch, Launcher, Program};
use crate::{give_up, logs};

/// `EX_TEMPFAIL`.
const TRY_AGAIN: i32 = 75;

pub(crate) struct Script {
    pub program: Program,
    pub launcher: Arc<Launcher>,
    pub occupied: Arc<Occupied>,
}

#[async_trait]
impl Agent for Script {
    async fn run(&self, turn: &LocalTurn) -> Result<Report, Report> {
        let _seat = self.occupied.seat(turn.id.task).lock_owned().await;
        if turn.stop.is_cancelled() {
            return Err(Report::Abandon);
        }
        self.run_process(turn).await.map_err(|error| match error.downcast::<PastLimit>() {
            Ok(limit) => give_up("limit", limit.to_string()),
            Err(error) => retry(
                "io",
                format!("the hub could not handle the command's files or process: {error}"),
            ),
        })
    }
}

impl Script {
    async fn run_process(&self, turn: &LocalTurn) -> io::Result<Report> {
        let workspace = Arc::new(Workspace::lay_out(&self.launcher.scratch(), turn).await?);
        let shared = Arc::downgrade(&workspace);
        let keep_files = move || {
            let workspace = shared.upgrade();
            async move {
                let Some(workspace) = workspace else { return Ok(()) };
                workspace
                    .publish()
                    .await
                    .map_err(|error| format!("The files in $PARLOR_OUT could not be kept: {error}"))
            }
            .boxed()
        };
        let script = ScriptTurn::new(turn.id, keep_files);
        let grant = turn.hub.grant(Principal::Script(script.clone()));
        let mut env = vec![
            ("PARLOR_URL", turn.hub.fleet().edge.local_url.clone().into()),
            ("PARLOR_TOKEN", grant.token.clone().into()),
            ("PARLOR_TASK", turn.frame.task.clone().into()),
            ("PARLOR_AGENT", turn.frame.agent.clone().into()),
            ("PARLOR_IN", workspace.path(files::IN).into()),
            ("PARLOR_OUT", workspace.path(files::OUT).into()),
            ("PARLOR_CONTEXT", workspace.path(files::CONTEXT).into()),
        ];
        env.extend(turn.frame.traceparent.clone().map(|parent| ("TRACEPARENT", parent.into())));
        let stdin = workspace.path(files::STDIN);
        let launch = Launch {
            env: &env,
            stdin: Some(&stdin),
            stdout: Stdio::piped(),
            stderr: Stdio::piped(),
        };
        let mut child = self.launcher.spawn(&self.program, launch)?;
        let (Some(stdout), Some(stderr)) =
            (child.supervisor.stdout.take(), child.supervisor.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };

        let output =
            async { tokio::join!(workspace.collect(stdout), logs::to_task(turn, stderr)) }.fuse();
        let exited = child.wait(&turn.stop);
        tokio::pin!(output, exited);
        let (exit, (collected, last_words)) = tokio::select! {
            output = &mut output => (exited.await, output),
            // Where a daemon can get away with the pipes, do not wait on it for ever.
            exit = &mut exited => (exit, tokio::time::timeout(Duration::from_secs(10), output).await?),
        };
        drop(grant);

        if turn.stop.is_cancelled() {
            return Ok(Report::Abandon);
        }
        if script.must_wait() {
            workspace.publish().await?;
            return Ok(Report::Suspend);
        }
        // Before its status, since it may have died only because its stdout was closed.
        collected?;

        let said = if last_words.is_empty() { String::new() } else { format!(": {last_words}") };
        let how = format!("the command {exit}{said}");
        Ok(match exit {
            Exit::Status(0) => {
                workspace.publish().await?;
                Report::Complete { result: workspace.result().await?, message: None }
            }
            Exit::Status(TRY_AGAIN) => retry("exit_75", how),
            Exit::Signal(signal) => retry(&format!("signal_{signal}"), how),
            Exit::CannotStart(_) => retry("cannot_start", how),
            Exit::Status(status) => give_up(&format!("exit_{status}"), how),
        })
    }
}
