//! A tree's turns, waits and calls, as bars on one axis.

use std::collections::HashMap;

use maud::{Markup, html};
use parlor_hub::board::Timestamp;
use parlor_wire::{Event, Task};

use super::bits::Look;
use super::scale::Scale;
use super::stretches::{self, Stretch};
use super::words::{self, duration, millis, percent};
use super::{bits, icons};

pub const MOST_ROWS: usize = 40;
const CALL_ROWS: usize = 4;
const THINNEST: f64 = 0.006;
const LEGEND: [(&str, &str); 6] = [
    ("run", "Turn"),
    ("work", "Call"),
    ("ask", "Question"),
    ("wait", "Wait"),
    ("idle", "Queued"),
    ("bad", "Failed"),
];

/// The tasks to draw, parents before children, each with its depth. Of a tree that is too large:
/// the task's ancestors, the task and its first descendants.
pub fn choose<'a>(tree: &'a [Task], task: &'a Task) -> Vec<(usize, &'a Task)> {
    let mut children: HashMap<&str, Vec<&Task>> = HashMap::new();
    for child in tree {
        children.entry(child.parent.as_deref().unwrap_or_default()).or_default().push(child);
    }
    let parent = |of: &&'a Task| tree.iter().find(|it| Some(&it.id) == of.parent.as_ref());
    let mut line: Vec<&Task> = std::iter::successors(Some(task), parent).collect();
    line.reverse();
    line.truncate(if tree.len() <= MOST_ROWS { 1 } else { usize::MAX });
    let mut rows: Vec<(usize, &Task)> = line.into_iter().enumerate().collect();
    let mut pending: Vec<_> = rows.pop().into_iter().collect();
    while let Some((depth, next)) = pending.pop().filter(|_| rows.len() < MOST_ROWS) {
        rows.push((depth, next));
        let below = children.get(next.id.as_str()).into_iter().flatten();
        pending.extend(below.rev().map(|child| (depth + 1, *child)));
    }
    rows
}

pub fn draw(
    rows: &[(usize, &Task)],
    outlines: &[Vec<Event>],
    focus: &str,
    now: Timestamp,
) -> Markup {
    let lanes: Vec<Vec<Stretch>> = rows
        .iter()
        .zip(outlines)
        .map(|((_, task), events)| stretches::of(task, events, now.0))
        .collect();
    let start = rows.iter().map(|(_, task)| millis(&task.created_at)).min().unwrap_or(now.0);
    let end = lanes.iter().flatten().map(|stretch| stretch.to).max().unwrap_or(start).max(start);
    let turns = lanes.iter().flatten().filter(|stretch| stretch.is_turn);
    let scale = Scale::new(start, end, turns.map(|turn| (turn.from, turn.to)).collect());
    let ticks = scale.ticks(end);
    let has_calls = outlines.iter().flatten().any(|event| event.work.is_some());
    let is_drawn = |(tone, _): &(&str, &str)| {
        (*tone == "work" && has_calls) || lanes.iter().flatten().any(|it| it.tone == *tone)
    };
    let keys: Vec<_> = LEGEND.into_iter().filter(is_drawn).collect();
    let track = |stretches: &[Stretch], is_labelled: bool| {
        html! {
            svg.track role="img" aria-label=(describe(stretches)) {
                @for (from, to) in &scale.folds {
                    rect.fold x=(percent(scale.place(*from))) width=(percent(scale.place(*to) - scale.place(*from))) height="100%" {}
                }
                @for tick in &ticks {
                    @let x = percent(scale.place(start + tick));
                    line.rule x1=(x) x2=(x) y2="100%" {}
                }
                // Turns go on top, since one may be thinner than it is drawn.
                @for stretch in stretches.iter().filter(|it| !it.is_turn).chain(stretches.iter().filter(|it| it.is_turn)) {
                    (bar(stretch, &scale, is_labelled))
                }
            }
        }
    };
    html! {
        div.timeline {
            div.lane.axis aria-hidden="true" {
                span {}
                svg.track {
                    @for tick in &ticks { text x=(percent(scale.place(start + tick))) y="18" { (if *tick == 0 { "0".to_owned() } else { duration(*tick) }) } }
                }
                span {}
            }
            @for (((depth, task), stretches), events) in rows.iter().zip(&lanes).zip(outlines) {
                @let indent = format!("depth{}", depth.min(&5));
                div.lane.current[task.id == focus] id={"lane-" (task.id)} {
                    a class={"lane-name " (indent)} href={"tasks/" (task.id)} title=(words::title(task)) data-item {
                        (Look::of(task).mark()) strong { (task.agent) } span.clip.muted { (words::title(task)) }
                    }
                    (track(stretches, true))
                    span.took { (words::lifetime(task, now)) }
                }
                @for calls in stretches::calls(events, stretches).iter().take(CALL_ROWS) {
                    div.lane.calls.current[task.id == focus] {
                        span class={"lane-name " (indent)} {
                            (icons::of_work(&calls.kind)) span.clip { (calls.name) }
                            @if calls.stretches.len() > 1 { span { "×" (calls.stretches.len()) } }
                        }
                        (track(&calls.stretches, false))
                        span.took { (duration(calls.stretches.iter().map(|it| it.to - it.from).sum())) }
                    }
                }
            }
        }
        (bits::legend(&keys, (!scale.folds.is_empty()).then_some("Shaded time is folded")))
    }
}

fn caption(stretch: &Stretch) -> String {
    format!("{} · {}", stretch.label, duration(stretch.to - stretch.from))
}

fn describe(stretches: &[Stretch]) -> String {
    let some: Vec<String> = stretches.iter().take(12).map(caption).collect();
    if some.is_empty() { "No time".to_owned() } else { some.join(", ") }
}

fn bar(stretch: &Stretch, scale: &Scale, is_labelled: bool) -> Markup {
    let from = scale.place(stretch.from).min(1.0 - THINNEST);
    let width = (scale.place(stretch.to) - from).max(THINNEST);
    let caption = caption(stretch);
    let room = |text: &str| width > 0.02 + text.len() as f64 * 0.0105;
    let label = [caption.as_str(), stretch.label.as_str()]
        .into_iter()
        .find(|text| is_labelled && room(text));
    html! {
        svg class={"span " (stretch.tone) @if stretch.is_turn || !is_labelled { " solid" }} x=(percent(from)) width=(percent(width)) {
            title { (caption) }
            rect width="100%" y=(if is_labelled { 6 } else { 7 }) height=(if is_labelled { 20 } else { 10 }) rx="3" {}
            @if let Some(label) = label { text x="7" y="20" { (label) } }
        }
    }
}
