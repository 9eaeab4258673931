//! Between the stored types and those of the API.

mod event;
mod reason;

pub(crate) use event::event;
use parlor_board::{
    Addressee, Answer, By, Closure, Content, Fault, Form, Part, Question, Refusal, Runner, State,
    Task, Transcript,
};
use parlor_wire::{self as wire, frames::TaskResult};
pub(crate) use reason::{Standing, Standings};

use crate::time;

/// Builds a wire type, which other crates cannot do with a literal since it may gain fields.
macro_rules! build {
    ($type:ty { $($field:ident: $value:expr),* $(,)? }) => {{
        let mut built = <$type>::default();
        $(built.$field = $value;)*
        built
    }};
}
pub(crate) use build;

pub fn error(refusal: &Refusal) -> wire::Error {
    let code = refusal.kind.as_str().to_owned();
    wire::Error { code, message: refusal.message.clone(), hint: refusal.hint.clone() }
}

pub fn stored_part(part: wire::Part) -> Part {
    let content = match part.content {
        wire::Content::Text(text) => Content::Text(text),
        wire::Content::Data(data) => Content::Data(data),
        wire::Content::Bytes(bytes) => Content::Bytes(bytes),
        wire::Content::Url(url) => Content::Url(url),
        wire::Content::Blob(wire::Blob { id, size }) => Content::Blob { id, size },
    };
    Part { media_type: part.media_type, name: part.name, ..Part::new(content) }
}

pub fn parts(parts: Vec<Part>) -> Vec<wire::Part> {
    let part = |part: Part| {
        let mut shown = wire::Part::new(match part.content {
            Content::Text(text) => wire::Content::Text(text),
            Content::Data(data) => wire::Content::Data(data),
            Content::Bytes(bytes) => wire::Content::Bytes(bytes),
            Content::Url(url) => wire::Content::Url(url),
            Content::Blob { id, size } => wire::Content::Blob(wire::Blob { id, size }),
        });
        (shown.media_type, shown.name) = (part.media_type, part.name);
        shown
    };
    parts.into_iter().map(part).collect()
}

pub(crate) fn stored_fault(wire::Fault { code, message, detail, .. }: wire::Fault) -> Fault {
    Fault { code, message, detail }
}

fn fault(Fault { code, message, detail }: Fault) -> wire::Fault {
    build!(wire::Fault { code: code, message: message, detail: detail })
}

pub(crate) fn actor(by: &By) -> wire::Actor {
    build!(wire::Actor {
        kind: by.actor.kind().to_owned(),
        name: by.actor.to_string(),
        via: by.via.clone()
    })
}

fn worker(runner: &Runner) -> wire::Worker {
    build!(wire::Worker { name: runner.name.clone(), version: runner.version.clone() })
}

pub(crate) fn state(state: State) -> wire::State {
    match state {
        State::Queued => wire::State::Queued,
        State::Running => wire::State::Running,
        State::Waiting => wire::State::Waiting,
        State::Completed => wire::State::Completed,
        State::Failed => wire::State::Failed,
        State::Canceled => wire::State::Canceled,
        State::Rejected => wire::State::Rejected,
    }
}

fn last_fault(task: &Task) -> Option<wire::Fault> {
    task.end().map_or(&task.attempts.last_fault, |end| &end.fault).clone().map(fault)
}

/// What even a stranger may see of a task in a list.
pub(crate) fn outside_of(task: &Task) -> wire::Task {
    build!(wire::Task {
        id: task.id.to_string(),
        agent: task.agent.clone(),
        thread: task.thread.to_string(),
        state: state(task.state()),
        caller: actor(&task.caller),
        title: task.title.clone(),
        created_at: time::format(task.created_at),
        since: time::format(task.since),
        seq: task.seq,
        turns: task.attempts.turns,
        priority: task.priority,
        deadline: task.deadline.map(time::format),
        after: task.links.after.iter().map(ToString::to_string).collect(),
        progress: task.progress.clone(),
        message: task.end().and_then(|end| end.message.clone()),
    })
}

/// A task as an operator's lists give it.
pub(crate) fn task(task: &Task, standings: &Standings) -> wire::Task {
    let spend = if task.lineage.is_none() { task.tree.spend } else { task.used.spend };
    let usage = wire::Usage::new(spend.tokens, spend.cost as f64 / 1e6);
    let mut shown = outside_of(task);
    shown.reason = standings
        .reason(task)
        .map(|(kind, text)| build!(wire::Reason { kind: kind.as_str().to_owned(), text: text }));
    shown.parent = task.parent().map(|id| id.to_string());
    shown.children = task.children.total;
    shown.retry_of = task.links.retry_of.map(|id| id.to_string());
    shown.retried_as = task.links.retried_as.map(|id| id.to_string());
    shown.holds = task.holds.clone();
    shown.worker = task.turn().map(|turn| worker(&turn.runner));
    shown.usage = (spend != Default::default()).then_some(usage);
    shown.error = last_fault(task);
    shown
}

pub(crate) fn artifacts(transcript: Transcript) -> Vec<wire::Artifact> {
    let artifacts = transcript.artifacts.into_iter();
    artifacts
        .map(|artifact| {
            build!(wire::Artifact { name: artifact.name, parts: parts(artifact.parts) })
        })
        .collect()
}

pub(crate) fn result(task: &Task, transcript: Transcript) -> TaskResult {
    build!(TaskResult {
        task: task.id.to_string(),
        agent: task.agent.clone(),
        state: state(task.state()),
        text: transcript.text(),
        artifacts: artifacts(transcript),
        message: task.end().and_then(|end| end.message.clone()),
        error: last_fault(task),
    })
}

pub(crate) fn answer(answer: Answer) -> wire::Answer {
    build!(wire::Answer {
        by: actor(&answer.by),
        at: time::format(answer.at),
        text: answer.text,
        data: answer.data,
        attachments: parts(answer.attachments),
    })
}

fn addressee(addressee: &Addressee) -> String {
    match addressee {
        Addressee::Caller(caller) => caller.to_string(),
        Addressee::Operators => "operators".to_owned(),
        Addressee::Task(task) => format!("task {task}"),
    }
}

fn fate(closure: &Closure) -> &'static str {
    match closure {
        Closure::Answered(_) => "answered",
        Closure::Expired => "expired",
        Closure::Withdrawn => "withdrawn",
    }
}

pub(crate) fn question(question: Question) -> wire::Question {
    build!(wire::Question {
        id: question.id.to_string(),
        task: question.task.to_string(),
        to: addressee(&question.addressee),
        state: question.closure.as_ref().map_or("open", fate).to_owned(),
        asked_at: time::format(question.asked_at),
        deadline: question.deadline.map(time::format),
        choices: question.prompt.form.choices(),
        approval: question.prompt.form == Form::Approval,
        auth: question.prompt.auth,
        schema: if let Form::Schema(schema) = question.prompt.form { Some(schema) } else { None },
        text: question.prompt.text,
        agent: question.agent,
        key: question.key,
        answer: if let Some(Closure::Answered(given)) = question.closure {
            Some(answer(*given))
        } else {
            None
        },
    })
}
