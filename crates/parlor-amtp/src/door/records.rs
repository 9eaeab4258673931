//! What the gateway keeps about one caller's mail. Each note is deleted with its task.

use std::time::Duration;

use parlor_hub::board::{Actor, Fingerprint, NoteChange, Scope, Timestamp};
use parlor_hub::{Hub, Notes};
use serde::{Deserialize, Serialize};

use crate::Address;

/// AMTP's least.
const DEDUPLICATION: Duration = Duration::from_secs(7 * 86_400);

/// One mail between a correspondent and one of our agents, in either direction.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub id: String,
    pub sender: Address,
    pub recipient: Address,
    pub at: Timestamp,
    /// How many replies to our replies led to it.
    pub depth: u32,
    /// The question that it asks.
    pub question: Option<String>,
}

pub(super) struct Records<'a> {
    hub: &'a Hub,
    scope: Scope,
}

impl<'a> Records<'a> {
    pub fn of(hub: &'a Hub, caller: &Actor) -> Self {
        Self { hub, scope: Scope::Caller(caller.clone()) }
    }

    fn under(&self, space: &str, name: &str) -> Notes {
        self.hub.notes(&self.scope, &format!("{space}/{}", Fingerprint::of(&name)))
    }

    /// The [`Entry`]s with this id, by agent.
    pub fn mail(&self, id: &str) -> Notes {
        self.under("amtp-mail", id)
    }

    /// The [`Entry`]s that came in, newest first.
    pub fn received(&self) -> Notes {
        self.hub.notes(&self.scope, "amtp-received")
    }

    /// Whole replies by id, which is oldest first.
    pub fn inbox(&self, address: &Address) -> Notes {
        self.under("amtp-inbox", &address.folded())
    }

    /// The id of the first mail with this key, by agent. The reference gateway sends one mail to
    /// each recipient under the same key.
    pub fn seen(&self, sender: &Address, key: &str) -> Notes {
        self.under("amtp-seen", &format!("{} {key}", sender.folded()))
    }

    /// They conflict if a mail with that key came first.
    pub fn arrival(&self, entry: &Entry, key: Option<&String>) -> Vec<NoteChange> {
        let agent = &entry.recipient.name;
        let age = Timestamp::LATEST.since(entry.at).as_millis();
        let place = format!("{age:012x}{}", Fingerprint::of(&(&entry.id, agent)));
        let claim = key.map(|key| NoteChange {
            expected: Some(None),
            ..self.seen(&entry.sender, key).change(agent, &entry.id, Some(DEDUPLICATION))
        });
        let entries = [
            self.mail(&entry.id).change(agent, entry, None),
            self.received().change(&place, entry, None),
        ];
        entries.into_iter().chain(claim).collect()
    }
}
