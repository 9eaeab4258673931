//! Child processes that die with the hub.
//!
//! Each runs under a supervisor, which is this same binary. The supervisor's standard input is a
//! socket to the hub, and the system closes that however the hub dies.

mod program;
mod supervisor;
mod tree;

use std::ffi::OsString;
use std::fmt;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

pub use program::Program;
use serde::{Deserialize, Serialize};
pub use supervisor::supervise_if_asked;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::process::{ChildStderr, ChildStdout};
use tokio_util::sync::CancellationToken;

/// How long a process has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// Every supervisor shares a lock on this file for as long as its processes live.
const LOCK: &str = "children.lock";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Exit {
    Status(i32),
    Signal(i32),
    CannotStart(String),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "exited with status {status}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::CannotStart(why) => write!(f, "could not be started: {why}"),
        }
    }
}

pub struct Launcher {
    /// The hub's own folder.
    pub(crate) folder: PathBuf,
    binary: PathBuf,
}

pub(crate) struct Launch<'a> {
    pub env: &'a [(&'static str, OsString)],
    pub stdin: Option<&'a Path>,
    pub stdout: Stdio,
    pub stderr: Stdio,
}

impl Launcher {
    /// Blocks until the last hub's processes are gone. The caller must own `folder`.
    pub fn open(folder: &Path) -> io::Result<Self> {
        File::options().append(true).create(true).open(folder.join(LOCK))?.lock()?;
        let launcher =
            Self { folder: std::path::absolute(folder)?, binary: std::env::current_exe()? };
        for leftovers in [launcher.scratch(), launcher.folder.join("bin")] {
            // Whatever cannot be removed is only wasted space.
            let _ = fs::remove_dir_all(&leftovers);
            fs::create_dir_all(&leftovers)?;
        }
        symlink(&launcher.binary, launcher.folder.join("bin/parlor"))?;
        Ok(launcher)
    }

    /// For files that last as long as one process.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.folder.join("scratch")
    }

    pub(crate) fn spawn(&self, program: &Program, launch: Launch<'_>) -> io::Result<Child> {
        let is_passed_on =
            |name: &str| ["HOME", "LANG", "LANGUAGE"].contains(&name) || name.starts_with("LC_");
        let inherited =
            std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_passed_on));
        let mut path = self.folder.join("bin").into_os_string();
        path.push(":");
        path.push(program.search_path().unwrap_or("/usr/bin:/bin".into()));

        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let mut command = tokio::process::Command::new(&self.binary);
        command
            .arg(supervisor::ARGUMENT)
            .arg(std::process::id().to_string())
            .arg(self.folder.join(LOCK))
            .arg(launch.stdin.unwrap_or(Path::new("/dev/null")))
            .args(&program.argv)
            .current_dir(&program.folder)
            .env_clear()
            .envs(inherited)
            .envs(&program.env)
            .envs(launch.env.iter().cloned())
            .env("PATH", path)
            .stdin(OwnedFd::from(theirs))
            .stdout(launch.stdout)
            .stderr(launch.stderr);
        Ok(Child {
            supervisor: command.spawn()?,
            line: UnixStream::from_std(ours)?,
            program: program.clone(),
        })
    }

    pub(crate) fn spawn_piped(
        &self,
        program: &Program,
        env: &[(&'static str, OsString)],
    ) -> io::Result<Piped> {
        let (stdin, theirs) = pipe::pipe()?;
        let from_line = Some(Path::new(supervisor::FROM_LINE));
        let launch =
            Launch { env, stdin: from_line, stdout: Stdio::piped(), stderr: Stdio::piped() };
        let mut child = self.spawn(program, launch)?;
        supervisor::send_input(&child.line, &theirs.into_blocking_fd()?)?;
        let streams = child.supervisor.stdout.take().zip(child.supervisor.stderr.take());
        let (stdout, stderr) = streams.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Piped { child, stdin, stdout, stderr })
    }

    /// Runs a program with `input` on its standard input. An error has the start of its stderr.
    pub async fn run(
        &self,
        program: &Program,
        input: &[u8],
        env: &[(&'static str, OsString)],
    ) -> Result<(), String> {
        let path = self.scratch().join(parlor_hub::new_token());
        let run = async {
            tokio::fs::write(&path, input).await?;
            let launch =
                Launch { env, stdin: Some(&path), stdout: Stdio::null(), stderr: Stdio::piped() };
            let mut child = self.spawn(program, launch)?;
            let stderr = child.supervisor.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
            let said = start_of(stderr, 2_000).await;
            io::Result::Ok((child.wait(&CancellationToken::new()).await, said))
        };
        let _cleanup = Scratch(path.clone());
        match run.await {
            Ok((Exit::Status(0), _)) => Ok(()),
            Ok((exit, said)) => {
                Err(format!("the command {exit}. {}", String::from_utf8_lossy(&said))
                    .trim()
                    .to_owned())
            }
            Err(error) => Err(format!("the command could not be started: {error}")),
        }
    }
}

/// A child that is spoken to over its standard streams. Its stderr must be read, or it will block.
pub(crate) struct Piped {
    pub child: Child,
    pub stdin: pipe::Sender,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

/// Reads the stream to its end, and keeps its first bytes.
pub(crate) async fn start_of(mut stream: impl AsyncRead + Unpin, bytes: usize) -> Vec<u8> {
    let mut start = Vec::new();
    // The exit status tells of any failure.
    let _ = (&mut stream).take(bytes as u64).read_to_end(&mut start).await;
    let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
    start
}

/// A file or folder that is removed when this is dropped.
pub(crate) struct Scratch(pub PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0).or_else(|_| fs::remove_dir_all(&self.0));
    }
}

/// Dropping it kills the process and all that it started.
pub(crate) struct Child {
    pub supervisor: tokio::process::Child,
    line: UnixStream,
    program: Program,
}

impl Child {
    /// Sends SIGTERM, and SIGKILL after `grace`. Asking again can only shorten that.
    pub async fn ask_to_stop(&mut self, grace: Duration) {
        // A supervisor that has gone needs no asking.
        let _ = self.line.write_all(&[grace.as_secs().min(255) as u8]).await;
    }

    pub async fn exited(&mut self) {
        let _ = self.supervisor.wait().await;
    }

    /// Returns once the process and all that it started are gone.
    pub async fn wait(mut self, stop: &CancellationToken) -> Exit {
        if stop.run_until_cancelled(self.exited()).await.is_none() {
            self.ask_to_stop(GRACE).await;
            self.exited().await;
        }
        let mut said = Vec::new();
        // The line stays open until the supervisor's watchdog has gone too.
        let _ = self.line.read_to_end(&mut said).await;
        match serde_json::from_slice(&said) {
            Ok(Exit::CannotStart(why)) => {
                Exit::CannotStart(self.program.check().err().unwrap_or(why))
            }
            Ok(exit) => exit,
            // The supervisor itself was killed, and its watchdog has killed the rest.
            Err(_) => Exit::Signal(9),
        }
    }
}
