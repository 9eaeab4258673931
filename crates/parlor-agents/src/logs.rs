//! Where the output of child processes goes: to a task's log, or to a file for those that outlast one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parlor_hub::board::words::headline;
use parlor_hub::local::LocalTurn;
use parlor_wire::frames::Report;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;

const LOG_CHUNK: usize = 16 << 10;
/// A file is moved aside at this size, and one old one is kept.
const FILE_BYTES: u64 = 10 << 20;

/// The log of a worker or a tool server, under the hub's own folder.
pub fn log_path(name: &str) -> PathBuf {
    PathBuf::from("logs").join(format!("{name}.log"))
}

/// A full disk loses the log, and must not also stop the process.
pub(crate) async fn to_file(log: &Path, bytes: impl Into<Vec<u8>>) {
    let (log, bytes) = (log.to_owned(), bytes.into());
    let _ = tokio::task::spawn_blocking(move || append(&log, &bytes)).await;
}

fn append(log: &Path, bytes: &[u8]) -> io::Result<()> {
    match fs::metadata(log) {
        Ok(known) if known.len() >= FILE_BYTES => fs::rename(log, log.with_extension("log.1"))?,
        Ok(_) => {}
        Err(_) => fs::create_dir_all(log.parent().unwrap_or(log))?,
    }
    File::options().append(true).create(true).open(log)?.write_all(bytes)
}

/// Sends whole lines to the task's log, and gives the last one.
pub(crate) async fn to_task(turn: &LocalTurn, mut stderr: ChildStderr) -> String {
    let (mut unsent, mut last_line) = (Vec::with_capacity(LOG_CHUNK), String::new());
    loop {
        let room = (LOG_CHUNK - unsent.len()) as u64;
        let is_over = !matches!((&mut stderr).take(room).read_buf(&mut unsent).await, Ok(1..));
        let whole = match unsent.iter().rposition(|byte| *byte == b'\n') {
            Some(end) if !is_over => end + 1,
            None if !is_over && unsent.len() < LOG_CHUNK => continue,
            _ => unsent.len(),
        };
        let text = String::from_utf8_lossy(&unsent[..whole]).trim_end().to_owned();
        unsent.drain(..whole);
        if let Some(line) = text.lines().next_back() {
            last_line = headline(line, 300);
            // Waiting for the commit slows a flood down, and gathers it into fewer events.
            let _ = turn.stop.run_until_cancelled(turn.request(Report::Log { text })).await;
        }
        if is_over {
            return last_line;
        }
    }
}
