//! A task's events as stretches of time.

use parlor_wire::{Event, State, Task};

use super::bits::Look;
use super::words::millis;

#[derive(Debug, PartialEq)]
pub struct Stretch {
    pub from: i64,
    pub to: i64,
    /// A class that sets the colour.
    pub tone: &'static str,
    pub label: String,
    pub is_turn: bool,
}

/// The calls to one model, tool or stranger.
pub struct Calls {
    pub kind: String,
    pub name: String,
    pub stretches: Vec<Stretch>,
}

/// What a wait was for, from a `reason.kind` or from the kind of event that bounds it.
fn wait(cause: &str) -> Option<(&'static str, &'static str)> {
    Some(match cause {
        "question" | "answered" | "expired" => ("ask", "Question"),
        "children" | "child_ended" => ("wait", "Children"),
        "hold" | "hold_taken" => ("wait", "Hold"),
        "timer" | "sleeping" => ("wait", "Sleep"),
        "remote" => ("wait", "Stranger"),
        "dependency" => ("wait", "Dependency"),
        _ => return None,
    })
}

pub fn of(task: &Task, events: &[Event], now: i64) -> Vec<Stretch> {
    let runs: Vec<&[Event]> =
        events.chunk_by(|a, b| (a.state, a.turn) == (b.state, b.turn)).collect();
    let end = if task.state.has_ended() { millis(&task.since) } else { now };
    let mut stretches = Vec::new();
    for (at, run) in runs.iter().enumerate() {
        let (first, next) = (&run[0], runs.get(at + 1).map(|next| &next[0]));
        let before = at.checked_sub(1).map_or(&[][..], |at| runs[at]);
        let died = next.is_some_and(|next| next.kind == "crashed" || next.state == State::Failed);
        let (tone, label) = match first.state {
            State::Running if died => ("bad", format!("Turn {} failed", first.turn)),
            State::Running => ("run", format!("Turn {}", first.turn)),
            State::Queued if next.is_none() => ("idle", Look::of(task).label),
            State::Queued if first.kind == "crashed" => ("idle", "Back-off".to_owned()),
            State::Queued => ("idle", "Queued".to_owned()),
            State::Waiting => {
                let present =
                    task.reason.iter().filter(|_| next.is_none()).map(|it| it.kind.as_str());
                let within = next.into_iter().chain(run.iter().rev()).map(|it| it.kind.as_str());
                let begun = before.iter().rev().map(|it| it.kind.as_str());
                let begun = begun.filter(|kind| matches!(*kind, "sleeping" | "remote"));
                let unbegun = (first.turn == 0).then_some("dependency");
                let cause = present.chain(within).chain(begun).chain(unbegun).find_map(wait);
                let (tone, label) = cause.unwrap_or(("wait", "Waiting"));
                (tone, label.to_owned())
            }
            _ => break,
        };
        let (from, to) = (millis(&first.at), next.map_or(end, |next| millis(&next.at)));
        let is_turn = first.state == State::Running;
        if to > from || is_turn {
            stretches.push(Stretch { from, to: to.max(from), tone, label, is_turn });
        }
    }
    stretches
}

pub fn calls(events: &[Event], turns: &[Stretch]) -> Vec<Calls> {
    let mut all: Vec<Calls> = Vec::new();
    for (at, event) in events.iter().enumerate() {
        let Some(work) = &event.work else { continue };
        let is_end = |later: &Event| later.work.as_ref().is_some_and(|it| it.id == work.id);
        let time = millis(&event.at);
        let turn = turns.iter().rfind(|it| it.is_turn && it.from <= time);
        let (from, to) = match work.output {
            Some(_) => {
                let from = time.saturating_sub_unsigned(work.took_ms);
                (from.max(turn.map_or(time, |turn| turn.from)), time)
            }
            None if events[at + 1..].iter().any(is_end) => continue,
            None => (time, turn.map_or(time, |turn| turn.to.max(time))),
        };
        let tone = if work.failed { "bad" } else { "work" };
        let stretch = Stretch { from, to, tone, label: work.name.clone(), is_turn: false };
        match all.iter_mut().find(|it| (&it.kind, &it.name) == (&work.kind, &work.name)) {
            Some(known) => known.stretches.push(stretch),
            None => all.push(Calls {
                kind: work.kind.clone(),
                name: work.name.clone(),
                stretches: vec![stretch],
            }),
        }
    }
    all
}
