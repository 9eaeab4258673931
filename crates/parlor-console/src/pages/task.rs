//! One task: why it is where it is, its tree in time, and all that it said and did.

use axum::extract::Path;
use maud::{Markup, html};
use parlor_hub::board::words::count;
use parlor_wire::{Event, Question, State, Task, Why};

use super::task_tabs;
use crate::fields::Fields;
use crate::reply::Page;
use crate::session::Viewer;
use crate::view::bits::{self, Look};
use crate::view::question::{self, Setting};
use crate::view::shell::Shell;
use crate::view::{help, icons, timeline, words};

/// Of each task in the timeline.
const EVENTS_DRAWN: usize = 500;

pub async fn page(viewer: Viewer, Path(id): Path<String>, query: Fields) -> Page {
    let operator = &viewer.operator;
    let task = operator.summary(&id).await?;
    let (why, tree, mut questions) = tokio::try_join!(
        operator.why(&task.id),
        operator.family(&task.id, timeline::MOST_ROWS),
        operator.questions(&task.id)
    )?;
    let rows = timeline::choose(&tree, &task);
    let ids: Vec<String> = rows.iter().map(|(_, task)| task.id.clone()).collect();
    let outlines = operator.outlines(&ids, EVENTS_DRAWN).await?;
    let outline = ids.iter().position(|id| *id == task.id).and_then(|at| outlines.get(at));
    let asked = awaited_question(&viewer, &why).await;
    questions.retain(|other| asked.as_ref().is_none_or(|asked| asked.id != other.id));
    let tabs =
        task_tabs::show(&viewer, &query, &task, &questions, outline.map_or(&[], Vec::as_slice))
            .await?;

    let delivery = outline.and_then(|events| events.iter().rfind(|event| event.kind == "delivery"));
    let delivery = delivery.filter(|event| !event.text.ends_with("got through"));
    let parent = tree.iter().find(|other| Some(&other.id) == task.parent.as_ref());
    let bar = html! {
        nav.crumbs aria-label="Path" {
            a href="./" { "Board" } (icons::CHEVRON)
            @if let Some(parent) = parent { a.clip href={"tasks/" (parent.id)} { (words::title(parent)) } (icons::CHEVRON) }
            span.id { (words::short(&task.id)) }
        }
        div.push { (actions(&viewer, &task)) }
    };
    let content = html! {
        div.split {
            div.flow {
                div.heading { h1 { (words::title(&task)) } span #state { (Look::of(&task).pill()) } }
                @if task.state != State::Completed { (explain(&viewer, &task, &why, &tree, asked.as_ref())) }
                @if let Some(event) = delivery { p.callout.ask #delivery { (words::prose(&event.text.replacen("the", "The", 1))) } }
                section.panel #timeline aria-labelledby="timeline-title" {
                    h2 #timeline-title { "Timeline" }
                    (timeline::draw(&rows, &outlines, &task.id, operator.now()))
                    @if rows.len() < tree.len() {
                        p.footnote {
                            "The tree is larger than this. "
                            @if task.children > 0 { a href={"?parent=" (task.id)} { "List this task’s children" } }
                        }
                    }
                    @if rows.iter().zip(&outlines).any(|((_, task), events)| is_cut_short(task, events)) {
                        p.footnote { "A long task is drawn, and its calls and steps listed, only as far as its first events. The rest are under Events." }
                    }
                }
                (tabs)
            }
            (facts(&viewer, &task))
        }
    };
    let pace = if task.state == State::Running { 250 } else { 700 };
    Shell { section: "Board", title: &words::title(&task), bar, pace }
        .around(&viewer, content)
        .await
}

fn is_cut_short(task: &Task, outline: &[Event]) -> bool {
    let is_behind = |last: &Event| {
        last.turn < task.turns || (task.state.has_ended() && !last.state.has_ended())
    };
    outline.len() == EVENTS_DRAWN || outline.last().is_some_and(is_behind)
}

/// The question that `why` says to answer.
async fn awaited_question(viewer: &Viewer, why: &Why) -> Option<Question> {
    let short = why.command.as_ref()?.strip_prefix("parlor answer ")?.split(' ').next()?;
    let questions = viewer.operator.questions(&why.chain.last()?.task).await.ok()?;
    questions.into_iter().find(|question| question.id.starts_with(short))
}

fn actions(viewer: &Viewer, task: &Task) -> Markup {
    let reason = task.reason.as_ref().map(|reason| reason.kind.as_str());
    let buttons = html! {
        @if !task.state.has_ended() {
            @if reason == Some("paused") { (bits::verb("resume", "Resume", false)) } @else { (bits::verb("pause", "Pause", false)) }
            (bits::verb("cancel", "Cancel", false))
        } @else if task.parent.is_none() && task.retried_as.is_none() {
            (bits::verb("fresh", "Run again from the start", false))
        }
    };
    bits::task_form(viewer, &task.id, buttons)
}

fn explain(
    viewer: &Viewer,
    task: &Task,
    why: &Why,
    tree: &[Task],
    asked: Option<&Question>,
) -> Markup {
    let last = why.chain.last();
    let tone = last.map_or("idle", |cause| Look::new(cause.state, cause.reason.as_deref()).tone);
    let known: Vec<&str> = why
        .chain
        .iter()
        .map(|it| it.task.as_str())
        .chain(tree.iter().map(|it| it.id.as_str()))
        .collect();
    // Advice to follow the task has been taken.
    let command = why.command.as_ref().filter(|command| !command.starts_with("parlor wait"));
    html! {
        section class={"why " (tone)} #why aria-label="Why" {
            ol {
                @for cause in &why.chain {
                    li {
                        (Look::new(cause.state, cause.reason.as_deref()).mark())
                        p {
                            @if cause.task == task.id { strong { (cause.agent) } } @else {
                                a href={"tasks/" (cause.task)} { strong { (cause.agent) } " " span.id { (words::short(&cause.task)) } }
                                ", which"
                            }
                            " "
                            @if asked.is_some_and(|asked| asked.task == cause.task) { "waits for this answer" } @else { (words::prose(&cause.text)) }
                        }
                    }
                }
            }
            @if let Some(asked) = asked {
                (question::card(asked, Setting { now: viewer.operator.now(), task: None, form: Some(question::form(viewer, asked)) }))
            } @else if let Some(command) = command {
                div.advice {
                    @if let Some(advice) = &why.advice { p { (words::prose(advice)) ":" } }
                    (help::button(viewer, command, &known, true))
                    @if let Some(cause) = last.filter(|cause| cause.reason.as_deref() == Some("parked")) {
                        (bits::agent_form(viewer, &cause.agent, bits::verb("resume", &format!("Resume {}", cause.agent), false)))
                    }
                }
            }
        }
    }
}

fn facts(viewer: &Viewer, task: &Task) -> Markup {
    let now = viewer.operator.now();
    let is_mine =
        task.caller.kind == "person" && task.caller.name == viewer.operator.actor().name();
    let of_tree = if task.parent.is_none() && task.children > 0 { "whole tree" } else { "" };
    html! {
        aside.facts aria-label="Details" {
            dl {
                dt { "Agent" } dd { (bits::agent_link(&task.agent)) }
                dt { "Caller" } dd { (words::who(&task.caller)) @if task.caller.kind != "person" { span.muted { (task.caller.kind) } } }
                dt { "Started" } dd { (words::when(&task.created_at, now)) }
                dt { @if task.state.has_ended() { "Took" } @else { "So far" } }
                dd { (words::lifetime(task, now)) span.muted { (count(task.turns.into(), "turn")) } }
                @if let Some(worker) = &task.worker {
                    dt { "Worker" } dd { (worker.name) @if let Some(version) = &worker.version { span.muted { (version) } } }
                }
                @if let Some(usage) = task.usage {
                    dt { "Tokens" } dd { (words::number(usage.tokens)) span.muted { (of_tree) } }
                    dt { "Cost" } dd { (words::cost(usage.cost)) }
                }
                @if task.priority != 0 { dt { "Priority" } dd { (task.priority) } }
                @if let Some(deadline) = &task.deadline { dt { "Deadline" } dd { (words::when(deadline, now)) } }
                @if !task.holds.is_empty() { dt { "Holds" } dd { @for hold in &task.holds { code { (hold) } } } }
                @for (name, other) in [("Parent", &task.parent), ("Retry of", &task.retry_of), ("Retried as", &task.retried_as)] {
                    @if let Some(other) = other { dt { (name) } dd { (bits::task_link(other)) } }
                }
                @if !task.after.is_empty() { dt { "Comes after" } dd { @for other in &task.after { (bits::task_link(other)) } } }
                @if task.children > 0 { dt { "Children" } dd { a href={"?parent=" (task.id)} { (count(task.children, "task")) } } }
                dt { "Thread" }
                dd {
                    a.id href={"?thread=" (task.thread)} { (words::short(&task.thread)) }
                    @if is_mine { a href={"console/chat/" (task.agent) "?thread=" (task.thread)} { "Open in chat" } }
                }
            }
            (bits::copyable(&format!("parlor show {}", words::short(&task.id))))
        }
    }
}
