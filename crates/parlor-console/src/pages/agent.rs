//! One agent: its role card, doors, workers, queue and spend.

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use maud::{Markup, html};
use parlor_hub::Role;
use parlor_hub::board::words::span;
use parlor_wire::{Agent, Filter};

use super::{board_views, fleet};
use crate::MailDomain;
use crate::fields::Fields;
use crate::reply::{Page, Problem};
use crate::session::Viewer;
use crate::stats::{Span, Stats};
use crate::view::bits::{self, Look};
use crate::view::shell::Shell;
use crate::view::{icons, plots, snippets, words};

const LIVE_SHOWN: u32 = 8;

pub async fn page(
    viewer: Viewer,
    Path(name): Path<String>,
    query: Fields,
    headers: HeaderMap,
) -> Page {
    let (operator, config, chosen) = (&viewer.operator, viewer.hub.fleet(), Span::chosen(&query));
    config.rules.check_agent(&name)?;
    let state = Some("queued,running,waiting".to_owned());
    let filter =
        Filter { agent: Some(name.clone()), state, limit: Some(LIVE_SHOWN), ..Filter::default() };
    let (agents, stats, live, mut holds, inbox) = tokio::try_join!(
        operator.agents(),
        Stats::read(operator, chosen),
        operator.tasks(&filter),
        operator.holds(fleet::MOST_HOLDS),
        operator.inbox(),
    )?;
    holds.retain(|hold| hold.holder.agent == name);
    let found = agents.iter().find(|agent| agent.name == name).zip(config.roles.get(&name));
    let (agent, role) =
        found.ok_or(Problem::new(StatusCode::NOT_FOUND, "That agent has just been removed."))?;

    let domain = config.settings.get::<MailDomain>().map_or("", |domain| &domain.0);
    let switch = match agent.status.as_str() {
        "paused" | "parked" => bits::verb("resume", "Resume", true),
        _ => bits::verb("pause", "Pause", false),
    };
    let bar = html! {
        nav.crumbs aria-label="Path" { a href="console/fleet" { "Fleet" } (icons::CHEVRON) span.clip { (name) } }
        div.push.actions { (bits::agent_form(&viewer, &name, switch)) a.button href={"console/chat/" (name)} { (icons::CHAT) "Chat" } }
    };
    let content = html! {
        div.split {
            div.flow {
                div.heading {
                    (bits::avatar(&name)) h1 { (name) } span #state { (Look::of_agent(agent).pill()) }
                    div.push { (plots::span_switch(&format!("console/fleet/{name}"), chosen)) }
                }
                @if !role.description.is_empty() { p.lede { (role.description) } }
                (fleet::changed_cards(&viewer, &holds, &inbox))
                (plots::all(&stats, Some(&name)))
                section.panel #queue aria-labelledby="queue-title" {
                    h2 #queue-title {
                        "Queue"
                        span.muted { (words::number(agent.running)) " running, " (words::number(agent.queued)) " queued, " (words::number(agent.waiting)) " waiting" }
                        a.push href={"?agent=" (name)} { "All tasks" }
                    }
                    @if live.tasks.is_empty() { p.vacant { "No live tasks" } } @else { (board_views::rows(&live.tasks, operator.now(), false)) }
                }
                (workers(agent, role))
                (fleet::list_holds(&holds))
                (doors(agent, domain, viewer.hub.needs_key(role, &headers)))
                (skills(role))
            }
            (facts(&viewer, agent, role, &agents))
        }
    };
    Ok(Shell { section: "Fleet", title: &name, bar, pace: 1_000 }
        .with_inbox(&viewer, &inbox, content))
}

fn workers(agent: &Agent, role: &Role) -> Markup {
    html! {
        @if role.takes_workers {
            section.panel #workers aria-labelledby="workers-title" {
                h2 #workers-title { "Workers" }
                @if agent.workers.is_empty() {
                    div.inset.stack {
                        @if let Some(log) = &role.log {
                            p { "None is connected. Parlor keeps starting one; its log says why it stops." }
                            p { code { (log) } }
                        } @else {
                            p { "None is connected, so tasks wait. Start a worker for " (agent.name) ". One on another machine needs a key:" }
                            (bits::copyable(&format!("parlor key create {0}-worker --worker {0}", agent.name)))
                        }
                    }
                } @else {
                    table.grid {
                        thead { tr { th { "Name" } th { "Version" } th.number { "Slots in use" } } }
                        tbody {
                            @for worker in &agent.workers {
                                tr {
                                    td.fill { (worker.name) } td.muted { (worker.version.as_deref().unwrap_or("–")) }
                                    td.number { (worker.busy) " of " (worker.slots) }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn doors(agent: &Agent, domain: &str, needs_key: bool) -> Markup {
    html! {
        section.panel #doors aria-labelledby="doors-title" {
            h2 #doors-title { "Doors" }
            @if agent.doors.is_empty() {
                p.inset.muted { "It is private. To let strangers call it, list " code { "doors" } " under " code { "[agents." (agent.name) "]" } "." }
            } @else if needs_key {
                div.inset.stack {
                    p.muted { "Callers need a key. This makes one for the commands below." }
                    (bits::copyable(&format!("export PARLOR_KEY=$(parlor key create caller --agent {})", agent.name)))
                }
            }
            @for (at, door) in agent.doors.iter().enumerate() {
                @let snippet = snippets::of(door, &agent.name, domain, needs_key);
                details.entry id={"door-" (door.name)} open[at == 0] {
                    summary { strong { (snippet.as_ref().map_or(door.name.as_str(), |it| it.title)) } span.clip.id { (door.url) } }
                    (bits::copyable(snippet.as_ref().map_or(&door.url, |it| &it.command)))
                }
            }
        }
    }
}

fn skills(role: &Role) -> Markup {
    html! {
        @if !role.skills.is_empty() {
            section.panel aria-labelledby="skills-title" {
                h2 #skills-title { "Skills" }
                @for skill in &role.skills {
                    div.inset.skill {
                        p.actions { strong { (skill.name) } @for tag in &skill.tags { span.chip { (tag) } } }
                        p.muted { (skill.description) }
                    }
                }
            }
        }
    }
}

fn facts(viewer: &Viewer, agent: &Agent, role: &Role, all: &[Agent]) -> Markup {
    let config = viewer.hub.fleet();
    let policy = config.rules.policy(&agent.name);
    let callers = all
        .iter()
        .filter(|other| other.calls.contains(&agent.name))
        .map(|other| other.name.clone());
    let money = |cost: u64| words::cost(cost as f64 / 1e6);
    let limits = [
        ("At once", policy.concurrency.map(|most| most.to_string())),
        ("Attempts", Some(policy.attempts.to_string())),
        ("Turn timeout", Some(span(policy.timeout))),
        ("Tree tasks", Some(words::number(policy.budget.tasks))),
        ("Tree tokens", policy.budget.tokens.map(words::number)),
        ("Tree cost", policy.budget.cost.map(money)),
        ("Daily tasks", policy.daily.tasks.map(words::number)),
        ("Daily tokens", policy.daily.tokens.map(words::number)),
        ("Daily cost", policy.daily.cost.map(money)),
    ];
    html! {
        aside.facts aria-label="Role card" {
            dl {
                dt { "Kind" } dd { (agent.kind) }
                @for (name, types) in [("Takes", &role.accepts), ("Gives", &role.produces)] {
                    dt { (name) }
                    dd { @if types.is_empty() || types.iter().any(|it| it == "*/*") { "Anything" } @else { @for one in types { code { (one) } } } }
                }
                @for (name, others) in [("Calls", &agent.calls), ("Called by", &callers.collect())] {
                    @if !others.is_empty() { dt { (name) } dd { @for other in others { (bits::agent_link(other)) } } }
                }
                @for (name, limit) in limits { @if let Some(limit) = limit { dt { (name) } dd { (limit) } } }
                @for schedule in &agent.schedules {
                    dt { "Schedule" }
                    dd {
                        (schedule.name) code { (schedule.cron) }
                        @if let Some(next) = &schedule.next_at { span.muted { "next " (words::when(next, viewer.operator.now())) } }
                    }
                }
            }
        }
    }
}
