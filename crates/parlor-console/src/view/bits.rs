//! Small parts that several pages use.

use maud::{Markup, Render, html};
use parlor_wire::{Agent, State, Task};

use super::icons::{self, Icon};
use super::words;
use crate::session::Viewer;

/// How a task's state and reason are drawn and named.
pub struct Look {
    /// A class that sets the colour.
    pub tone: &'static str,
    pub icon: Icon,
    pub label: String,
}

impl Look {
    pub fn of(task: &Task) -> Self {
        Self::new(task.state, task.reason.as_ref().map(|reason| reason.kind.as_str()))
    }

    pub fn new(state: State, reason: Option<&str>) -> Self {
        let (tone, icon, label) = match (reason, state) {
            (Some("question"), _) => ("ask", icons::ASKING, "Needs an answer"),
            (Some("paused"), _) => ("ask", icons::PAUSED, "Paused"),
            (Some("parked"), _) => ("bad", icons::ALERT, "Parked"),
            (Some("no_worker"), _) => ("bad", icons::ALERT, "No worker"),
            (Some("silent"), _) => ("bad", icons::ALERT, "Silent"),
            (Some("backoff"), _) => ("idle", icons::RETRY, "Backing off"),
            (Some("hold"), _) => ("wait", icons::LOCK, "Waiting"),
            (_, State::Queued) => ("idle", icons::QUEUED, "Queued"),
            (_, State::Running) => ("run", icons::RUNNING, "Running"),
            (_, State::Waiting) => ("wait", icons::WAITING, "Waiting"),
            (_, State::Completed) => ("good", icons::COMPLETED, "Completed"),
            (_, State::Failed) => ("bad", icons::FAILED, "Failed"),
            (_, State::Canceled) => ("idle", icons::DROPPED, "Canceled"),
            (_, State::Rejected) => ("bad", icons::DROPPED, "Rejected"),
        };
        Self { tone, icon, label: label.to_owned() }
    }

    pub fn of_agent(agent: &Agent) -> Self {
        match agent.status.as_str() {
            "ready" if agent.running > 0 => {
                Self { label: "Working".to_owned(), ..Self::new(State::Running, None) }
            }
            "ready" => Self { label: "Ready".to_owned(), ..Self::new(State::Completed, None) },
            trouble => Self::new(State::Queued, Some(trouble)),
        }
    }

    pub fn mark(&self) -> Markup {
        html! {
            span class={"mark " (self.tone)} role="img" aria-label=(self.label) title=(self.label) { (self.icon) }
        }
    }

    pub fn pill(&self) -> Markup {
        html! { span class={"pill " (self.tone)} { (self.icon) (self.label) } }
    }
}

/// What a list says of a task after its title.
pub fn detail(task: &Task) -> Option<&str> {
    let reason = task.reason.as_ref().map(|reason| reason.text.as_str());
    match task.state {
        State::Completed => None,
        _ if task.retried_as.is_some() => Some("retried"),
        state if state.has_ended() => {
            task.error.as_ref().map(|error| error.message.as_str()).or(task.message.as_deref())
        }
        _ => reason.or(task.progress.as_deref()),
    }
}

/// One of twelve classes, always the same for a name.
pub fn hue(name: &str) -> String {
    let sum = name.bytes().fold(0u32, |sum, byte| sum.wrapping_mul(33) ^ u32::from(byte));
    format!("hue{}", sum % 1_009 % 12)
}

pub fn initial(name: &str) -> String {
    name.chars().take(1).flat_map(char::to_uppercase).collect()
}

pub fn avatar(name: &str) -> Markup {
    html! { span class={"avatar " (hue(name))} aria-hidden="true" { (initial(name)) } }
}

pub fn agent(name: &str) -> Markup {
    html! { span.agent { (avatar(name)) span.clip { (name) } } }
}

pub fn agent_link(name: &str) -> Markup {
    html! { a.agent href={"console/fleet/" (name)} { (avatar(name)) span.clip { (name) } } }
}

pub fn task_link(id: &str) -> Markup {
    html! { a.id href={"tasks/" (id)} { (words::short(id)) } }
}

/// The fields that every form of a signed-in page needs.
pub fn proof(viewer: &Viewer) -> Markup {
    html! { (hidden("csrf", &viewer.csrf())) (hidden("back", &viewer.here)) }
}

/// Where the script says why a form was refused.
pub fn error_line() -> Markup {
    html! { p.error role="alert" data-own {} }
}

pub fn hidden(name: &str, value: &str) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// A button in a form that posts to `console/act` or `console/agent`.
pub fn verb(verb: &str, label: &str, is_primary: bool) -> Markup {
    let (icon, confirm) = match verb {
        "cancel" => (
            icons::CROSS,
            Some("Cancel, with all the work that was handed on? This cannot be undone."),
        ),
        "pause" => (icons::PAUSE, None),
        "resume" => (icons::PLAY, None),
        _ => (icons::RETRY, None),
    };
    html! { button.button.primary[is_primary] name="verb" value=(verb) data-confirm=[confirm] { (icon) span { (label) } } }
}

pub fn task_form(viewer: &Viewer, id: &str, buttons: Markup) -> Markup {
    html! {
        form.actions method="post" action="console/act" {
            (proof(viewer)) (hidden("task", id)) (hidden("follow", "1")) (buttons)
        }
    }
}

pub fn agent_form(viewer: &Viewer, agent: &str, buttons: Markup) -> Markup {
    html! {
        form.actions method="post" action="console/agent" { (proof(viewer)) (hidden("agent", agent)) (buttons) }
    }
}

pub fn copyable(text: &str) -> Markup {
    html! {
        div.copyable {
            pre { code { (text) } }
            button.tool type="button" data-copy aria-label="Copy" title="Copy" { (icons::COPY) }
        }
    }
}

pub fn empty(icon: Icon, title: &str, more: impl Render) -> Markup {
    html! { div.empty { span.empty-icon { (icon) } p.empty-title { (title) } div.empty-more { (more) } } }
}

/// One of a row of links that change part of the page.
pub fn tab(href: &str, is_current: bool, label: impl Render, number: Option<u64>) -> Markup {
    html! {
        a href=(href) data-swap aria-current=[is_current.then_some("true")] {
            (label)
            @if let Some(number @ 1..) = number { span.count { (words::number(number)) } }
        }
    }
}

/// Each tone with what it means.
pub fn legend(entries: &[(&str, &str)], note: Option<&str>) -> Markup {
    html! {
        p.legend {
            @for (tone, label) in entries { span class={"key " (tone)} { (label) } }
            @if let Some(note) = note { span { (note) } }
        }
    }
}
