//! Keeps a worker's process running, and its output in a log.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parlor_hub::board::words::span;
use parlor_hub::{Hub, Principal};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;

use crate::logs::{self, log_path};
use crate::process::{Exit, Launch, Launcher, Program};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A worker that ran this long was not crashing in a loop.
const STEADY: Duration = Duration::from_secs(30);
/// How long a worker that a reload replaces has to finish its turns.
const RETIREMENT: Duration = Duration::from_secs(30);

pub(crate) async fn keep(
    hub: Hub,
    launcher: Arc<Launcher>,
    agent: String,
    program: Program,
    retire: CancellationToken,
    abort: CancellationToken,
) {
    let (log, mut backoff) = (launcher.folder.join(log_path(&agent)), FIRST_BACKOFF);
    let grant = hub.grant(Principal::Worker(agent.clone()));
    let env = [
        ("PARLOR_URL", hub.fleet().edge.local_url.clone()),
        ("PARLOR_TOKEN", grant.token.clone()),
        ("PARLOR_AGENT", agent.clone()),
    ];
    let env = env.map(|(name, value)| (name, value.into()));
    let run = async || -> io::Result<Exit> {
        let (output, input) = io::pipe()?;
        let launch = Launch {
            env: &env,
            stdin: None,
            stdout: input.try_clone()?.into(),
            stderr: input.into(),
        };
        let mut child = launcher.spawn(&program, launch)?;
        let logged =
            tokio::spawn(copy_to_log(pipe::Receiver::from_owned_fd(output.into())?, log.clone()));
        if retire.run_until_cancelled(child.exited()).await.is_none() {
            child.ask_to_stop(RETIREMENT).await;
        }
        let exit = child.wait(&abort).await;
        let _ = tokio::time::timeout(Duration::from_secs(1), logged).await;
        Ok(exit)
    };
    loop {
        let started = Instant::now();
        let exit = run().await.unwrap_or_else(|error| Exit::CannotStart(error.to_string()));
        if retire.is_cancelled() {
            return;
        }
        if started.elapsed() >= STEADY {
            backoff = FIRST_BACKOFF;
        }
        let mut news =
            format!("The worker for {agent} {exit}; starting it again in {}.", span(backoff));
        if matches!(exit, Exit::Status(0)) && started.elapsed() < STEADY {
            news += " A worker must stay to serve: does it call its library's `run`?";
        }
        tracing::warn!("{news} Its log is {}.", log.display());
        logs::to_file(&log, format!("[parlor] {news}\n")).await;
        if retire.run_until_cancelled(tokio::time::sleep(backoff)).await.is_none() {
            return;
        }
        backoff = (backoff * 2).min(LONGEST_BACKOFF);
    }
}

async fn copy_to_log(mut output: pipe::Receiver, log: PathBuf) {
    let mut chunk = vec![0; 64 << 10];
    while let Ok(length @ 1..) = output.read(&mut chunk).await {
        logs::to_file(&log, &chunk[..length]).await;
    }
}
