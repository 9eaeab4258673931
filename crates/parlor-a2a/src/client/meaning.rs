//! What a stranger's events mean to its caller.

use parlor_hub::board::append_parts;

use crate::wire::model::{self, Artifact, Event, Message, Status};

impl Event {
    /// Its task's id and its context's, either of which may be empty.
    pub fn ids(&self) -> (&str, &str) {
        match self {
            Self::Task(it) => (&it.id, &it.context_id),
            Self::Message(it) => (&it.task_id, &it.context_id),
            Self::StatusUpdate(it) => (&it.task_id, &it.context_id),
            Self::ArtifactUpdate(it) => (&it.task_id, &it.context_id),
        }
    }
}

impl Status {
    /// Whether a task that shows this is still at the question `asked`. Some servers take the
    /// question out of the status once they have an answer, and change the state only later.
    pub fn repeats(&self, asked: &Self) -> bool {
        let id = |status: &Self| Some(status.message.as_ref()?.message_id.clone());
        (self.state, &self.timestamp) == (asked.state, &asked.timestamp)
            && (self.message.is_none() || (id(self), self.words()) == (id(asked), asked.words()))
    }
}

impl Artifact {
    /// The official servers keep each streamed piece of text as a part of its own.
    pub fn joined(self) -> Self {
        let mut parts = Vec::new();
        append_parts(&mut parts, model::board_parts(self.parts));
        Self { parts: model::parts(parts), ..self }
    }
}

impl Message {
    /// Makes it the answer to `asked`. Another Parlor may need to be told which question that is.
    pub fn answer(&mut self, task: &str, asked: &Status) {
        task.clone_into(&mut self.task_id);
        let theirs = asked.message.as_ref().and_then(|question| question.metadata.get("parlor"));
        self.metadata.extend(theirs.map(|theirs| ("parlor".to_owned(), theirs.clone())));
    }
}
