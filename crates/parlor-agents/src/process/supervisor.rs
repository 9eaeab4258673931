//! The process between the hub and a child.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

use rustix::cmsg_space;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, setsid, wait};

use super::{Exit, tree};

pub(super) const ARGUMENT: &str = "__supervise";
/// In place of a path: the child's standard input comes as the first message on the line.
pub(super) const FROM_LINE: &str = "-";
const SWEEP: &str = "__sweep";
/// A process that will not die, such as one that changed its user, is given up on.
const PATIENCE: Duration = Duration::from_secs(5);

enum News {
    Exited(Exit),
    /// There are no more children to wait for.
    AllGone,
    /// Zero if the hub has died.
    Stop(Duration),
}

/// Runs as a supervisor, or as its watchdog's helper, if that is what this process was started for.
pub fn supervise_if_asked() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    let role = args.next()?;
    if role == SWEEP {
        tree::kill_marked(args.next()?.to_str()?, PATIENCE);
        return Some(ExitCode::SUCCESS);
    }
    (role == ARGUMENT).then_some(())?;
    // Away from the terminal, Ctrl-C reaches only the hub, which drains. And a program that would
    // prompt for a password fails, instead of being suspended.
    let _ = setsid();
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
    let stdin = if stdin == FROM_LINE { receive_input(line)? } else { File::open(stdin)?.into() };
    tree::adopt_orphans();
    let mark =
        format!("{}-{}", std::process::id(), UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos());
    let mut watchdog = watchdog(&lock, line, &mark)?;
    let group = Pid::from_child(&watchdog);
    let child = Command::new(program)
        .args(args)
        .env(tree::MARK, mark)
        .stdin(stdin)
        .process_group(group.as_raw_pid())
        .spawn()
        .inspect_err(|_| drop(watchdog.kill()))?;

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

pub(super) fn send_input(line: impl AsFd, input: &OwnedFd) -> io::Result<()> {
    let (mut space, inputs) = ([MaybeUninit::uninit(); cmsg_space!(ScmRights(1))], [input.as_fd()]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&inputs));
    sendmsg(line, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(())
}

fn receive_input(line: &UnixStream) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(line, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
    let input = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(mut inputs)) => inputs.next(),
        _ => None,
    };
    // The copy is closed on exec, so that the watchdog does not get it.
    input.ok_or(io::ErrorKind::UnexpectedEof)?.try_clone()
}

/// Leads the child's process group. If the supervisor is killed, alone or along with the hub, this
/// kills what is left. Until then it keeps the lock for the next hub, and the line for this one.
fn watchdog(lock: &File, line: &UnixStream, mark: &str) -> io::Result<Child> {
    let script = format!(r#"trap '' HUP INT TERM; read _; "$0" {SWEEP} "$1" 2>&-; kill -9 0"#);
    Command::new("/bin/sh")
        .args(["-c", &script])
        .arg(std::env::current_exe()?)
        .arg(mark)
        .stdin(Stdio::piped())
        .stdout(lock.try_clone()?)
        .stderr(line.as_fd().try_clone_to_owned()?)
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
