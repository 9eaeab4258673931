//! Upload addresses, and the files that wait at them for a message to go with.
//!
//! Knowing an address is the permission to use it, since a key that came as a token has no place
//! in an upload.

use std::time::Duration;

use parlor_hub::board::{Content, NoteChange, Part, Refusal, RefusalKind, Scope};
use parlor_hub::{Hub, Notes, Visit};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::tokens::Place;

const SPACE: &str = "nlip-upload";
/// Counted from its last use.
const GOOD_FOR: Option<Duration> = Some(Duration::from_secs(3_600));
pub const MOST_FILES: usize = 100;

#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    agent: String,
    /// The key of the note by which its conversation finds it.
    pointer: String,
    pub files: Vec<Part>,
}

pub fn path(agent: &str, id: &str) -> String {
    format!("{}/upload/{id}", crate::path(agent))
}

fn tickets(hub: &Hub) -> Notes {
    hub.notes(&Scope::Hub, SPACE)
}

fn pointer_name(visit: &Visit, thread: &str) -> String {
    format!("{}/{thread}", visit.agent())
}

impl Ticket {
    pub async fn find(hub: &Hub, agent: &str, id: &str) -> Result<Option<Self>, Refusal> {
        if !id.chars().all(|letter| letter.is_ascii_alphanumeric()) {
            return Ok(None);
        }
        Ok(tickets(hub).get::<Self>(id).await?.filter(|ticket| ticket.agent == agent))
    }

    pub fn bytes(&self) -> u64 {
        let size =
            |file: &Part| if let Content::Blob { size, .. } = file.content { size } else { 0 };
        self.files.iter().map(size).sum()
    }

    /// Gives it these files and more time, unless it has changed from `was`.
    pub fn changes(&self, hub: &Hub, id: &str, was: Option<&Self>) -> Vec<NoteChange> {
        let expected = was.map(|was| Some(json!(was)));
        let (key, value) = (self.pointer.clone(), Some(id.into()));
        vec![
            NoteChange { expected, ..tickets(hub).change(id, self, GOOD_FOR) },
            NoteChange { key, value, keep: GOOD_FOR, expected: None },
        ]
    }
}

/// A conversation has one address at a time.
pub async fn issue(hub: &Hub, visit: &Visit, thread: &str) -> Result<String, Refusal> {
    let (pointers, name) = (visit.notes(SPACE), pointer_name(visit, thread));
    let id = pointers.get(&name).await?.unwrap_or_else(Visit::new_thread_name);
    let known = Ticket::find(hub, visit.agent(), &id).await?;
    let (agent, pointer) = (visit.agent().to_owned(), pointers.change(&name, &(), None).key);
    let ticket = known.clone().unwrap_or(Ticket { agent, pointer, files: Vec::new() });
    hub.change_notes(ticket.changes(hub, &id, known.as_ref())).await?;
    Ok(id)
}

/// Adds the files that wait for this conversation, or at an address that a part names. Gives the
/// changes that must be committed with the message.
pub async fn collect(
    hub: &Hub,
    visit: &Visit,
    place: Option<&Place>,
    parts: &mut Vec<Part>,
) -> Result<Vec<NoteChange>, Refusal> {
    let (stem, mut ids) = (path(visit.agent(), ""), Vec::new());
    parts.retain(|part| {
        let Content::Url(url) = &part.content else { return true };
        let Some((_, id)) = url.trim_end_matches('/').rsplit_once(&stem) else { return true };
        if !ids.iter().any(|known| known == id) {
            ids.push(id.to_owned());
        }
        false
    });
    let named = ids.len();
    if let Some(place) = place {
        let own = visit.notes(SPACE).get(&pointer_name(visit, &place.thread)).await?;
        ids.extend(own.filter(|own| !ids.contains(own)));
    }
    let mut changes = Vec::new();
    for (index, id) in ids.iter().enumerate() {
        match Ticket::find(hub, visit.agent(), id).await?.filter(|it| !it.files.is_empty()) {
            Some(full) => {
                let emptied = Ticket { files: Vec::new(), ..full.clone() };
                changes.extend(emptied.changes(hub, id, Some(&full)));
                parts.extend(full.files);
            }
            None if index < named => {
                return Err(RefusalKind::Invalid.because(
                    "No file waits at the upload address in `content`: none was sent, it went with \
                     an earlier message, or an hour has passed.",
                ));
            }
            None => {}
        }
    }
    Ok(changes)
}
