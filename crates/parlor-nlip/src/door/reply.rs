//! What the door says. All the words go in the top-level text, since some clients show nothing
//! else, and others run every text part together.

use axum::http::StatusCode;
use parlor_hub::board::{
    Artifact, Asking, Content, Refusal, RefusalKind, State, Status, TaskId, text_of,
};
use parlor_hub::{Denied, http_status, unsuccessful};
use serde_json::{Value, json};

use crate::compose;
use crate::wire::{FACTS, Message, Part};

pub const STILL_WORKING: &str = "Still working";
const HOW_TO_ASK: &str = "Send any message to hear how it is going; until there is a question \
                          or a result, what you send is not passed on.";

pub struct Reply {
    /// Anything but success makes it an error message.
    pub status: StatusCode,
    /// For programs.
    pub facts: Value,
    is_control: bool,
    first: Part,
    parts: Vec<Part>,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        let (first, parts) = (Part::text(text), Vec::new());
        Self { status: StatusCode::OK, facts: Value::Null, is_control: false, first, parts }
    }

    pub fn error(status: StatusCode, text: impl Into<String>) -> Self {
        Self { status, ..Self::text(text) }
    }

    pub fn invalid(text: impl Into<String>) -> Self {
        Self::error(StatusCode::BAD_REQUEST, text)
    }

    pub fn too_large(limit: usize) -> Self {
        let limit = parlor_net::body::size(limit);
        let words = format!(
            "The message is larger than the limit of {limit}. For a large file, ask where to \
             upload it in a control message."
        );
        Self::error(StatusCode::PAYLOAD_TOO_LARGE, words)
    }

    pub fn control(first: Part) -> Self {
        Self { is_control: true, first, ..Self::text("") }
    }

    /// The same complaint, behind one that counts for more.
    pub fn after(self, Denied { status, message }: Denied) -> Self {
        Self::error(status, format!("{message} {}", self.words()))
    }

    pub fn words(&self) -> &str {
        self.first.content.as_str().unwrap_or_default()
    }

    pub fn with(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }

    pub fn about(task: TaskId, status: Status, artifacts: Vec<Artifact>, passed_on: bool) -> Self {
        let mut facts = json!({"task": task, "state": "working", "passed_on": passed_on});
        let (status, text) = match status {
            Status::Submitted | Status::Working(None) => {
                (StatusCode::OK, format!("{STILL_WORKING}. {HOW_TO_ASK}"))
            }
            Status::Working(Some(progress)) => {
                facts["text"] = progress.as_str().into();
                (StatusCode::OK, format!("{STILL_WORKING}: {progress}\n\n{HOW_TO_ASK}"))
            }
            Status::Asking(asking) => (StatusCode::OK, question(asking, &mut facts)),
            Status::Ended { state, message } => {
                facts["state"] = state.as_str().into();
                ending(state, &artifacts, message)
            }
        };
        let attached = artifacts.into_iter().flat_map(|Artifact { name, parts }| {
            let parts = parts.into_iter().filter_map(compose::attachment);
            parts.map(move |part| if part.label.is_some() { part } else { part.labelled(&name) })
        });
        Self { status, facts, parts: attached.collect(), ..Self::text(text) }
    }

    pub fn into_message(mut self, tokens: Vec<Part>, control: bool) -> Message {
        let mut messagetype = self.is_control.then_some("control");
        if !self.status.is_success() {
            // Only HTTP has a place of its own for the status.
            (messagetype, self.facts["status"]) = (Some("error"), self.status.as_u16().into());
        }
        let facts = Some(self.facts).filter(|facts| !facts.is_null());
        let facts = facts.map(|facts| Part::new("structured", "json", facts).labelled(FACTS));
        let submessages = tokens.into_iter().chain(facts).chain(self.parts).collect();
        Message { messagetype, control, first: self.first, submessages }
    }
}

fn question(Asking { question, prompt, open }: Asking, facts: &mut Value) -> String {
    facts["state"] = "asking".into();
    facts["question"] = question.to_string().into();
    facts["open"] = open.into();
    facts["text"] = prompt.text.as_str().into();
    if let Some((name, value)) = prompt.form.as_field() {
        facts[name] = value;
    }
    let mut text = prompt.as_text();
    if open > 1 {
        text += &format!("\n\n{open} questions are open, so begin your answer with: {question}");
    }
    text
}

/// A task that did not complete is an error, since clients take any success for the answer.
fn ending(
    state: State,
    artifacts: &[Artifact],
    last_words: Option<String>,
) -> (StatusCode, String) {
    let (status, verdict) = unsuccessful(state).unzip();
    let (status, verdict) =
        (status.unwrap_or(StatusCode::OK), verdict.map(|it| format!("The task {it}.")));
    let mut texts: Vec<String> = artifacts.iter().map(|it| text_of(&it.parts)).collect();
    if texts.iter().all(String::is_empty) {
        let parts = artifacts.iter().flat_map(|artifact| &artifact.parts);
        texts.extend(parts.filter_map(|part| match &part.content {
            Content::Data(data) => Some(data.to_string()),
            Content::Url(url) => Some(url.clone()),
            _ => None,
        }));
    }
    texts.extend(verdict.into_iter().chain(last_words));
    texts.retain(|text| !text.is_empty());
    texts.dedup();
    (status, if texts.is_empty() { "Done.".to_owned() } else { texts.join("\n\n") })
}

impl From<Denied> for Reply {
    fn from(Denied { status, message }: Denied) -> Self {
        Self::error(status, message)
    }
}

impl From<Refusal> for Reply {
    fn from(Refusal { kind, mut message, .. }: Refusal) -> Self {
        if kind == RefusalKind::Ambiguous {
            message += "\nBegin your answer with its id.";
        }
        Self::error(http_status(kind), message)
    }
}
