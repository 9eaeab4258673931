//! Bringing a reply to the task that waits for it.

use parlor_hub::board::words::{clip, headline};
use parlor_hub::board::{NoteChange, Refusal, RefusalKind, Scope, TaskId};
use parlor_hub::{Hub, Notes};
use parlor_wire::Part;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::word::Word;
use crate::Address;
use crate::door::Guest;
use crate::error::Error;
use crate::mail::Mail;

const MOST_REPLIES: usize = 200;

/// A mail that we sent. Its id cannot be guessed, so only whoever got it can reply.
#[derive(Serialize, Deserialize)]
pub(crate) struct Awaited {
    pub task: TaskId,
    pub from: Address,
    pub to: Address,
}

/// The step that holds a task's reply of this number.
pub(super) fn step(task: TaskId, number: usize) -> String {
    super::own_key(task, &format!("reply-{number}"))
}

fn sent(hub: &Hub) -> Notes {
    hub.notes(&Scope::Hub, "amtp-sent")
}

impl Awaited {
    pub(super) async fn record(&self, hub: &Hub, id: &str) -> Result<(), Refusal> {
        hub.change_notes_of(self.task, vec![sent(hub).change(id, self, None)]).await
    }

    pub async fn find(hub: &Hub, id: &str) -> Result<Option<Self>, Refusal> {
        sent(hub).get(id).await
    }

    /// Another address of that domain may answer for the one that was written to.
    pub fn is_between(&self, ours: &Address, theirs: &Address) -> bool {
        self.from.is(ours) && self.to.domain == theirs.domain
    }

    pub async fn take(&self, hub: &Hub, mail: &Mail, files: &[Part]) -> Result<(), Error> {
        self.pass_on(hub, mail.key().map_or("", String::as_str), &Word::of(mail, files)).await
    }

    /// Replies are numbered as they come, since a peer may send several for one mail of ours. A
    /// repeat gets the number that it had.
    async fn pass_on(&self, hub: &Hub, key: &str, word: &Word) -> Result<(), Error> {
        let notes = hub.notes(&Scope::Task(self.task), "amtp");
        let mut keys: Vec<String> = notes.get("replies").await?.unwrap_or_default();
        let number = keys.iter().position(|known| known == key).unwrap_or(keys.len());
        if number == MOST_REPLIES {
            return Err(Error::looping(format!(
                "The limit is {MOST_REPLIES} replies for one task."
            )));
        }
        if number == keys.len() {
            let expected = Some((number > 0).then(|| json!(keys)));
            keys.push(key.to_owned());
            let change = NoteChange { expected, ..notes.change("replies", &keys, None) };
            hub.change_notes(vec![change]).await.map_err(|_| busy())?;
        }
        match hub.signal(self.task, &step(self.task, number), json!(word)).await {
            Ok(()) => Ok(()),
            // It may be a repeat of the very reply that ended the task.
            Err(Refusal { kind: RefusalKind::Ended | RefusalKind::NotFound, .. }) => Ok(()),
            Err(Refusal { kind: RefusalKind::Limit, message, .. }) => Err(Error::invalid(message)),
            Err(_) => Err(busy()),
        }
    }
}

fn busy() -> Error {
    Error::later("The reply cannot be stored just now; try again shortly.")
}

/// The specification shows a report with no envelope, and does not say how it travels.
pub(crate) fn failure_report(fields: &Map<String, Value>) -> Option<&Map<String, Value>> {
    let inner = fields.get("payload").and_then(Value::as_object);
    let is_report = |it: &&Map<_, _>| it.get("message_type") == Some(&json!("delivery_failure"));
    [fields].into_iter().chain(inner).find(is_report)
}

pub(crate) async fn bounce(guest: &Guest, report: &Map<String, Value>) -> Result<(), Error> {
    let text = |field: &str| report.get(field).and_then(Value::as_str);
    let id = text("original_message_id").unwrap_or_default();
    let awaited = Awaited::find(&guest.hub, id).await?.ok_or_else(|| {
        Error::not_found(format!("Nothing here waits for word of the message {:?}.", clip(id, 60)))
    })?;
    guest.post.check_sender(guest.lobby.actor(), &awaited.to.domain)?;
    let why = text("error_message").or(text("error_code")).unwrap_or("no reason was given");
    awaited.pass_on(&guest.hub, id, &Word::Bounce(headline(why, 300))).await
}
