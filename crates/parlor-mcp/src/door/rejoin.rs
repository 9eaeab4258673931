//! Clients repeat a broken call as a new request, with nothing to say that it is a repeat.
//!
//! So a call leaves a note, under its content, until it has been answered. The same call that finds
//! a note from one that broke off sends the same message id, and the board knows it for a repeat.

use std::time::{Duration, SystemTime};

use parlor_hub::board::{Extras, Fingerprint, NoteChange, Refusal};
use parlor_hub::{Hub, Notes, Visit};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Caller;
use crate::server::Call;

const KEEP: Option<Duration> = Some(Duration::from_secs(300));
/// A repeat can overtake the news that the first call broke.
const OVERTAKING: Duration = Duration::from_millis(300);

#[derive(Clone, Serialize, Deserialize)]
struct Unanswered {
    message_id: String,
    /// None once the call has broken off.
    open_since: Option<SystemTime>,
}

/// Dropping it says that the call broke off.
pub(super) struct Ticket {
    hub: Hub,
    notes: Notes,
    name: String,
    note: Unanswered,
    is_answered: bool,
}

impl Ticket {
    pub async fn take(caller: &Caller, visit: &Visit, call: &Call) -> Result<Self, Refusal> {
        // Callers with no key are all one, and only their address tells them apart.
        let address = caller.address.filter(|_| visit.is_anonymous());
        let name = Fingerprint::of(&(&call.name, &call.arguments, address)).to_string();
        let (hub, notes) = (caller.door.hub.clone(), visit.notes("mcp-call"));
        let is_broken =
            |note: &Unanswered| note.open_since.is_none_or(|since| since < caller.door.opened);
        let mut earlier = notes.get::<Unanswered>(&name).await?;
        if earlier.as_ref().is_some_and(|note| !is_broken(note)) {
            tokio::time::sleep(OVERTAKING).await;
            earlier = notes.get(&name).await?;
        }
        let mut note =
            Unanswered { message_id: parlor_hub::new_token(), open_since: Some(SystemTime::now()) };
        if let Some(earlier) = earlier.filter(is_broken) {
            let claimed = Unanswered { message_id: earlier.message_id.clone(), ..note.clone() };
            let claim = NoteChange {
                expected: Some(Some(json!(earlier))),
                ..notes.change(&name, &claimed, KEEP)
            };
            // Of two repeats at once, one gets the task.
            if hub.change_notes(vec![claim]).await.is_ok() {
                note = claimed;
            }
        }
        Ok(Self { hub, notes, name, note, is_answered: false })
    }

    pub fn message_id(&self) -> String {
        self.note.message_id.clone()
    }

    pub fn extras(&self) -> Extras {
        Extras { notes: vec![self.notes.change(&self.name, &self.note, KEEP)], ..Extras::default() }
    }

    /// If this fails, the note is another call's by now, or will expire.
    pub async fn hand_in(mut self) {
        let ours = Some(Some(json!(self.note)));
        let removal =
            NoteChange { value: None, expected: ours, ..self.notes.change(&self.name, &(), None) };
        let _ = self.hub.change_notes(vec![removal]).await;
        self.is_answered = true;
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let (false, Ok(runtime)) = (self.is_answered, tokio::runtime::Handle::try_current()) {
            let broken = Unanswered { open_since: None, ..self.note.clone() };
            let (hub, change) = (self.hub.clone(), self.notes.change(&self.name, &broken, KEEP));
            runtime.spawn(async move { hub.change_notes(vec![change]).await });
        }
    }
}
