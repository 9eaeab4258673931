//! Stalled work by cause, with what needs a person first.

use std::collections::BTreeMap;

use maud::{Markup, html};
use parlor_hub::board::Refusal;
use parlor_hub::board::words::{count, headline};
use parlor_hub::{Operator, Search};
use parlor_wire::{Filter, Question, Stall, State, Task};

use crate::session::Viewer;
use crate::view::bits::{self, Look};
use crate::view::shell::FULL_INBOX;
use crate::view::{help, icons, words};

const FAILURES: &str = "?state=failed&since=24h&roots=1";
const FAILURES_SEEN: u32 = 100;
const ROWS_IN_SIGHT: usize = 6;

/// The reasons that end by themselves, with the words that follow a number of tasks.
const PATIENT: [(&str, &str); 8] = [
    ("capacity", "for a free slot"),
    ("children", "for children"),
    ("hold", "for a hold"),
    ("dependency", "for another task"),
    ("remote", "for a stranger"),
    ("backoff", "to try again"),
    ("timer", "for a timer"),
    ("thread_busy", "in a thread"),
];

pub struct Attention {
    stalls: Vec<Stall>,
    /// Roots of the last day that have not been retried, newest first.
    failures: Vec<Task>,
    has_more_failures: bool,
}

pub async fn read(operator: &Operator) -> Result<Attention, Refusal> {
    let (state, since) = (Some("failed".to_owned()), Some("24h".to_owned()));
    let filter = Filter { state, since, limit: Some(FAILURES_SEEN), ..Filter::default() };
    let roots = Search { roots_only: true, ..Search::default() };
    let (stalls, mut failed) =
        tokio::try_join!(operator.stalls(), operator.search(&filter, &roots))?;
    let has_more_failures = failed.tasks.len() == FAILURES_SEEN as usize;
    failed.tasks.retain(|task| task.retried_as.is_none());
    Ok(Attention { stalls, failures: failed.tasks, has_more_failures })
}

fn row(
    look: &Look,
    href: &str,
    title: &str,
    detail: Markup,
    time: Markup,
    action: Markup,
) -> Markup {
    html! {
        li class=(look.tone) {
            a.cause href=(href) data-item {
                span.mark { (look.icon) } strong { (title) } span.detail { (detail) }
            }
            span.age { (time) }
            (action)
        }
    }
}

fn link(href: &str, label: &str, is_primary: bool) -> Markup {
    html! { a.button.primary[is_primary] href=(href) { (label) (icons::CHEVRON) } }
}

fn questions(viewer: &Viewer, inbox: &[Question]) -> Option<Markup> {
    let oldest = inbox.first()?;
    let approvals = inbox.iter().filter(|question| question.approval).count();
    let kinds = [(inbox.len() - approvals, "question"), (approvals, "approval")];
    let kinds = kinds.into_iter().filter(|(number, _)| *number > 0);
    let title = match inbox.len() {
        FULL_INBOX.. => "1,000 questions or more".to_owned(),
        _ => kinds.map(|(number, noun)| count(number as u64, noun)).collect::<Vec<_>>().join(", "),
    };
    let detail =
        html! { (oldest.agent) " asks “" (words::visible(&headline(&oldest.text, 160))) "”" };
    let (look, time) = (
        Look::new(State::Waiting, Some("question")),
        words::when(&oldest.asked_at, viewer.operator.now()),
    );
    Some(row(&look, "console/inbox", &title, detail, time, link("console/inbox", "Answer", true)))
}

fn stall(viewer: &Viewer, stall: &Stall) -> Markup {
    let Stall { reason, agent, task, .. } = stall;
    let (tasks, is_machinery) =
        (count(stall.count, "task"), matches!(reason.as_str(), "notify" | "schedule"));
    let title = match reason.as_str() {
        "no_worker" => format!("{tasks} with no worker"),
        "notify" => "Notifications fail".to_owned(),
        "schedule" => "A run was skipped".to_owned(),
        other => format!("{tasks} {}", other.replace('_', " ")),
    };
    let href = match task {
        Some(task) if stall.count == 1 => format!("tasks/{task}"),
        _ if is_machinery => "console/fleet".to_owned(),
        _ => format!("?agent={agent}&reason={reason}"),
    };
    let is_configured = viewer.hub.fleet().roles.contains_key(agent);
    // The title has said how many they are.
    let text = stall.text.strip_prefix(&format!("{tasks} for ")).unwrap_or(&stall.text);
    let text = match reason.as_str() {
        "no_worker" if !is_configured => format!("{agent} is no longer in the configuration."),
        "no_worker" => format!("None is connected for {agent}."),
        _ => text.to_owned(),
    };
    let action = match (&stall.command, reason.as_str()) {
        (_, "no_worker") if !is_configured => link(&href, "Review", false),
        (_, "no_worker") => link(&format!("console/fleet/{agent}"), "See the agent", false),
        (Some(command), _) => {
            help::button(viewer, command, &Vec::from_iter(task.as_deref()), false)
        }
        (None, _) => html! {},
    };
    let look = Look::new(State::Queued, Some(if is_machinery { "parked" } else { reason }));
    row(
        &look,
        &href,
        &title,
        words::prose(&text),
        words::when(&stall.since, viewer.operator.now()),
        action,
    )
}

fn failures(viewer: &Viewer, attention: &Attention) -> Option<Markup> {
    let latest = attention.failures.first()?;
    let more = if attention.has_more_failures { "+" } else { "" };
    let title = format!("{}{more} failed in the last day", attention.failures.len());
    let detail =
        html! { (latest.agent) ": " (words::prose(bits::detail(latest).unwrap_or(&latest.title))) };
    let time = words::when(&latest.since, viewer.operator.now());
    Some(row(
        &Look::new(State::Failed, None),
        FAILURES,
        &title,
        detail,
        time,
        link(FAILURES, "Review", false),
    ))
}

pub fn show(viewer: &Viewer, attention: &Attention, inbox: &[Question]) -> Markup {
    let mut waiting: BTreeMap<&str, u64> = BTreeMap::new();
    let mut rows: Vec<Markup> = questions(viewer, inbox).into_iter().collect();
    for one in attention.stalls.iter().filter(|stall| stall.reason != "question") {
        if PATIENT.iter().any(|(reason, _)| *reason == one.reason) {
            *waiting.entry(&one.reason).or_default() += one.count;
        } else {
            rows.push(stall(viewer, one));
        }
    }
    rows.extend(failures(viewer, attention));
    html! {
        section.attention #attention aria-label="Stalled work" {
            @if rows.is_empty() {
                p.calm { span.mark.good { (icons::COMPLETED) } "Nothing needs you." }
            } @else {
                h2 { "Needs you" }
                @let (first, rest) = rows.split_at(rows.len().min(ROWS_IN_SIGHT));
                ul { @for row in first { (row) } }
                @if !rest.is_empty() { details { summary { (rest.len()) " more" } ul { @for row in rest { (row) } } } }
            }
            @if !waiting.is_empty() {
                p.patient {
                    span { "Waiting" }
                    @for (reason, words) in PATIENT {
                        @if let Some(tasks) = waiting.get(reason) {
                            a.chip href={"?reason=" (reason)} { strong { (words::number(*tasks)) } (words) }
                        }
                    }
                }
            }
        }
    }
}
