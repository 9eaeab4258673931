//! Clients that give up waiting, and send the same message again.
//!
//! A message has no id, and two callers may well send the same words. So a message counts as a
//! repeat only if its twin was just left with no reply, and only one repeat can take that place.

use std::time::Duration;

use parlor_hub::board::{Fingerprint, NoteChange, Part, Refusal, TaskId};
use parlor_hub::{Hub, Notes, Visit};
use serde_json::json;
use tokio::runtime::Handle;

use super::tokens::Place;

const REMEMBERED: Duration = Duration::from_secs(30);

/// If it is dropped while it watches a task, it leaves a note for the repeat to find.
pub struct HangUp {
    hub: Hub,
    notes: Notes,
    name: String,
    /// An empty message does nothing, however often it comes.
    is_empty: bool,
    watched: Option<TaskId>,
}

impl HangUp {
    pub fn new(hub: &Hub, visit: &Visit, place: Option<&Place>, parts: &[Part]) -> Self {
        let thread = place.map(|place| &place.thread);
        let name = Fingerprint::of(&(visit.agent(), thread, parts)).to_string();
        let (hub, notes) = (hub.clone(), visit.notes("nlip-hang-up"));
        Self { hub, notes, name, is_empty: parts.is_empty(), watched: None }
    }

    /// Makes the commit of a repeat fail. A read could miss a note that is still being written.
    pub fn guard(&self) -> NoteChange {
        NoteChange { value: None, expected: Some(None), ..self.notes.change(&self.name, &(), None) }
    }

    /// The task that this message started or answered the first time, if there was one.
    pub async fn claim(&self) -> Result<Option<TaskId>, Refusal> {
        let Some(task) = self.notes.get::<TaskId>(&self.name).await? else { return Ok(None) };
        let removal = NoteChange { expected: Some(Some(json!(task))), ..self.guard() };
        self.hub.change_notes(vec![removal]).await?;
        Ok(Some(task))
    }

    pub fn watch(&mut self, task: TaskId) {
        self.watched = Some(task).filter(|_| !self.is_empty);
    }

    pub fn dismiss(&mut self) {
        self.watched = None;
    }
}

impl Drop for HangUp {
    fn drop(&mut self) {
        if let (Some(task), Ok(runtime)) = (self.watched, Handle::try_current()) {
            let (notes, name) = (self.notes.clone(), self.name.clone());
            runtime.spawn(async move { notes.put(&name, &task, Some(REMEMBERED)).await });
        }
    }
}
