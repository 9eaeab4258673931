//! A question: its words, and the form that answers it or the answer that it got.

use maud::{Markup, html};
use parlor_hub::board::Timestamp;
use parlor_hub::board::words::clip;
use parlor_wire::{Question, Task};

use super::{bits, icons, parts, schema_form, words};
use crate::schema::Field;
use crate::session::Viewer;

/// What differs between the places where a question is shown.
pub struct Setting<'a> {
    pub now: Timestamp,
    /// The task that asked, to link to.
    pub task: Option<&'a Task>,
    /// None if the page has some other way to answer.
    pub form: Option<Markup>,
}

pub fn card(question: &Question, Setting { now, task, form }: Setting<'_>) -> Markup {
    let is_open = question.state == "open";
    html! {
        article.question.open[is_open] id={"q-" (question.id)} data-item tabindex="-1" {
            header {
                (bits::agent(&question.agent))
                span.muted {
                    @match (question.approval, is_open) {
                        (true, true) => "needs approval",
                        (true, false) => "asked for approval",
                        (false, true) => { "asks " (addressee(question)) }
                        (false, false) => { "asked " (addressee(question)) }
                    }
                    " · " (words::when(&question.asked_at, now))
                }
                @if question.auth && is_open { span.pill.ask { (icons::LOCK) "Grant access first" } }
                @if let (Some(deadline), true) = (&question.deadline, is_open) {
                    span.pill.ask { (icons::WAITING) span { "Expires " (words::when(deadline, now)) } }
                }
                @if let Some(task) = task {
                    a.about-task href={"tasks/" (task.id)} { span.clip { (words::title(task)) } (icons::CHEVRON) }
                }
            }
            @if question.approval { (unabridged(&question.text)) } @else { (parts::text(&question.text)) }
            @if is_open { (form.unwrap_or_default()) } @else { (outcome(question, now)) }
        }
    }
}

/// What a person approves is shown whole and as it is, since Markdown can hide words.
fn unabridged(text: &str) -> Markup {
    let text = words::visible(text);
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    html! {
        p.plain { (first) }
        @if !rest.trim().is_empty() {
            pre.code {
                @for line in rest.trim_start_matches('\n').split_inclusive('\n') {
                    @match line.get(..2) {
                        Some("+ ") => { span.change.good { (line) } }
                        Some("- ") => { span.change.bad { (line) } }
                        _ => { (line) }
                    }
                }
            }
        }
    }
}

fn addressee(question: &Question) -> String {
    match question.to.strip_prefix("task ") {
        Some(task) => format!("the task above it, {}", words::short(task)),
        None => question.to.clone(),
    }
}

fn outcome(question: &Question, now: Timestamp) -> Markup {
    html! {
        @if let Some(answer) = &question.answer {
            div.answer {
                p.byline {
                    span.mark.good { (icons::CHECK) } strong { (words::who(&answer.by)) }
                    span.muted { "answered " (words::when(&answer.at, now)) }
                }
                @match &answer.data {
                    Some(data) if !data.is_string() => (parts::value(data)),
                    _ => p.plain { (words::visible(&clip(&answer.text, 20_000))) },
                }
                (parts::all(&answer.attachments))
            }
        } @else {
            p.answer.muted {
                @if question.state == "expired" { "Nobody answered in time." } @else { "The question was withdrawn." }
            }
        }
    }
}

pub fn form(viewer: &Viewer, question: &Question) -> Markup {
    html! {
        form.reply method="post" action="console/answer" {
            (bits::proof(viewer)) (bits::hidden("question", &question.id)) (controls(question, true))
        }
    }
}

pub fn is_free(question: &Question) -> bool {
    question.choices.is_empty() && question.schema.is_none()
}

pub fn controls(question: &Question, takes_files: bool) -> Markup {
    html! {
        @if question.approval {
            div.actions {
                button.button.primary name="choice" value="0" { (icons::CHECK) "Approve" }
                button.button name="choice" value="1" { (icons::CROSS) "Deny" }
            }
        } @else if let Some(schema) = &question.schema {
            @let field = Field::of(schema);
            (schema_form::controls(&field, true, true))
            @if schema_form::needs_json(&field) { details { summary { "The schema" } (parts::value(schema)) } }
            div.actions { button.button.primary { "Send answer" } }
        } @else if is_free(question) {
            (composer("Your answer", "Send answer", takes_files, false))
        } @else {
            div.actions {
                @for (at, choice) in question.choices.iter().enumerate() {
                    button.button.choice name="choice" value=(at) { (words::visible(choice)) }
                }
            }
        }
        (bits::error_line())
    }
}

/// A box for text and files.
pub fn composer(label: &str, send: &str, takes_files: bool, has_focus: bool) -> Markup {
    html! {
        div.composer {
            div.chosen data-own {}
            textarea name="text" rows="1" aria-label=(label) placeholder=(label) autofocus[has_focus] {}
            @if takes_files {
                input type="file" multiple hidden;
                button.tool type="button" data-attach aria-label="Attach files" title="Attach files" { (icons::CLIP) }
            }
            button.tool.send aria-label=(send) title={(send) " (Enter)"} { (icons::SEND) }
        }
    }
}
