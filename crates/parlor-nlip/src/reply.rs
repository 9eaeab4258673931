//! What the door says. All the words go in the top-level text, since some clients show nothing
//! else, and others run every text part together.

use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use parlor_hub::board::{
    self, Asking, Content, Form, Refusal, RefusalKind, State, Status, text_of,
};
use parlor_hub::{Denied, View};
use serde_json::{Value, json};

use crate::media;
use crate::wire::{Message, Part};

const STILL_WORKING: &str = "Send any message to hear how it is going; until there is a question \
                             or a result, what you send is not passed on.";
const CONTROL: &str = "This agent takes text, structured and binary messages. It has no settings \
                       and no upload address; send a file as a binary part.";

pub struct Reply {
    /// Anything but success makes it an error message.
    pub status: StatusCode,
    is_control: bool,
    text: String,
    parts: Vec<Part>,
}

impl Reply {
    pub fn error(status: StatusCode, text: impl Into<String>) -> Self {
        Self { status, is_control: false, text: text.into(), parts: Vec::new() }
    }

    pub fn control() -> Self {
        Self {
            status: StatusCode::OK,
            is_control: true,
            text: CONTROL.to_owned(),
            parts: Vec::new(),
        }
    }

    pub fn about(view: View, passed_on: bool) -> Self {
        let mut facts = json!({"task": view.task, "state": "working", "passed_on": passed_on});
        let board::Transcript { status, artifacts, .. } = view.transcript;
        let (status, text) = match status {
            Status::Submitted | Status::Working(None) => {
                (StatusCode::OK, format!("Still working. {STILL_WORKING}"))
            }
            Status::Working(Some(progress)) => {
                (StatusCode::OK, format!("Still working: {progress}\n\n{STILL_WORKING}"))
            }
            Status::Asking(asking) => (StatusCode::OK, question(asking, &mut facts)),
            Status::Ended { state, message } => {
                facts["state"] = state.as_str().into();
                ending(state, &artifacts, message)
            }
        };
        let facts =
            Part { label: Some("parlor".to_owned()), ..Part::new("structured", "json", facts) };
        let attached = artifacts.into_iter().flat_map(|artifact| {
            artifact.parts.into_iter().filter_map(move |part| attachment(part, &artifact.name))
        });
        let parts = [facts].into_iter().chain(attached).collect();
        Self { status, is_control: false, text, parts }
    }

    pub fn into_message(self, mut tokens: Vec<Part>, control_flag: bool) -> Message {
        let messagetype = match self.status.is_success() {
            true => self.is_control.then_some("control"),
            false => Some("error"),
        };
        tokens.extend(self.parts);
        let first = Part::new("text", "english", self.text);
        Message { messagetype, control: control_flag, first, submessages: tokens }
    }
}

fn question(Asking { question, prompt, open }: Asking, facts: &mut Value) -> String {
    facts["state"] = "asking".into();
    facts["question"] = question.to_string().into();
    facts["open"] = open.into();
    let mut text = prompt.text;
    match prompt.form {
        Form::Free => {}
        Form::Schema(schema) => {
            text += &format!("\n\nAnswer with JSON that fits this schema: {schema}");
            facts["schema"] = schema;
        }
        form @ (Form::Choices(_) | Form::Approval) => {
            let choices = form.choices();
            text.extend((1..).zip(&choices).map(|(number, it)| format!("\n{number}. {it}")));
            facts["choices"] = choices.into();
        }
    }
    if open > 1 {
        text += &format!("\n\n{open} questions are open, so begin your answer with: {question}");
    }
    text
}

/// A task that did not complete is an error, since clients take any success for the answer.
fn ending(
    state: State,
    artifacts: &[board::Artifact],
    last_words: Option<String>,
) -> (StatusCode, String) {
    let (status, verdict) = match state {
        State::Completed => (StatusCode::OK, None),
        State::Canceled => (StatusCode::CONFLICT, Some("The task was canceled.")),
        State::Rejected => (StatusCode::UNPROCESSABLE_ENTITY, Some("The task was rejected.")),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, Some("The task failed.")),
    };
    let mut texts: Vec<String> = artifacts.iter().map(|it| text_of(&it.parts)).collect();
    if texts.iter().all(String::is_empty) {
        let parts = artifacts.iter().flat_map(|artifact| &artifact.parts);
        texts.extend(parts.filter_map(|part| match &part.content {
            Content::Data(data) => Some(data.to_string()),
            Content::Url(url) => Some(url.clone()),
            _ => None,
        }));
    }
    texts.extend(verdict.map(str::to_owned).into_iter().chain(last_words));
    texts.retain(|text| !text.is_empty());
    texts.dedup();
    (status, if texts.is_empty() { "Done.".to_owned() } else { texts.join("\n\n") })
}

fn attachment(part: board::Part, artifact: &str) -> Option<Part> {
    let attached = match part.content {
        // The text is at the top level, and blobs have been turned into bytes.
        Content::Text(_) | Content::Blob { .. } => return None,
        Content::Data(object @ Value::Object(_)) => Part::new("structured", "json", object),
        // The reference library fails on any content but a string or an object.
        Content::Data(value) => Part::new("structured", "json", json!({"value": value})),
        Content::Url(url) => Part::new("structured", "uri", url),
        Content::Bytes(bytes) => {
            let subformat =
                media::binary_subformat(part.media_type.as_deref(), part.name.as_deref());
            Part::new("binary", &subformat, BASE64_STANDARD.encode(bytes))
        }
    };
    Some(Part { label: Some(part.name.unwrap_or_else(|| artifact.to_owned())), ..attached })
}

impl From<Denied> for Reply {
    fn from(Denied { status, message }: Denied) -> Self {
        Self::error(status, message)
    }
}

impl From<Refusal> for Reply {
    fn from(Refusal { kind, mut message, .. }: Refusal) -> Self {
        use RefusalKind as Kind;
        let status = match kind {
            Kind::Invalid | Kind::Unfit | Kind::Limit => StatusCode::BAD_REQUEST,
            Kind::Forbidden => StatusCode::FORBIDDEN,
            Kind::NotFound | Kind::UnknownAgent => StatusCode::NOT_FOUND,
            Kind::Ambiguous => {
                message += "\nBegin your answer with its id.";
                StatusCode::CONFLICT
            }
            Kind::Conflict | Kind::Ended | Kind::NoQuestion | Kind::Closed => StatusCode::CONFLICT,
            Kind::Budget => StatusCode::TOO_MANY_REQUESTS,
            Kind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Kind::Stale | Kind::Cycle | Kind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::error(status, message)
    }
}
