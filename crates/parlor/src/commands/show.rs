//! `show`: all that the board knows of one task.

use std::collections::HashMap;

use parlor_board::words::count;
use parlor_sdk::Client;
use parlor_wire::{Event, Fault, Question, State, Task};
use serde::Serialize;

use super::board::latest;
use super::paging::PAGE;
use super::{question, results};
use crate::args::Format;
use crate::exit::{Failure, Outcome, Status};
use crate::ui::Stream::Out;
use crate::ui::{Line, Page, Tone, print_json, words};

#[derive(Serialize)]
struct Record {
    #[serde(flatten)]
    task: Task,
    /// Every question, open or not.
    asked: Vec<Question>,
    tree: Vec<Task>,
    events: Vec<Event>,
}

pub async fn show(task: &str, format: Format) -> Outcome {
    let client = Client::new()?;
    let task = client.get(task).await?;
    let (asked, tree) = (client.questions(&task.id).await?, client.tree(&task.id).await?);
    let mut record = Record { events: events(&client, &task).await?, task, asked, tree };
    if let Some(error) = record.task.error.as_mut().filter(|error| error.detail.is_none()) {
        // Only events keep tracebacks.
        let faults = record.events.iter().rev().filter_map(|event| event.error.as_ref());
        let mut same = faults.take_while(|fault| fault.code == error.code);
        error.detail = same.find_map(|fault| fault.detail.clone());
    }
    if format.json {
        print_json(&record)?;
        return Ok(Status::DONE);
    }

    let (mut page, task) = (Page::new(Out), &record.task);
    summary(&mut page, task);
    if record.tree.len() > 1 {
        draw_tree(page.heading("Tree"), &record.tree, &task.id);
    }
    if !record.asked.is_empty() {
        page.heading("Questions");
        record.asked.iter().for_each(|question| exchange(&mut page, &client, question));
    }
    if let Some(error) = &task.error {
        fault(page.heading(if task.state.has_ended() { "Error" } else { "Latest error" }), error);
    }
    for artifact in &task.artifacts {
        let name = &artifact.name;
        page.heading(&if name == "result" { "Result".into() } else { format!("Result: {name}") });
        for part in &artifact.parts {
            page.item("  ", results::describe(&client, part));
        }
    }
    timeline(page.heading("Timeline"), &record.events);
    page.print()?;
    Ok(Status::DONE)
}

/// Up to the task's latest, and so an end even for one that never stops talking.
pub async fn events(client: &Client, task: &Task) -> Result<Vec<Event>, Failure> {
    let (mut events, mut seen) = (Vec::new(), 0);
    while seen < task.seq {
        let page = client.events(&task.id, seen).await?;
        seen = page.last().map_or(task.seq, |event| event.seq);
        events.extend(page);
    }
    Ok(events)
}

fn summary(page: &mut Page, task: &Task) {
    let heading = Tone::Strong.of(format!("Task {}", task.id));
    page.row(heading.then("  ").then(words::state(task.state)));
    let id = |id: &String| Out.id(id);
    let list = |items: Vec<String>| (!items.is_empty()).then(|| items.join(", "));
    let moment = |time: &String| match Out.is_terminal() {
        true => format!("{} ({})", words::local(time, "%F %T"), Out.when(time)),
        false => time.clone(),
    };
    let spent = task.usage.map(|usage| match (count(usage.tokens, "token"), usage.cost) {
        (tokens, 0.0) => tokens,
        (tokens, cost) => format!("{tokens}, cost {}", (cost * 1e6).round() / 1e6),
    });
    let is_live = !task.state.has_ended();
    let facts = [
        ("Agent", Some(task.agent.clone())),
        ("Request", Some(task.title.clone())),
        ("Reason", task.reason.as_ref().map(|reason| format!("{}: {}", reason.kind, reason.text))),
        ("Progress", task.progress.clone().filter(|_| is_live)),
        ("Message", task.message.clone()),
        ("Caller", Some(words::actor(&task.caller))),
        ("Thread", Some(task.thread.clone())),
        ("Created", Some(moment(&task.created_at))),
        (if is_live { "Since" } else { "Ended" }, Some(moment(&task.since))),
        ("Deadline", task.deadline.as_ref().map(moment)),
        ("Priority", (task.priority != 0).then(|| task.priority.to_string())),
        ("Worker", task.worker.as_ref().map(words::worker)),
        ("Holds", list(task.holds.clone())),
        ("After", list(task.after.iter().map(id).collect())),
        ("Parent", task.parent.as_ref().map(id)),
        ("Retry of", task.retry_of.as_ref().map(id)),
        ("Retried as", task.retried_as.as_ref().map(id)),
        ("Spent", spent),
    ];
    for (label, value) in facts {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            page.item(Tone::Faint.of(format!("  {label:12}")), value);
        }
    }
}

fn draw_tree(page: &mut Page, tree: &[Task], shown: &str) {
    let mut children: HashMap<Option<&str>, Vec<&Task>> = HashMap::new();
    for task in tree {
        children.entry(task.parent.as_deref()).or_default().push(task);
    }
    let roots = children.remove(&None).unwrap_or_default();
    // Each entry is a task, the branch that leads to it, and the trunk that its children hang from.
    let mut pending: Vec<_> =
        roots.into_iter().map(|root| (root, String::new(), String::new())).collect();
    while let Some((task, branch, trunk)) = pending.pop() {
        let tone = if task.id == shown { Tone::Strong } else { Tone::Plain };
        let name = tone.of(format!("{} {} ", Out.id(&task.id), task.agent));
        let line = Tone::Faint.of(format!("  {branch}")).then(name).then(words::state(task.state));
        page.cut_row(line.add(Tone::Faint, format!("  {}", latest(task))));
        let below = children.remove(&Some(&task.id)).unwrap_or_default();
        for (from_end, child) in below.into_iter().rev().enumerate() {
            let (fork, stem) =
                if from_end == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            pending.push((child, format!("{trunk}{fork}"), format!("{trunk}{stem}")));
        }
    }
    if tree.len() >= PAGE {
        page.item("  ", Tone::Faint.of(format!("Only the first {PAGE} tasks are drawn.")));
    }
}

fn exchange(page: &mut Page, client: &Client, question: &Question) {
    let id = Out.id(&question.id);
    page.item(
        "  ",
        Tone::Faint.of(format!("{id}  {} asked: ", question.agent)).then(&question.text),
    );
    if question.state == "open" {
        question::terms(page, question, "    ");
    }
    page.item("    ", question::fate(question));
    for part in question.answer.iter().flat_map(|answer| &answer.attachments) {
        page.item("    ", results::describe(client, part));
    }
}

fn fault(page: &mut Page, fault: &Fault) {
    let label = format!("{}: ", fault.code);
    let message = fault.message.strip_prefix(&label).unwrap_or(&fault.message);
    page.item("  ", Tone::Bad.of(&label).then(message));
    // A traceback is laid out already.
    for line in Tone::Faint.of(fault.detail.as_deref().unwrap_or_default()).wrap(None) {
        if !line.is_empty() {
            page.row(Line::from("    ").then(line));
        }
    }
}

pub fn timeline(page: &mut Page, events: &[Event]) {
    let events: Vec<&Event> = events.iter().filter(|event| is_news(event)).collect();
    let widest = events.iter().map(|event| event.kind.len() + 2).max().unwrap_or(0);
    let stream = page.stream();
    let day = |event: &Event| words::local(&event.at, "%F");
    let mut today = events.first().map(|event| day(event));
    for event in events {
        if stream.is_terminal() && today.replace(day(event)) != Some(day(event)) {
            page.item("  ", Tone::Faint.of(day(event)));
        }
        let time = Tone::Faint.of(format!("  {}  ", stream.clock(&event.at)));
        page.item(time.then(kind(event).pad(widest)), &event.text);
    }
}

/// False for bookkeeping, and for the later pieces of a streamed artifact.
pub fn is_news(event: &Event) -> bool {
    !event.append && !matches!(event.kind.as_str(), "input_required" | "input_received")
}

pub fn kind(event: &Event) -> Line {
    let tone = match event.kind.as_str() {
        "ended" if event.state == State::Completed => Tone::Good,
        "answered" => Tone::Good,
        "ended" | "crashed" | "expired" => Tone::Bad,
        "asked" | "silent" | "paused" | "interrupted" | "hold_queued" => Tone::Alert,
        "progress" => Tone::Active,
        _ => Tone::Faint,
    };
    tone.of(&event.kind)
}
