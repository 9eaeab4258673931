//! One task as a conversation: the request, its questions and the reply.

use maud::{Markup, html};
use parlor_hub::Exchange;
use parlor_wire::{Question, State};

use super::bits::{self, Look};
use super::question::{self, Setting};
use super::{parts, words};
use crate::session::Viewer;

const MOST_ARTIFACTS: usize = 30;

pub fn request(viewer: &Viewer, Exchange { task, events, .. }: &Exchange) -> Markup {
    html! {
        article.message.from-caller {
            header {
                (bits::agent(&words::who(&task.caller)))
                span.muted { (words::when(&task.created_at, viewer.operator.now())) }
            }
            div.body { @if let Some(first) = events.first() { (parts::all(&first.parts)) } }
        }
    }
}

/// `answered_elsewhere` is a question that gets no form here.
pub fn questions(viewer: &Viewer, all: &[Question], answered_elsewhere: Option<&str>) -> Markup {
    html! {
        @for asked in all {
            @let form = (answered_elsewhere != Some(asked.id.as_str())).then(|| question::form(viewer, asked));
            (question::card(asked, Setting { now: viewer.operator.now(), task: None, form }))
        }
    }
}

pub fn has_reply(Exchange { task, artifacts, .. }: &Exchange) -> bool {
    !artifacts.is_empty() || task.state.has_ended()
}

pub fn reply(
    viewer: &Viewer,
    Exchange { task, artifacts, .. }: &Exchange,
    links_to_task: bool,
) -> Markup {
    html! {
        article.message.streaming[task.state == State::Running] {
            header {
                (bits::agent(&task.agent))
                @if task.state.has_ended() { span.muted { (words::when(&task.since, viewer.operator.now())) } }
                @if task.state != State::Completed { (Look::of(task).pill()) }
                @if links_to_task { (bits::task_link(&task.id)) }
            }
            div.body {
                @for artifact in artifacts.iter().take(MOST_ARTIFACTS) {
                    @let is_named_by_file = artifact.parts.iter().all(|part| part.is_file() && part.name.is_some());
                    @if artifact.name != "result" && !is_named_by_file { p.artifact-name { (artifact.name) } }
                    (parts::all(&artifact.parts))
                }
                @if artifacts.len() > MOST_ARTIFACTS {
                    p.muted { "And " (artifacts.len() - MOST_ARTIFACTS) " more artifacts. " code { "parlor wait --out DIR" } " saves them all." }
                }
                @if let Some(message) = &task.message { (parts::text(message)) }
                @if let (Some(error), true) = (&task.error, task.state.has_ended()) {
                    p.callout.bad { (words::visible(&error.message)) }
                } @else if task.state == State::Completed && artifacts.is_empty() && task.message.is_none() {
                    p.muted { "It gave no result." }
                }
            }
        }
    }
}
