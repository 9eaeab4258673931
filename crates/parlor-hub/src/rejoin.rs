//! Clients that lose their wait, and send the same message again with no id to say so.
//!
//! Two callers may well send the same words. So a message counts as a repeat only if its twin was
//! just left with no reply, and only one repeat can take that place.

use std::time::{Duration, SystemTime};

use parlor_board::{Extras, Fingerprint, Message, NoteChange, Refusal, RefusalKind, TaskId};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use crate::{Conversation, Notes, Talk, Visit};

/// A repeat can overtake the news that the first wait broke.
const OVERTAKING: Duration = Duration::from_millis(300);

/// One wait for a reply. Dropping it before [`Rejoin::replied`] leaves a note for the repeat to find.
pub struct Rejoin {
    visit: Visit,
    notes: Notes,
    name: String,
    keep: Duration,
    /// With [`Rejoin::through_restarts`]: when this hub started, and when this wait began.
    times: Option<(SystemTime, SystemTime)>,
    watched: Option<TaskId>,
}

#[derive(Serialize, Deserialize)]
enum Wait {
    /// Since then. It is stored with the message, so the note knows the task.
    Open(SystemTime),
    Broken(TaskId),
}

impl Visit {
    /// `content` is all that makes two messages the same, and `keep` how long a repeat may take.
    pub fn rejoin(&self, content: &impl Serialize, keep: Duration) -> Rejoin {
        let name = Fingerprint::of(&(&self.by.via, &self.agent, content)).to_string();
        let (visit, notes) = (self.clone(), self.notes("rejoin"));
        Rejoin { visit, notes, name, keep, times: None, watched: None }
    }
}

impl Rejoin {
    /// Also knows a wait that broke because the hub was killed before `started`. That costs a commit
    /// for each reply, and a moment's delay for equal messages that are open together.
    #[must_use]
    pub fn through_restarts(mut self, started: SystemTime) -> Self {
        self.times = Some((started, SystemTime::now()));
        self
    }

    /// As [`Visit::converse_with`], except that a repeat gets the task that its twin reached.
    pub async fn converse(
        &mut self,
        talk: Talk,
        message: Message,
        extras: Extras,
    ) -> Result<Conversation, Refusal> {
        let with = |note: NoteChange| {
            let mut extras = extras.clone();
            extras.notes.push(note);
            extras
        };
        // This makes the commit of a repeat fail. A read could miss a note that is on its way.
        let first = with(NoteChange { expected: Some(None), ..self.opening() });
        let conversation =
            match self.visit.converse_with(talk.clone(), message.clone(), first).await {
                Ok(conversation) => conversation,
                Err(refusal) => match self.claim().await? {
                    Some(task) => self.visit.follow(&task.to_string()).await?,
                    None if refusal.kind == RefusalKind::Conflict => {
                        self.visit.converse_with(talk, message, with(self.opening())).await?
                    }
                    None => return Err(refusal),
                },
            };
        self.watched = Some(conversation.view.task);
        Ok(conversation)
    }

    /// For a message that is not passed on, but only waits for `task`.
    pub async fn watch(&mut self, task: TaskId) -> Result<(), Refusal> {
        self.claim().await?;
        self.watched = Some(task);
        Ok(())
    }

    pub async fn replied(mut self) {
        if let (Some(_), Some(ours)) = (self.watched.take(), self.opening().value) {
            // If this fails, the note is another wait's by now, or will expire.
            let _ = self.swap(ours, NoteChange { value: None, ..self.opening() }).await;
        }
    }

    /// What is noted while the wait lasts, which may be nothing.
    fn opening(&self) -> NoteChange {
        let value = self.times.map(|(_, since)| json!(Wait::Open(since)));
        NoteChange { value, ..self.notes.change(&self.name, &(), Some(self.keep)) }
    }

    async fn swap(&self, old: Value, new: NoteChange) -> Result<(), Refusal> {
        self.visit.hub.change_notes(vec![NoteChange { expected: Some(Some(old)), ..new }]).await
    }

    /// Takes the place of a wait that broke, if there is one, and gives its task.
    async fn claim(&self) -> Result<Option<TaskId>, Refusal> {
        for pause in [Some(OVERTAKING), None] {
            let Some(note) = self.notes.note(&self.name).await? else { break };
            let was_killed = |since| self.times.is_some_and(|(started, _)| since < started);
            let task = match (Wait::deserialize(&note.value), pause) {
                (Ok(Wait::Broken(task)), _) => Some(task),
                (Ok(Wait::Open(since)), _) if was_killed(since) => note.task,
                (_, Some(pause)) => {
                    tokio::time::sleep(pause).await;
                    continue;
                }
                _ => break,
            };
            return match self.swap(note.value, self.opening()).await {
                Err(refusal) if refusal.kind == RefusalKind::Conflict => Ok(None),
                claimed => claimed.map(|()| task),
            };
        }
        Ok(None)
    }
}

impl Drop for Rejoin {
    fn drop(&mut self) {
        if let (Some(task), Ok(runtime)) = (self.watched, Handle::try_current()) {
            let (notes, name, keep) = (self.notes.clone(), self.name.clone(), Some(self.keep));
            runtime.spawn(async move { notes.put(&name, &Wait::Broken(task), keep).await });
        }
    }
}
