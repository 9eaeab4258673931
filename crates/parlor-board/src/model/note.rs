use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Actor, Fingerprint, Key, TaskId, ThreadId, Timestamp, is_default};

/// A small value that a door or an agent kind keeps on the board. The rules never look inside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub value: Value,
    /// The task that the message which brought the note started or answered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub task: Option<TaskId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires_at: Option<Timestamp>,
}

impl Note {
    /// The thread or task that the note under `key` is deleted with, if any.
    pub fn owner(&self, key: &str) -> Option<Key> {
        match key.split('/').next()?.split_once('-') {
            Some(("thread", id)) => ThreadId::parse(id).map(Key::Thread),
            Some(("task", id)) => TaskId::parse(id).map(Key::Task),
            _ => self.task.map(Key::Task),
        }
    }

    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|time| time <= now)
    }
}

/// What a note belongs to, and is erased with.
#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    Hub,
    Caller(Actor),
    Thread(ThreadId),
    Task(TaskId),
}

impl Scope {
    /// How the keys of all its notes begin.
    pub fn prefix(&self) -> String {
        match self {
            Self::Hub => "hub/".to_owned(),
            Self::Caller(actor) => format!("caller-{}/", Fingerprint::of(actor)),
            Self::Thread(id) => format!("thread-{id}/"),
            Self::Task(id) => format!("task-{id}/"),
        }
    }
}
