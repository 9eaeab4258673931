//! Reaching the descendants that have left the child's process group, as `timeout` and `setsid` do.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpid, getppid, kill_process};

/// A variable that every descendant inherits, by which it is found once its ancestors are dead.
pub(super) const MARK: &str = "PARLOR_MARK";

struct Process {
    id: Pid,
    parent: i32,
    /// Zero for some processes of the system's own, which `getpgid` cannot represent.
    group: i32,
}

impl Process {
    fn parse<'a>(id: Pid, mut fields: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut number = || fields.next()?.parse().ok();
        Some(Self { id, parent: number()?, group: number()? })
    }
}

/// On Linux, a process whose parent dies becomes ours, so not even a daemon gets away.
pub(super) fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
}

/// Leaves out the members of `except`, so that nothing is asked to stop twice.
pub(super) fn signal_descendants(signal: Signal, except: Option<Pid>) {
    let (own, except) = (getpid(), except.map(Pid::as_raw_pid));
    for process in families(|process| process.id == own, processes()) {
        if process.id != own && Some(process.group) != except {
            let _ = kill_process(process.id, signal);
        }
    }
}

/// Kills whatever carries `mark` or is in the group that this process's parent leads, and their
/// descendants. It spares that parent, and itself.
pub(super) fn kill_marked(mark: &str, patience: Duration) {
    let (entry, deadline) = (format!("{MARK}={mark}"), Instant::now() + patience);
    let Some(leader) = getppid() else { return };
    // Only at first: a dead member stays in its group until somebody reaps it.
    let mut group = Some(leader.as_raw_pid());
    while Instant::now() < deadline {
        let marked = marked_in_proc(&entry).unwrap_or_else(|| marked_in_ps(&entry));
        if marked.is_empty() && group.is_none() {
            return;
        }
        let is_root =
            |process: &Process| marked.contains(&process.id) || Some(process.group) == group;
        let mut others = processes();
        others.retain(|process| process.id != leader && process.id != getpid());
        for process in families(is_root, others) {
            let _ = kill_process(process.id, Signal::KILL);
        }
        group = None;
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The roots, followed by their descendants.
fn families(is_root: impl Fn(&Process) -> bool, processes: Vec<Process>) -> Vec<Process> {
    let (mut members, mut others): (Vec<_>, Vec<_>) = processes.into_iter().partition(is_root);
    let mut next = 0;
    while let Some(member) = members.get(next).map(|member| member.id.as_raw_pid()) {
        members.extend(others.extract_if(.., |other| other.parent == member));
        next += 1;
    }
    members
}

fn processes() -> Vec<Process> {
    processes_in_proc().unwrap_or_else(processes_in_ps)
}

fn processes_in_proc() -> Option<Vec<Process>> {
    let parse = |(id, stat): (Pid, Vec<u8>)| {
        // The name before this, in brackets, may hold anything.
        let stat = String::from_utf8_lossy(&stat);
        Process::parse(id, stat.rsplit_once(')')?.1.split_whitespace().skip(1))
    };
    Some(proc("stat")?.filter_map(parse).collect())
}

fn processes_in_ps() -> Vec<Process> {
    let parse = |(id, fields): (Pid, String)| Process::parse(id, fields.split_whitespace());
    ps(&["ax", "-o", "pid=", "-o", "ppid=", "-o", "pgid="]).into_iter().filter_map(parse).collect()
}

fn marked_in_proc(entry: &str) -> Option<Vec<Pid>> {
    let has_it = |all: &[u8]| all.split(|byte| *byte == 0).any(|one| one == entry.as_bytes());
    Some(proc("environ")?.filter(|(_, all)| has_it(all)).map(|(pid, _)| pid).collect())
}

fn marked_in_ps(entry: &str) -> Vec<Pid> {
    let marked =
        |(pid, line): (Pid, String)| line.split(' ').any(|word| word == entry).then_some(pid);
    ps(&["axeww", "-o", "pid=", "-o", "command="]).into_iter().filter_map(marked).collect()
}

/// One file of every process. None on a system with no `/proc`.
fn proc(file: &'static str) -> Option<impl Iterator<Item = (Pid, Vec<u8>)>> {
    std::fs::metadata("/proc/self/stat").ok()?;
    let read = move |entry: std::fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        Some((pid, std::fs::read(entry.path().join(file)).ok()?))
    };
    Some(std::fs::read_dir("/proc").ok()?.flatten().filter_map(read))
}

/// Each line's first column, which must be the id, and the rest.
fn ps(arguments: &[&str]) -> Vec<(Pid, String)> {
    // Not `output`: the thread that reaps may take the exit status first.
    let mut listing = Vec::new();
    let ps = Command::new("/bin/ps").args(arguments).stdout(Stdio::piped()).spawn();
    if let Some(mut stdout) = ps.ok().and_then(|ps| ps.stdout) {
        let _ = stdout.read_to_end(&mut listing);
    }
    let row = |line: &str| {
        let (pid, rest) = line.trim_start().split_once(' ')?;
        let pid = pid.parse().ok().filter(|pid| *pid > 0)?;
        Some((Pid::from_raw(pid)?, rest.to_owned()))
    };
    String::from_utf8_lossy(&listing).lines().filter_map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ps_finds_a_child_by_its_parent_and_by_its_mark() {
        let mark = format!("test-{}", std::process::id());
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "echo; read _"]).env(MARK, &mark);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();

        let pid = Pid::from_child(&child);
        let ours = families(|process| process.id == getpid(), processes_in_ps());
        assert!(ours.iter().any(|process| process.id == pid));
        assert_eq!(marked_in_ps(&format!("{MARK}={mark}")), [pid]);
        child.wait().unwrap();
    }
}
