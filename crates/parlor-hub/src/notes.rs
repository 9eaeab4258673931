//! Small values that doors and agent kinds keep on the board, so that they keep none in memory.

use std::time::Duration;

use parlor_board::{
    Command, Fingerprint, Key, Note, NoteChange, Refusal, RefusalKind, Scope, TaskId,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::door::screen;
use crate::{Hub, refusal, time};

const LONGEST_NAME: usize = 200;

/// The notes of one kind that belong to one thing. Its refusals are fit for strangers.
#[derive(Clone)]
pub struct Notes {
    hub: Hub,
    prefix: String,
}

impl Hub {
    /// `space` names the kind of note, such as `a2a-card`, and is part of the stored format.
    pub fn notes(&self, scope: &Scope, space: &str) -> Notes {
        Notes { hub: self.clone(), prefix: format!("{}{space}/", scope.prefix()) }
    }

    /// All of them, or none.
    pub async fn change_notes(&self, changes: Vec<NoteChange>) -> Result<(), Refusal> {
        self.decide(Command::Notes(changes)).await.map(drop).map_err(screen)
    }

    /// The same, for notes of a wider scope that are to be deleted with this task.
    pub async fn change_notes_of(
        &self,
        task: TaskId,
        changes: Vec<NoteChange>,
    ) -> Result<(), Refusal> {
        self.decide(Command::NotesOf(task, changes)).await.map(drop).map_err(screen)
    }
}

impl Notes {
    pub async fn note(&self, name: &str) -> Result<Option<Note>, Refusal> {
        let note = self.hub.record::<Note>(Key::Note(self.key(name))).await.map_err(screen)?;
        Ok(note.filter(|note| !note.is_expired(time::now())))
    }

    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Refusal> {
        self.note(name).await?.map(|note| self.read(&note)).transpose()
    }

    /// In the order of their names, beginning after the name `after`.
    pub async fn list<T: DeserializeOwned>(
        &self,
        after: &str,
        limit: usize,
    ) -> Result<Vec<(String, T)>, Refusal> {
        let (prefix, now) = (&self.prefix, time::now());
        let found = self.hub.0.reader.notes(prefix.clone(), format!("{prefix}{after}"), limit);
        let found = found.await.map_err(refusal).map_err(screen)?;
        let current = found.iter().filter(|(_, note)| !note.is_expired(now));
        current.map(|(key, note)| Ok((key[prefix.len()..].to_owned(), self.read(note)?))).collect()
    }

    pub async fn put(
        &self,
        name: &str,
        value: &impl Serialize,
        keep: Option<Duration>,
    ) -> Result<(), Refusal> {
        self.hub.change_notes(vec![self.change(name, value, keep)]).await
    }

    pub async fn remove(&self, name: &str) -> Result<(), Refusal> {
        self.hub
            .change_notes(vec![NoteChange { value: None, ..self.change(name, &(), None) }])
            .await
    }

    /// For [`Hub::change_notes`], or to go with a message.
    pub fn change(&self, name: &str, value: &impl Serialize, keep: Option<Duration>) -> NoteChange {
        NoteChange { key: self.key(name), value: Some(json!(value)), keep, expected: None }
    }

    /// A name may come from a stranger, and a store's keys are short.
    fn key(&self, name: &str) -> String {
        if name.is_empty() || name.len() > LONGEST_NAME {
            return format!("{}#{}", self.prefix, Fingerprint::of(&name));
        }
        format!("{}{name}", self.prefix)
    }

    fn read<T: DeserializeOwned>(&self, note: &Note) -> Result<T, Refusal> {
        T::deserialize(&note.value).map_err(|error| {
            let words = format!("A note under {} is damaged: {error}.", self.prefix);
            screen(RefusalKind::Internal.because(words))
        })
    }
}
