//! Tasks as a table, and as columns.

use maud::{Markup, html};
use parlor_hub::board::Timestamp;
use parlor_wire::{Task, TaskPage};

use super::board::FILTERS;
use crate::fields::Fields;
use crate::session::Viewer;
use crate::view::bits::{self, Look};
use crate::view::{icons, words};

pub fn table(viewer: &Viewer, query: &Fields, page: &TaskPage, if_empty: Markup) -> Markup {
    html! {
        form #tasks method="post" action="console/act" data-selection {
            (bits::proof(viewer))
            @if page.tasks.is_empty() { (if_empty) } @else { (rows(&page.tasks, viewer.operator.now(), true)) }
            @if let Some(next) = &page.next {
                p.more { a.button href=(query.with("cursor", next).at("./")) data-onward[page.tasks.is_empty()] { "Older tasks" (icons::CHEVRON) } }
            }
            (bulk(query, page.next.is_some()))
        }
    }
}

pub fn rows(tasks: &[Task], now: Timestamp, is_selectable: bool) -> Markup {
    html! {
        table.tasks {
            thead {
                tr {
                    @if is_selectable { th.pick { input type="checkbox" data-all aria-label="Select all"; span.unseen { "Select" } } }
                    th.what { "Task" } th.whose { "Agent" } th.caller { "Caller" }
                    th.number.took { "Took" } th.number.began { "Started" }
                }
            }
            tbody {
                @for task in tasks {
                    @let look = Look::of(task);
                    tr id={"t-" (task.id)} data-state=(task.state.to_string()) {
                        @if is_selectable {
                            td.pick { input type="checkbox" name="task" value=(task.id) aria-label={"Select " (words::short(&task.id))}; }
                        }
                        td.what {
                            a href={"tasks/" (task.id)} data-item {
                                (look.mark()) span.id { (words::short(&task.id)) }
                                @if task.parent.is_some() { span.child title="A child of another task" { (icons::CHILD) } }
                                span.title { (words::title(task)) }
                                @if let Some(detail) = bits::detail(task) { span class={"detail " (look.tone)} { (words::prose(detail)) } }
                            }
                        }
                        td.whose { (bits::agent(&task.agent)) }
                        td.caller { (words::who(&task.caller)) }
                        td.number.took { (words::lifetime(task, now)) }
                        td.number.began { (words::when(&task.created_at, now)) }
                    }
                }
            }
        }
    }
}

fn bulk(query: &Fields, has_more: bool) -> Markup {
    // The hub acts on a filter, which a search is not.
    let is_filter = query.get("q").or(query.get("roots")).is_none();
    html! {
        div.bulk #bulk role="group" aria-label="Act on the selection" {
            strong data-selected data-own {}
            @if is_filter && has_more {
                label.option { input type="checkbox" name="everything" value="1"; "All that fit the filter" }
                @for name in FILTERS { @if let Some(value) = query.get(name) { (bits::hidden(name, value)) } }
            }
            div.actions {
                (bits::verb("pause", "Pause", false)) (bits::verb("resume", "Resume", false))
                (bits::verb("retry", "Retry", false)) (bits::verb("cancel", "Cancel", false))
            }
        }
    }
}

pub fn column(
    viewer: &Viewer,
    name: &str,
    total: Option<u64>,
    page: &TaskPage,
    more: &str,
) -> Markup {
    let now = viewer.operator.now();
    html! {
        section.column aria-label=(name) {
            h2 { (name) @if let Some(total) = total { span.count { (words::number(total)) } } }
            @for task in &page.tasks {
                @let look = Look::of(task);
                a.card id={"t-" (task.id)} href={"tasks/" (task.id)} data-item {
                    span.line { (look.mark()) span.id { (words::short(&task.id)) } span.push.muted { (words::when(&task.since, now)) } }
                    span.title { (words::title(task)) }
                    @if let Some(detail) = bits::detail(task) { span class={"detail " (look.tone)} { (words::prose(detail)) } }
                    span.line { (bits::agent(&task.agent)) span.push.muted.clip { (words::who(&task.caller)) } }
                }
            }
            @if page.next.is_some() { a.button href=(more) { "See all" } }
            @else if page.tasks.is_empty() { p.vacant { "Nothing here" } }
        }
    }
}
