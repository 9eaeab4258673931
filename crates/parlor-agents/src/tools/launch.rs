//! Starting a server that speaks over its standard streams.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use parlor_hub::board::words::headline;
use parlor_mcp::client::Link;
use parlor_mcp::lines::{Line, Lines};
use tokio::process::ChildStderr;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::logs::{self, log_path};
use crate::process::{Launcher, Piped, Program};

/// How long a server has to leave by itself, once its input has closed.
const TO_LEAVE: Duration = Duration::from_secs(1);
const LONGEST_LINE: usize = 16 << 10;
const LAST_LINES: usize = 6;

pub(super) fn launch(launcher: &Launcher, table: &str, program: &Program) -> io::Result<Link> {
    let Piped { mut child, stdin, stdout, stderr } = launcher.spawn_piped(program, &[])?;
    let log = keep_log(stderr, launcher.folder.join(log_path(table)), program.clone());
    let unwanted = CancellationToken::new();
    let wanted = unwanted.clone().drop_guard();
    let exit = async move {
        unwanted.run_until_cancelled(child.exited()).await;
        let _ = timeout(TO_LEAVE, child.exited()).await;
        child.wait(&unwanted).await
    };
    let life = tokio::spawn(async { tokio::join!(exit, log) });
    let last_words = async move {
        drop(wanted);
        match life.await {
            Ok((exit, said)) if said.is_empty() => format!("the server {exit}"),
            Ok((exit, said)) => format!("the server {exit}, after saying: {said}"),
            Err(_) => "the server stopped".to_owned(),
        }
    };
    Ok(Link::stdio(stdin, stdout, last_words))
}

/// Gives the last lines.
async fn keep_log(stderr: ChildStderr, path: PathBuf, program: Program) -> String {
    let (mut lines, mut last) = (Lines::new(stderr, LONGEST_LINE), Vec::new());
    while let Ok(Some(line)) = lines.next().await {
        let line = match line {
            Line::Whole(bytes) => program.redact(String::from_utf8_lossy(&bytes).trim_end()),
            Line::TooLong => "[A very long line is left out.]".to_owned(),
        };
        logs::to_file(&path, format!("{line}\n")).await;
        last.drain(..last.len().saturating_sub(LAST_LINES - 1));
        last.push(headline(&line, 200));
    }
    last.join(" | ")
}
