//! All the agents: how they are doing, and who calls whom.

use maud::{Markup, html};
use parlor_hub::HoldStanding;
use parlor_wire::{Agent, Key, Question};

use crate::fields::Fields;
use crate::reply::Page;
use crate::session::Viewer;
use crate::stats::{Span, Stats};
use crate::view::bits::{self, Look};
use crate::view::question::{self, Setting};
use crate::view::shell::Shell;
use crate::view::{graph, icons, plots, words};

pub const MOST_HOLDS: usize = 200;
const MOST_KEYS: usize = 50;

pub async fn page(viewer: Viewer, query: Fields) -> Page {
    let (operator, span) = (&viewer.operator, Span::chosen(&query));
    let (agents, stats, mut traffic, holds, keys, inbox) = tokio::try_join!(
        operator.agents(),
        Stats::read(operator, span),
        operator.calls_under_way(),
        operator.holds(MOST_HOLDS),
        operator.keys(),
        operator.inbox(),
    )?;
    for endings in &stats.endings {
        *traffic.entry((endings.source.clone(), endings.agent.clone())).or_default() +=
            endings.tasks;
    }
    let bar = html! { h1 { "Fleet" } div.push { (plots::span_switch("console/fleet", span)) } };
    let content = html! {
        div.flow {
            (changed_cards(&viewer, &holds, &inbox))
            (plots::all(&stats, None))
            @if agents.is_empty() {
                (bits::empty(icons::FLEET, "No agents yet", html! { "Add one to " code { "parlor.toml" } ", and run " code { "parlor reload" } "." }))
            } @else {
                section.panel #calls aria-labelledby="calls-title" {
                    h2 #calls-title { "Who calls whom" span.muted { "Thicker is busier. Dashed is allowed, but was not used." } }
                    (graph::draw(&agents, traffic))
                }
                section.panel #agents aria-labelledby="agents-title" { h2 #agents-title { "Agents" } (table(&agents, &stats)) }
            }
            (list_holds(&holds))
            (list_keys(&viewer, &keys))
        }
    };
    Ok(Shell { section: "Fleet", title: "Fleet", bar, pace: 1_500 }
        .with_inbox(&viewer, &inbox, content))
}

/// A task that finds a stranger's card changed takes the hold `card:AGENT`, and asks for approval.
pub fn changed_cards(viewer: &Viewer, holds: &[HoldStanding], inbox: &[Question]) -> Markup {
    let holders: Vec<&str> = holds
        .iter()
        .filter(|hold| hold.name.starts_with("card:"))
        .map(|hold| hold.holder.id.as_str())
        .collect();
    let asked: Vec<&Question> =
        inbox.iter().filter(|it| it.approval && holders.contains(&it.task.as_str())).collect();
    html! {
        @if !asked.is_empty() {
            section.stack #cards aria-labelledby="cards-title" {
                h2 #cards-title { "Strangers’ cards that wait for approval" }
                @for one in asked {
                    (question::card(one, Setting { now: viewer.operator.now(), task: None, form: Some(question::form(viewer, one)) }))
                }
            }
        }
    }
}

fn figure(number: u64) -> Markup {
    html! { @if number == 0 { span.muted { "–" } } @else { (words::number(number)) } }
}

fn table(agents: &[Agent], stats: &Stats) -> Markup {
    html! {
        table.grid {
            thead {
                tr {
                    th { "Agent" } th { "Status" } th.wide { "Doors" }
                    th.number.roomy { "Running" } th.number { "Queued" } th.number.roomy { "Waiting" }
                    th.wide { "Ended" } th.number.roomy { "Failed" } th.number.roomy { "Median" }
                    th.number.wide { "Tokens" } th.number.roomy { "Cost" }
                }
            }
            tbody {
                @for agent in agents {
                    @let total = stats.total(Some(&agent.name));
                    tr id={"a-" (agent.name)} {
                        td { a.agent href={"console/fleet/" (agent.name)} data-item { (bits::avatar(&agent.name)) strong.clip { (agent.name) } span.muted.roomy { (agent.kind) } } }
                        td { (Look::of_agent(agent).pill()) }
                        td.wide.muted {
                            @match &agent.doors[..] {
                                [] => "private",
                                doors @ ([_] | [_, _] | [_, _, _]) => (doors.iter().map(|door| door.name.as_str()).collect::<Vec<_>>().join(", ")),
                                doors => { (doors.len()) " doors" }
                            }
                        }
                        td.number.roomy { (figure(agent.running)) } td.number { (figure(agent.queued)) } td.number.roomy { (figure(agent.waiting)) }
                        td.wide { span.line { (plots::spark(&stats.bars(Some(&agent.name)))) (figure(total.ended)) } }
                        td.number.roomy { (figure(total.failed)) }
                        td.number.roomy { @if let Some((median, _)) = total.latency() { (words::duration(median as i64)) } @else { (figure(0)) } }
                        td.number.wide { @if total.tokens > 0 { (words::compact(total.tokens)) } @else { (figure(0)) } }
                        td.number.roomy { @if total.cost > 0 { (words::cost(total.cost as f64 / 1e6)) } @else { (figure(0)) } }
                    }
                }
            }
        }
    }
}

fn list_keys(viewer: &Viewer, keys: &[Key]) -> Markup {
    html! {
        @if !keys.is_empty() {
            section.panel #key-list aria-labelledby="key-list-title" {
                h2 #key-list-title { "Keys" @if keys.len() > MOST_KEYS { span.muted { "The first " (MOST_KEYS) ". " code { "parlor key list" } " has them all." } } }
                table.grid {
                    thead { tr { th { "Name" } th { "Kind" } th { "Agents" } th.number.roomy { "Expires" } } }
                    tbody {
                        @for key in keys.iter().take(MOST_KEYS) {
                            tr {
                                td { a href=(Fields::default().with("actor", &key.name).at("console/audit")) { strong { (key.name) } } }
                                td.muted { (key.kind) }
                                td.fill { (key.agents.join(", ")) }
                                td.number.roomy.muted { @if let Some(time) = &key.expires_at { (words::when(time, viewer.operator.now())) } @else { "never" } }
                            }
                        }
                    }
                }
            }
        }
    }
}

pub fn list_holds(holds: &[HoldStanding]) -> Markup {
    html! {
        @if !holds.is_empty() {
            section.panel #holds aria-labelledby="holds-title" {
                h2 #holds-title { "Holds" @if holds.len() == MOST_HOLDS { span.muted { "The first " (MOST_HOLDS) } } }
                table.grid {
                    thead { tr { th { "Name" } th { "Held by" } th.number { "In line" } } }
                    tbody {
                        @for HoldStanding { name, holder, waiters } in holds {
                            tr {
                                td { code { (name) } }
                                td.fill { a.line href={"tasks/" (holder.id)} { (Look::of(holder).mark()) strong { (holder.agent) } span.clip.muted { (words::title(holder)) } } }
                                td.number { (figure(*waiters as u64)) }
                            }
                        }
                    }
                }
            }
        }
    }
}
