use std::time::Duration;

use parlor_board::words::{count, headline, span};
use parlor_board::{Addressee, By, Closure, Event, Mishap, What, text_of};
use parlor_wire as wire;

use super::{actor, addressee, build, fate, fault, parts, state, worker};
use crate::time;

pub(crate) fn event(event: &Event) -> wire::Event {
    let (kind, text) = words(event);
    let mut shown = build!(wire::Event {
        task: event.task.to_string(),
        seq: event.seq,
        at: time::format(event.at),
        kind: kind.to_owned(),
        by: actor(&event.by),
        state: state(event.state),
        turn: event.turn,
        text: text,
    });
    match &event.what {
        What::Submitted(message) => shown.parts = parts(message.parts.clone()),
        What::TurnStarted(runner) => shown.worker = Some(worker(runner)),
        What::Crashed { fault: error, .. } => shown.error = Some(fault(error.clone())),
        What::Ended(end) => shown.error = end.fault.clone().map(fault),
        What::Artifact(chunk) => {
            shown.key = Some(chunk.name.clone());
            (shown.parts, shown.append) = (parts(chunk.parts.clone()), chunk.append);
        }
        What::Asked { question, .. } | What::Closed { question, .. } => {
            shown.question = Some(question.to_string());
        }
        What::Asking(Some(asking)) => shown.question = Some(asking.question.to_string()),
        What::ChildStarted { key, child, .. } | What::ChildEnded { key, child, .. } => {
            (shown.key, shown.other_task) = (Some(key.clone()), Some(child.to_string()));
        }
        What::Work(work) => {
            shown.work = Some(build!(wire::Work {
                id: work.id.clone(),
                kind: work.kind.clone(),
                name: work.name.clone(),
                input: work.input.clone(),
                output: work.output.clone(),
                failed: work.failed,
                took_ms: work.took_ms,
                input_tokens: work.input_tokens,
                output_tokens: work.output_tokens,
            }));
        }
        What::Retried(task) => shown.other_task = Some(task.to_string()),
        What::StepSaved(key)
        | What::Sleeping { key, .. }
        | What::HoldQueued(key)
        | What::HoldTaken(key)
        | What::HoldReleased(key) => shown.key = Some(key.clone()),
        _ => {}
    }
    shown
}

fn who(by: &By) -> String {
    by.via.as_ref().map_or_else(|| by.actor.to_string(), |via| format!("{} via {via}", by.actor))
}

fn words(event: &Event) -> (&'static str, String) {
    let (by, turn) = (&event.by, event.turn);
    match &event.what {
        What::Submitted(message) => (
            "submitted",
            format!("{} sent \"{}\"", who(by), headline(&text_of(&message.parts), 80)),
        ),
        What::TurnStarted(runner) => {
            let version = runner.version.as_ref().map(|version| format!(", version {version}"));
            (
                "turn_started",
                format!("turn {turn} started on {}{}", runner.name, version.unwrap_or_default()),
            )
        }
        What::Suspended => ("suspended", format!("turn {turn} ended, to wait")),
        What::Woke => ("woke", "the wait is over".to_owned()),
        What::Crashed { fault, retry_at, parked } => {
            let next = match retry_at {
                Some(time) => format!("trying again in {}", span(time.since(event.at))),
                None if *parked => "the agent is parked, so no attempt is spent".to_owned(),
                None => "no attempts are left".to_owned(),
            };
            ("crashed", format!("turn {turn} died: {}; {next}", headline(&fault.message, 300)))
        }
        What::Interrupted(why) => ("interrupted", format!("turn {turn} was given back: {why}")),
        What::Silent => {
            ("silent", format!("turn {turn} is alive, but has stopped reporting progress"))
        }
        What::Progress(text) => ("progress", text.clone()),
        What::Log(text) => ("log", text.clone()),
        What::StepSaved(key) => ("step", format!("saved the step `{key}`")),
        What::Artifact(chunk) => {
            let verb = if chunk.append { "added to" } else { "wrote" };
            ("artifact", format!("{verb} the artifact `{}`", chunk.name))
        }
        What::Usage(spend) => (
            "usage",
            format!(
                "used {}, at a cost of {}",
                count(spend.tokens, "token"),
                spend.cost as f64 / 1e6
            ),
        ),
        What::Asked { agent, prompt, addressee: to, .. } => {
            let to = if let Addressee::Task(task) = to {
                format!("task {}", task.short())
            } else {
                addressee(to)
            };
            ("asked", format!("{agent} asked {to}: \"{}\"", headline(&prompt.text, 300)))
        }
        What::Closed { closure, .. } => {
            let text = match closure {
                Closure::Answered(answer) => {
                    format!("{} answered \"{}\"", who(by), headline(&answer.text, 300))
                }
                Closure::Expired => "the question expired".to_owned(),
                Closure::Withdrawn => "the question was withdrawn".to_owned(),
            };
            (fate(closure), text)
        }
        What::Asking(Some(asking)) => (
            "input_required",
            format!("the caller has {} to answer", count(asking.open as u64, "question")),
        ),
        What::Asking(None) => {
            ("input_received", "the caller has nothing more to answer".to_owned())
        }
        What::ChildStarted { child, agent, .. } => {
            ("child_started", format!("started {agent} ({})", child.short()))
        }
        What::ChildEnded { child, agent, state, .. } => {
            ("child_ended", format!("{agent} ({}) ended as {}", child.short(), state.as_str()))
        }
        What::HoldQueued(name) => ("hold_queued", format!("joined the line for the hold `{name}`")),
        What::HoldTaken(name) => ("hold_taken", format!("took the hold `{name}`")),
        What::HoldReleased(name) => ("hold_released", format!("released the hold `{name}`")),
        What::Sleeping { until, .. } => {
            ("sleeping", format!("sleeps for {}", span(until.since(event.at))))
        }
        What::AwaitingRemote(words) => ("remote", format!("waits for {words}")),
        What::Work(work) => {
            let (kind, name) = (&work.kind, &work.name);
            let took = span(Duration::from_millis(work.took_ms));
            match &work.output {
                None => ("work_started", format!("called the {kind} {name}")),
                Some(why) if work.failed => {
                    ("work", format!("the {kind} {name} failed: {}", headline(why, 300)))
                }
                Some(_) => ("work", format!("the {kind} {name} answered in {took}")),
            }
        }
        What::Delivery { name, courier, mishap } => {
            let what = format!("the {courier} delivery `{name}`");
            let text = match mishap {
                Mishap::Retrying(why) => format!("{what} failed, and will be tried again: {why}"),
                Mishap::GaveUp(why) => format!("{what} was given up: {why}"),
                Mishap::Recovered => format!("{what} got through"),
            };
            ("delivery", text)
        }
        What::Paused => ("paused", format!("paused by {}", who(by))),
        What::Resumed => ("resumed", format!("resumed by {}", who(by))),
        What::Retried(task) => ("retried", format!("retried as {} by {}", task.short(), who(by))),
        What::Ended(end) => {
            let state = end.state.as_str();
            let text = match end.fault.as_ref().map(|fault| &fault.message).or(end.message.as_ref())
            {
                Some(why) => format!("{state}: {}", headline(why, 300)),
                None if by.via.is_some() => format!("{state} by {}", who(by)),
                None => state.to_owned(),
            };
            ("ended", text)
        }
    }
}
