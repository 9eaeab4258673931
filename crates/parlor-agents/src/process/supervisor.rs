//! The process between the hub and a child.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, wait};

use super::{Exit, tree};

pub(super) const ARGUMENT: &str = "__supervise";
/// A process that will not die, such as one that changed its user, is given up on.
const PATIENCE: Duration = Duration::from_secs(5);

enum News {
    Exited(Exit),
    /// There are no more children to wait for.
    AllGone,
    /// Zero if the hub has died.
    Stop(Duration),
}

/// Runs as a supervisor if that is what this process was started for.
pub fn supervise_if_asked() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    (args.next()? == ARGUMENT).then_some(())?;
    let run = || -> io::Result<()> {
        let line = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let exit = supervise(&line, &args.collect::<Vec<_>>());
        Ok(serde_json::to_writer(
            &line,
            &exit.unwrap_or_else(|error| Exit::CannotStart(error.to_string())),
        )?)
    };
    Some(if run().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn supervise(line: &UnixStream, args: &[OsString]) -> io::Result<Exit> {
    let [hub, lock, stdin, program, args @ ..] = args else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let lock = File::open(lock)?;
    lock.lock_shared()?;
    // If the hub is still alive now, the next hub will wait for this lock.
    if hub.to_str() != Some(&parent_id().to_string()) {
        return Err(io::Error::other("the hub has gone"));
    }
    tree::adopt_orphans();
    let watchdog = watchdog(&lock)?;
    let group = Pid::from_child(&watchdog);
    let child = Command::new(program)
        .args(args)
        .stdin(File::open(stdin)?)
        .process_group(group.as_raw_pid())
        .spawn()?;

    let (sender, news) = mpsc::channel();
    let (orders, reaped, child) = (line.try_clone()?, sender.clone(), Pid::from_child(&child));
    thread::Builder::new().spawn(move || listen(orders, &sender))?;
    thread::Builder::new().spawn(move || reap(child, &reaped))?;
    let exit = await_exit(&news, group);
    if exit.is_none() {
        tree::signal_descendants(Signal::KILL, None);
    }
    let _ = kill_process_group(group, Signal::KILL);
    let deadline = Instant::now() + PATIENCE;
    while !matches!(news.recv_timeout(Duration::from_millis(10)), Ok(News::AllGone))
        && Instant::now() < deadline
    {
        tree::signal_descendants(Signal::KILL, None);
    }
    Ok(exit.unwrap_or(Exit::Signal(Signal::KILL.as_raw())))
}

/// Leads the child's process group, and kills it if the supervisor is killed along with the hub,
/// as by `pkill -9 parlor`. It keeps the lock until then.
fn watchdog(lock: &File) -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", "trap '' HUP INT TERM; read _; kill -9 0"])
        .stdin(Stdio::piped())
        .stdout(lock.try_clone()?)
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
}

/// None if the child outlasted its grace.
fn await_exit(news: &Receiver<News>, group: Pid) -> Option<Exit> {
    let mut deadline: Option<Instant> = None;
    loop {
        let next = match deadline {
            Some(deadline) => {
                news.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
            }
            None => news.recv().ok(),
        };
        match next? {
            News::Exited(exit) => return Some(exit),
            News::Stop(grace) if !grace.is_zero() => {
                if deadline.is_none() {
                    tree::signal_descendants(Signal::TERM, Some(group));
                    let _ = kill_process_group(group, Signal::TERM);
                }
                deadline = deadline.into_iter().chain([Instant::now() + grace]).min();
            }
            News::Stop(_) | News::AllGone => return None,
        }
    }
}

fn listen(mut line: UnixStream, news: &Sender<News>) {
    let mut seconds = [0];
    while line.read_exact(&mut seconds).is_ok() {
        let _ = news.send(News::Stop(Duration::from_secs(seconds[0].into())));
    }
    let _ = news.send(News::Stop(Duration::ZERO));
}

fn reap(child: Pid, news: &Sender<News>) {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == child => {
                let signal = || Exit::Signal(status.terminating_signal().unwrap_or_default());
                let _ =
                    news.send(News::Exited(status.exit_status().map_or_else(signal, Exit::Status)));
            }
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(_) => break,
        }
    }
    let _ = news.send(News::AllGone);
}
