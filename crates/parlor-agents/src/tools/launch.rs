//! Starting a server that speaks over its standard streams.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parlor_hub::board::words::headline;
use parlor_mcp::client::Link;
use parlor_mcp::lines::{Line, Lines};
use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStderr;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::{Launcher, Piped, Program};

/// How long a server has to leave by itself, once its input has closed.
const TO_LEAVE: Duration = Duration::from_secs(1);
const LOG_BYTES: u64 = 4 << 20;
const LONGEST_LINE: usize = 16 << 10;
const LAST_LINES: usize = 6;
const SECRET_NAMES: &[&str] = &["KEY", "TOKEN", "SECRET", "PASS", "AUTH", "CREDENTIAL", "DSN"];
/// A shorter value is taken for a setting, whatever its name.
const SHORTEST_SECRET: usize = 6;

pub(super) fn launch(launcher: &Launcher, table: &str, program: &Program) -> io::Result<Link> {
    let Piped { mut child, stdin, stdout, stderr } = launcher.spawn_piped(program, &[])?;
    let log = keep_log(stderr, launcher.folder.join(crate::log_path(table)), program.clone());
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

/// Blanks the values of the program's variables whose names suggest a secret.
pub(super) fn redact(program: &Program, text: &str) -> String {
    let is_secret = |name: &str| SECRET_NAMES.iter().any(|word| name.to_uppercase().contains(word));
    let secrets = program
        .env
        .iter()
        .filter(|(name, value)| is_secret(name) && value.len() >= SHORTEST_SECRET);
    secrets.fold(text.to_owned(), |text, (name, value)| text.replace(value, &format!("${name}")))
}

/// Gives the last lines.
async fn keep_log(stderr: ChildStderr, path: PathBuf, program: Program) -> String {
    let (mut lines, mut last, mut file) = (Lines::new(stderr, LONGEST_LINE), Vec::new(), None);
    while let Ok(Some(line)) = lines.next().await {
        let line = match line {
            Line::Whole(bytes) => redact(&program, String::from_utf8_lossy(&bytes).trim_end()),
            Line::TooLong => "[A very long line is left out.]".to_owned(),
        };
        // A log that cannot be written must not stop the server.
        let _ = append(&mut file, &path, &line).await;
        last.drain(..last.len().saturating_sub(LAST_LINES - 1));
        last.push(headline(&line, 200));
    }
    last.join(" | ")
}

async fn append(open: &mut Option<(File, u64)>, path: &Path, line: &str) -> io::Result<()> {
    if open.take_if(|(_, size)| *size > LOG_BYTES).is_some() {
        tokio::fs::rename(path, path.with_extension("log.1")).await?;
    }
    let (file, size) = match open {
        Some(open) => open,
        None => {
            tokio::fs::create_dir_all(path.parent().unwrap_or(path)).await?;
            let file = File::options().append(true).create(true).open(path).await?;
            let size = file.metadata().await?.len();
            open.insert((file, size))
        }
    };
    *size += line.len() as u64 + 1;
    file.write_all(format!("{line}\n").as_bytes()).await?;
    file.flush().await
}
