//! How times, sizes, states and people are put into words.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use parlor_wire::{Actor, State, Worker};

use super::{Line, Tone};

/// A length of time in its largest fitting unit, such as `3h`.
pub fn brief(seconds: u64) -> String {
    match seconds {
        ..120 => format!("{seconds}s"),
        120..7_200 => format!("{}m", seconds / 60),
        7_200..172_800 => format!("{}h", seconds / 3_600),
        _ => format!("{}d", seconds / 86_400),
    }
}

/// `3h ago` or `in 5m`.
pub(super) fn relative(time: &str) -> String {
    let Ok(then) = time.parse::<Timestamp>() else { return time.to_owned() };
    match Timestamp::now().duration_since(then).as_secs() {
        0 => "just now".to_owned(),
        ahead @ ..0 => format!("in {}", brief(ahead.unsigned_abs())),
        behind => format!("{} ago", brief(behind.unsigned_abs())),
    }
}

pub fn local(time: &str, format: &str) -> String {
    let Ok(then) = time.parse::<Timestamp>() else { return time.to_owned() };
    then.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1024 => parlor_board::words::count(bytes, "byte"),
        1024..1_048_576 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.1} MiB", bytes as f64 / 1_048_576.0),
    }
}

pub fn state(state: State) -> Line {
    let tone = match state {
        State::Queued | State::Waiting => Tone::Alert,
        State::Running => Tone::Active,
        State::Completed => Tone::Good,
        State::Failed | State::Rejected => Tone::Bad,
        State::Canceled => Tone::Faint,
    };
    tone.of(state.to_string())
}

/// `owner (person, via api)`.
pub fn actor(actor: &Actor) -> String {
    match &actor.via {
        Some(door) => format!("{} ({}, via {door})", actor.name, actor.kind),
        None if actor.kind == actor.name => actor.name.clone(),
        None => format!("{} ({})", actor.name, actor.kind),
    }
}

pub fn worker(worker: &Worker) -> String {
    match &worker.version {
        Some(version) => format!("{}, version {version}", worker.name),
        None => worker.name.clone(),
    }
}
