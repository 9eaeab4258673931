//! Who did what, newest first.

use maud::html;
use parlor_wire::AuditFilter;

use crate::fields::Fields;
use crate::reply::Page;
use crate::session::Viewer;
use crate::view::shell::Shell;
use crate::view::{bits, icons, words};

const PATH: &str = "console/audit";

pub async fn page(viewer: Viewer, query: Fields) -> Page {
    let [actor, action, cursor] = ["actor", "action", "cursor"].map(|name| query.owned(name));
    let filter = AuditFilter { actor, action, cursor, ..AuditFilter::default() };
    let trail = viewer.operator.audit_trail(&filter).await?;
    let ids: Vec<String> = trail.entries.iter().filter_map(|entry| entry.task.clone()).collect();
    let tasks = viewer.operator.summaries(&ids).await?;
    let narrowed = |name: &str, value: &str| query.with("cursor", "").with(name, value).at(PATH);
    let bar = html! {
        h1 { "Audit" }
        div.push.actions {
            @for name in ["actor", "action"] {
                @if let Some(value) = query.get(name) {
                    a.button href=(narrowed(name, "")) title="Remove this filter" { (value) (icons::CROSS) }
                }
            }
        }
    };
    let content = html! {
        div.flow {
            @if trail.entries.is_empty() {
                (bits::empty(icons::AUDIT, "Nothing here", "Who started, answered, approved or changed what is listed here."))
            } @else {
                div.panel {
                    table.grid.bare.trail {
                        thead { tr { th { "Who" } th { "Did" } th.roomy { "Agent" } th.fill { "What" } th.number { "When" } } }
                        tbody {
                            @for entry in &trail.entries {
                                tr {
                                    td { a href=(narrowed("actor", &entry.actor.name)) { strong { (words::who(&entry.actor)) } } }
                                    td { a href=(narrowed("action", &entry.action)) { (words::sentence_case(&entry.action)) } }
                                    td.roomy { @if let Some(agent) = &entry.agent { (bits::agent(agent)) } }
                                    td.fill {
                                        @if let Some(id) = &entry.task {
                                            (bits::task_link(id)) " "
                                            @if let Some(task) = tasks.iter().find(|task| task.id == *id) { (words::title(task)) }
                                        }
                                        @else if let Some(subject) = &entry.subject { span.muted { (subject) } }
                                    }
                                    td.number.muted { (words::when(&entry.at, viewer.operator.now())) }
                                }
                            }
                        }
                    }
                }
            }
            @if let Some(next) = &trail.next {
                p.more { a.button href=(query.with("cursor", next).at(PATH)) { "Older entries" (icons::CHEVRON) } }
            }
        }
    };
    Shell { section: "Audit", title: "Audit", bar, pace: 2_000 }.around(&viewer, content).await
}
