//! Reaching the descendants that have left the child's process group, as `timeout` and `setsid` do.

use std::process::Command;

use rustix::process::{Pid, Signal, getpgid, getpid, kill_process};

/// On Linux, a process whose parent dies becomes ours, so not even a daemon gets away.
pub(super) fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
}

/// Leaves out the members of `except`, so that nothing is asked to stop twice.
pub(super) fn signal_descendants(signal: Signal, except: Option<Pid>) {
    let processes = from_proc().unwrap_or_else(from_ps);
    let mut parents = vec![getpid().as_raw_pid()];
    while let Some(parent) = parents.pop() {
        for (child, _) in processes.iter().filter(|(_, its_parent)| *its_parent == parent) {
            parents.push(*child);
            if let Some(pid) = Pid::from_raw(*child)
                .filter(|pid| except.is_none() || getpgid(Some(*pid)).ok() != except)
            {
                let _ = kill_process(pid, signal);
            }
        }
    }
}

/// Every process, with its parent.
fn from_proc() -> Option<Vec<(i32, i32)>> {
    let read = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name before this, in brackets, may hold anything.
        let parent = String::from_utf8_lossy(&stat)
            .rsplit_once(')')?
            .1
            .split_whitespace()
            .nth(1)?
            .parse()
            .ok()?;
        Some((pid, parent))
    };
    let found: Vec<_> = std::fs::read_dir("/proc").ok()?.flatten().filter_map(read).collect();
    (!found.is_empty()).then_some(found)
}

fn from_ps() -> Vec<(i32, i32)> {
    // Not `output`: the thread that reaps may take the exit status first.
    let mut listing = String::new();
    let ps = Command::new("/bin/ps")
        .args(["-A", "-o", "pid=", "-o", "ppid="])
        .stdout(std::process::Stdio::piped())
        .spawn();
    if let Some(mut stdout) = ps.ok().and_then(|ps| ps.stdout) {
        let _ = std::io::Read::read_to_string(&mut stdout, &mut listing);
    }
    let pair = |line: &str| {
        let mut numbers = line.split_whitespace().map(|number| number.parse().ok());
        Some((numbers.next()??, numbers.next()??))
    };
    listing.lines().filter_map(pair).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ps_lists_this_process_with_its_parent() {
        let ours = (std::process::id() as i32, std::os::unix::process::parent_id() as i32);
        assert!(from_ps().contains(&ours));
    }
}
