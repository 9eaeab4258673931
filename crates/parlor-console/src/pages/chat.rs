//! Talking with an agent.

use axum::extract::Path;
use futures_util::future::try_join_all;
use maud::{Markup, html};
use parlor_hub::Exchange;
use parlor_hub::board::Refusal;
use parlor_wire::{Filter, Question, State, Task};

use crate::fields::Fields;
use crate::reply::Page;
use crate::session::Viewer;
use crate::view::bits::{self, Look};
use crate::view::shell::Shell;
use crate::view::{exchange, icons, question, words};

/// The operator's latest tasks, among which earlier threads are found.
const TASKS_SEEN: usize = 200;
const THREADS: usize = 30;
const EXCHANGES: u32 = 20;

pub async fn agents(viewer: Viewer) -> Page {
    let fleet = viewer.hub.fleet();
    let threads = threads(&viewer, fleet.roles.keys().collect()).await?;
    let content = html! {
        div.flow.narrow {
            h2 { "Start a conversation" }
            div.tiles {
                @for role in fleet.roles.values() {
                    a.card href={"console/chat/" (role.name)} data-item {
                        span.line { (bits::agent(&role.name)) span.push.muted { (role.kind) } }
                        span.detail { (role.description) }
                    }
                }
            }
            @if fleet.roles.is_empty() { (bits::empty(icons::CHAT, "No agents yet", "Add one to parlor.toml.")) }
            @if !threads.is_empty() {
                h2 { "Earlier threads" }
                div.panel.threads { @for thread in &threads { (thread_link(&viewer, thread, None, true)) } }
            }
        }
    };
    Shell { section: "Chat", title: "Chat", bar: html! { h1 { "Chat" } }, pace: 2_000 }
        .around(&viewer, content)
        .await
}

/// The latest task of each of the operator's threads, under the title of the first.
async fn threads(viewer: &Viewer, agents: Vec<&String>) -> Result<Vec<Task>, Refusal> {
    let each = (TASKS_SEEN / agents.len().max(1)).max(THREADS);
    let reads: Vec<_> = agents.iter().map(|agent| viewer.operator.own_tasks(agent, each)).collect();
    let mut threads: Vec<Task> = Vec::new();
    for task in try_join_all(reads).await?.into_iter().flatten() {
        match threads.iter_mut().find(|known| known.thread == task.thread) {
            Some(latest) => latest.title = task.title,
            None => threads.push(task),
        }
    }
    threads.sort_by(|a, b| b.created_at.cmp(&a.created_at));
    threads.truncate(THREADS);
    Ok(threads)
}

fn thread_link(viewer: &Viewer, latest: &Task, current: Option<&str>, names_agent: bool) -> Markup {
    let is_current = current == Some(latest.thread.as_str());
    html! {
        a href={"console/chat/" (latest.agent) "?thread=" (latest.thread)} aria-current=[is_current.then_some("true")] data-item {
            @if names_agent { (bits::agent(&latest.agent)) }
            span.clip { (words::title(latest)) }
            @if latest.state != State::Completed { (Look::of(latest).mark()) }
            span.muted { (words::rough(viewer.operator.now().0 - words::millis(&latest.created_at))) }
        }
    }
}

/// A thread's latest tasks, oldest first, each with its questions; and whether it has more.
async fn history(
    viewer: &Viewer,
    agent: &str,
    thread: &str,
) -> Result<(Vec<(Exchange, Vec<Question>)>, bool), Refusal> {
    let (agent, thread) = (Some(agent.to_owned()), Some(thread.to_owned()));
    let filter = Filter { agent, thread, limit: Some(EXCHANGES), ..Filter::default() };
    let mut page = viewer.operator.tasks(&filter).await?;
    page.tasks.reverse();
    let questions =
        try_join_all(page.tasks.iter().map(|task| viewer.operator.questions(&task.id))).await?;
    let exchanges = viewer.operator.exchanges(page.tasks).await?;
    Ok((exchanges.into_iter().zip(questions).collect(), page.next.is_some()))
}

pub async fn page(viewer: Viewer, Path(agent): Path<String>, query: Fields) -> Page {
    let fleet = viewer.hub.fleet();
    fleet.rules.check_agent(&agent)?;
    let threads = threads(&viewer, vec![&agent]).await?;
    let (history, has_earlier) = match query.get("thread") {
        Some(thread) => history(&viewer, &agent, thread).await?,
        None => (Vec::new(), false),
    };
    let thread = history.first().map(|(exchange, _)| exchange.task.thread.as_str());
    let open: Vec<&Question> =
        history.iter().flat_map(|(_, all)| all).filter(|it| it.state == "open").collect();
    // As at a door, a plain message is the answer when exactly one question is open to its sender.
    let awaited = match open[..] {
        [only] if !only.approval && only.to == viewer.operator.actor().name() => Some(only),
        _ => None,
    };
    let prompt =
        if awaited.is_some() { format!("Answer {agent}") } else { format!("Message {agent}") };

    let bar = html! {
        nav.crumbs aria-label="Path" { a href="console/chat" { "Chat" } (icons::CHEVRON) }
        h1 { (bits::agent_link(&agent)) }
        a.button.push href={"console/chat/" (agent)} { (icons::PLUS) "New thread" }
    };
    let content = html! {
        div.chat {
            nav.threads aria-label="Earlier threads" {
                p.side-title { "Threads" }
                @for latest in &threads { (thread_link(&viewer, latest, thread, false)) }
                @if threads.is_empty() { p.vacant { "None yet" } }
            }
            div.room {
                div.scroll #messages tabindex="0" role="log" aria-label="Messages" {
                    div.talk {
                        @if let (true, Some(thread)) = (has_earlier, thread) {
                            p.more { a.button href={"?thread=" (thread)} { "Earlier messages are on the board" } }
                        }
                        @for (one, questions) in &history { (turn(&viewer, one, questions, awaited.filter(|it| question::is_free(it)).map(|it| it.id.as_str()))) }
                        @if let (None, Some(role)) = (thread, fleet.roles.get(&agent)) {
                            div.welcome {
                                (bits::avatar(&agent)) h2 { (agent) } p.muted { (role.description) }
                                @for example in role.skills.iter().flat_map(|skill| &skill.examples).take(3) {
                                    button.button.choice type="button" data-example { (example) }
                                }
                            }
                        }
                    }
                }
                form #say method="post" action="console/say" {
                    (bits::proof(&viewer)) (bits::hidden("agent", &agent))
                    (bits::hidden("thread", thread.unwrap_or_default())) (bits::hidden("question", awaited.map_or("", |it| &it.id)))
                    (question::composer(&prompt, "Send", true, true)) (bits::error_line())
                }
            }
        }
    };
    let is_busy = history.iter().any(|(one, _)| one.task.state == State::Running);
    let title = format!("Chat with {agent}");
    Shell { section: "Chat", title: &title, bar, pace: if is_busy { 100 } else { 500 } }
        .around(&viewer, content)
        .await
}

fn turn(viewer: &Viewer, one: &Exchange, questions: &[Question], awaited: Option<&str>) -> Markup {
    let task = &one.task;
    let is_asking = questions.iter().any(|question| question.state == "open");
    html! {
        div.turn id={"t-" (task.id)} {
            (exchange::request(viewer, one))
            (exchange::questions(viewer, &questions[questions.len().saturating_sub(20)..], awaited))
            @if exchange::has_reply(one) { (exchange::reply(viewer, one, true)) }
            @if !task.state.has_ended() && !is_asking {
                a.status href={"tasks/" (task.id)} {
                    (Look::of(task).mark())
                    span.clip {
                        @if task.reason.is_some() { (task.agent) " " }
                        (words::prose(bits::detail(task).unwrap_or("Working…")))
                    }
                }
            }
        }
    }
}
