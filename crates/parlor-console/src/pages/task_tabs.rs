//! The lower half of a task's page.

use maud::{Markup, html};
use parlor_hub::board::Refusal;
use parlor_hub::board::words::headline;
use parlor_wire::{Event, Question, Task, Work};

use crate::fields::Fields;
use crate::schema::spelt;
use crate::session::Viewer;
use crate::view::words::{self, duration, millis};
use crate::view::{bits, exchange, icons, parts};

const EVENTS_ON_A_PAGE: u64 = 300;
const MOST_LISTED: usize = 100;

pub async fn show(
    viewer: &Viewer,
    query: &Fields,
    task: &Task,
    questions: &[Question],
    outline: &[Event],
) -> Result<Markup, Refusal> {
    let (calls, chosen) = (calls(outline), query.get("tab").unwrap_or_default());
    let steps: Vec<&Event> = outline.iter().filter(|event| event.kind == "step").collect();
    let content = match chosen {
        "calls" => list_calls(&calls),
        "steps" => list_steps(viewer, task, &steps).await?,
        "log" | "events" => record(viewer, query, task, chosen == "log").await?,
        _ => conversation(viewer, task, questions).await?,
    };
    let tabs = [
        ("", "Conversation", 0),
        ("steps", "Steps", steps.len()),
        ("calls", "Calls", calls.len()),
        ("log", "Log", 0),
        ("events", "Events", task.seq as usize),
    ];
    Ok(html! {
        section #record aria-label="Record" {
            nav.tabs.ruled aria-label="Parts of the record" {
                @for (name, label, number) in tabs {
                    (bits::tab(&Fields::default().with("tab", name).at(&format!("tasks/{}", task.id)), name == chosen, label, Some(number as u64)))
                }
            }
            div id={"tab-" (chosen)} { (content) }
        }
    })
}

async fn conversation(
    viewer: &Viewer,
    task: &Task,
    questions: &[Question],
) -> Result<Markup, Refusal> {
    let exchanges = viewer.operator.exchanges(vec![task.clone()]).await?;
    let unlisted = questions.len().saturating_sub(MOST_LISTED);
    Ok(html! {
        div.talk {
            @for one in &exchanges {
                (exchange::request(viewer, one))
                @if unlisted > 0 { p.muted { (unlisted) " earlier questions are under Events." } }
                (exchange::questions(viewer, &questions[unlisted..], None))
                @if exchange::has_reply(one) { (exchange::reply(viewer, one, false)) }
            }
        }
    })
}

/// Each call as it was last recorded, in the order in which they began.
fn calls(outline: &[Event]) -> Vec<&Work> {
    let mut calls: Vec<&Work> = Vec::new();
    for work in outline.iter().filter_map(|event| event.work.as_ref()) {
        match calls.iter_mut().find(|known| known.id == work.id && known.output.is_none()) {
            Some(known) => *known = work,
            None => calls.push(work),
        }
    }
    calls
}

fn list_calls(calls: &[&Work]) -> Markup {
    if calls.is_empty() {
        return bits::empty(
            icons::MODEL,
            "No calls",
            "Calls to models, tools and strangers are listed here.",
        );
    }
    html! {
        @for (at, work) in calls.iter().enumerate() {
            details.entry id={"call-" (at)} {
                summary {
                    span class={"mark " (if work.failed { "bad" } else { "work" })} title=(work.kind) { (icons::of_work(&work.kind)) }
                    strong { (work.name) }
                    span.clip.muted { @if work.failed { "Failed: " } (headline(work.output.as_ref().unwrap_or(&work.input), 140)) }
                    @if work.input_tokens > 0 || work.output_tokens > 0 {
                        span.figure { (words::compact(work.input_tokens)) " in, " (words::compact(work.output_tokens)) " out" }
                    }
                    span.figure { @if work.output.is_some() { (duration(work.took_ms as i64)) } @else { "no reply yet" } }
                }
                p.label { "Input" } (parts::verbatim(&work.input))
                @if let Some(output) = &work.output { p.label { "Output" } (parts::verbatim(output)) }
            }
        }
    }
}

async fn list_steps(viewer: &Viewer, task: &Task, steps: &[&Event]) -> Result<Markup, Refusal> {
    if steps.is_empty() {
        return Ok(bits::empty(
            icons::CHECK,
            "No steps",
            "What an agent saves during its turns is listed here.",
        ));
    }
    let keys: Vec<String> =
        steps.iter().take(MOST_LISTED).filter_map(|step| step.key.clone()).collect();
    let values = viewer.operator.steps(&task.id, &keys).await?;
    let can_retry = task.state.has_ended() && task.parent.is_none() && task.retried_as.is_none();
    Ok(html! {
        @for ((step, key), value) in steps.iter().zip(&keys).zip(values) {
            @let value = value.unwrap_or_default();
            details.entry id={"step-" (step.seq)} {
                summary {
                    span.mark.good { (icons::CHECK) } strong { (key) }
                    span.clip.muted { (headline(&spelt(&value), 140)) }
                    span.figure { "turn " (step.turn) } span.figure { (offset(task, step)) }
                }
                (parts::value(&value))
                @if can_retry {
                    (bits::task_form(viewer, &task.id, html! { (bits::hidden("from_step", key)) (bits::verb("retry", "Retry from this step", false)) }))
                }
            }
        }
        @if steps.len() > keys.len() { p.muted { "Later steps are under Events." } }
    })
}

fn offset(task: &Task, event: &Event) -> Markup {
    html! { time datetime=(event.at) { "+" (duration(millis(&event.at) - millis(&task.created_at))) } }
}

/// A page of events that ends at `until`, or at the latest.
async fn record(
    viewer: &Viewer,
    query: &Fields,
    task: &Task,
    is_log: bool,
) -> Result<Markup, Refusal> {
    let until =
        query.get("until").and_then(|seq| seq.parse().ok()).unwrap_or(task.seq).min(task.seq);
    let after = until.saturating_sub(EVENTS_ON_A_PAGE);
    let mut events =
        viewer.operator.events(&task.id, after, Some((until - after) as usize)).await?;
    let last = events.last().map_or(until, |event| event.seq);
    events.retain(|event| match is_log {
        true => matches!(event.kind.as_str(), "log" | "progress") || event.error.is_some(),
        false => !event.append,
    });
    let page = |until: u64, label: &str| {
        let href = query.with("until", &until.to_string()).at(&format!("tasks/{}", task.id));
        html! { p.more { a.button href=(href) data-swap { (label) } } }
    };
    Ok(html! {
        @if after > 0 { (page(after, "Earlier")) }
        @if events.is_empty() {
            (bits::empty(icons::TOOL, if after > 0 { "Nothing logged in this stretch" } else { "Nothing logged" }, "The agent’s log, progress messages and errors appear here."))
        } @else {
            ol.events.log[is_log] { @for event in &events { (line(task, event, is_log)) } }
        }
        @if last < task.seq { (page(last + EVENTS_ON_A_PAGE, "Later")) }
    })
}

fn line(task: &Task, event: &Event, is_log: bool) -> Markup {
    let tone = match event.kind.as_str() {
        _ if event.error.is_some() || event.work.as_ref().is_some_and(|it| it.failed) => "bad",
        "delivery" | "silent" | "expired" | "asked" | "paused" => "ask",
        "turn_started" => "run",
        "answered" | "step" => "good",
        "work" | "work_started" => "work",
        _ => "idle",
    };
    let text = words::visible(event.text.trim_end());
    html! {
        li id={"e-" (event.seq)} class=(tone) {
            (offset(task, event))
            @if !is_log { span.kind { (words::sentence_case(&event.kind)) } }
            div {
                p.plain {
                    @if event.kind == "log" { (text) } @else { (words::prose(&text)) }
                    @if let Some(other) = &event.other_task { " " a href={"tasks/" (other)} { "Open" } }
                }
                @if let Some(detail) = event.error.as_ref().and_then(|error| error.detail.as_ref()) { pre.code { (words::visible(detail)) } }
            }
        }
    }
}
