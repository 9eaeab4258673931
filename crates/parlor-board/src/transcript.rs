//! A task as its caller may see it, folded from its events.

use crate::{
    Asking, Chunk, Closure, Event, Message, Part, Stage, State, Timestamp, What, append_parts,
    text_of,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transcript {
    pub submitted_at: Timestamp,
    pub status: Status,
    /// The event that gave the status, and its time.
    pub status_seq: u64,
    pub status_at: Timestamp,
    /// The request, the questions put to the caller, their answers, and the last words.
    pub history: Vec<Said>,
    pub artifacts: Vec<Artifact>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Status {
    #[default]
    Submitted,
    /// With the progress message, if that is what changed it.
    Working(Option<String>),
    Asking(Asking),
    Ended {
        state: State,
        message: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Said {
    /// The event that recorded it.
    pub seq: u64,
    pub role: Role,
    pub message: Message,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Caller,
    Agent,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Artifact {
    pub name: String,
    pub parts: Vec<Part>,
}

/// A change that the caller may hear of.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Status(Status),
    Artifact(Chunk),
}

impl Change {
    pub fn of(event: &Event) -> Option<Self> {
        match &event.what {
            What::Artifact(chunk) => Some(Self::Artifact(chunk.clone())),
            _ => Status::of(event).map(Self::Status),
        }
    }
}

impl Status {
    pub(crate) fn of(event: &Event) -> Option<Self> {
        if !event.is_for_caller() {
            return None;
        }
        Some(match &event.what {
            What::Submitted(_) => Status::Submitted,
            What::TurnStarted(_) | What::Asking(None) => Status::Working(None),
            What::Progress(text) => Status::Working(Some(text.clone())),
            What::Asking(Some(asking)) => Status::Asking(asking.clone()),
            What::Ended(end) => Status::Ended { state: end.state, message: end.message.clone() },
            _ => return None,
        })
    }

    pub fn stage(&self) -> Stage {
        match self {
            Self::Submitted => Stage::Submitted,
            Self::Working(_) => Stage::Working,
            Self::Asking(asking) if asking.prompt.auth => Stage::AskingAuth,
            Self::Asking(_) => Stage::Asking,
            Self::Ended { state, .. } => Stage::Ended(*state),
        }
    }

    /// Nothing more will happen unless the caller speaks.
    pub fn is_settled(&self) -> bool {
        matches!(self, Self::Asking(_) | Self::Ended { .. })
    }
}

impl Transcript {
    pub fn of<'a>(events: impl IntoIterator<Item = &'a Event>) -> Self {
        let mut transcript = Self::default();
        events.into_iter().for_each(|event| transcript.apply(event));
        transcript
    }

    pub fn apply(&mut self, event: &Event) {
        if matches!(event.what, What::Submitted(_)) {
            self.submitted_at = event.at;
        }
        if let Some((role, message)) = said(event) {
            self.history.push(Said { seq: event.seq, role, message });
        }
        match Change::of(event) {
            Some(Change::Status(status)) => {
                (self.status, self.status_seq, self.status_at) = (status, event.seq, event.at);
            }
            Some(Change::Artifact(chunk)) => self.add(chunk),
            None => {}
        }
    }

    fn add(&mut self, Chunk { name, parts, append, .. }: Chunk) {
        match self.artifacts.iter_mut().find(|artifact| artifact.name == name) {
            Some(artifact) if append => append_parts(&mut artifact.parts, parts),
            Some(artifact) => artifact.parts = parts,
            None => self.artifacts.push(Artifact { name, parts }),
        }
    }

    /// The result as text: the artifacts' text or, with none, the last words.
    pub fn text(&self) -> String {
        let texts = self.artifacts.iter().map(|artifact| text_of(&artifact.parts));
        let texts: Vec<String> = texts.filter(|text| !text.is_empty()).collect();
        match &self.status {
            Status::Ended { state: State::Completed, message } if texts.is_empty() => {
                message.clone().unwrap_or_default()
            }
            _ => texts.join("\n\n"),
        }
    }
}

fn said(event: &Event) -> Option<(Role, Message)> {
    match &event.what {
        _ if !event.is_for_caller() => None,
        What::Submitted(message) => Some((Role::Caller, message.clone())),
        What::Asked { prompt, .. } => Some((Role::Agent, Message::text(&prompt.text))),
        What::Closed { closure: Closure::Answered(answer), .. } => {
            let mut message = Message::text(&answer.text);
            message.id.clone_from(&answer.message_id);
            message.parts.extend(answer.attachments.iter().cloned());
            Some((Role::Caller, message))
        }
        What::Ended(end) => end.message.as_ref().map(|text| (Role::Agent, Message::text(text))),
        _ => None,
    }
}
