//! A task's turns, and how they end.

use serde::{Deserialize, Serialize};

use super::{State, Timestamp, is_default};

/// One run of the agent on a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// The fence: a report that names another number is refused.
    pub number: u32,
    pub runner: Runner,
    /// The node that its runner is connected to, where there are several.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node: Option<String>,
    /// The "alive" clock.
    pub lease_until: Timestamp,
    /// The "advancing" clock.
    pub advanced_at: Timestamp,
    pub timeout_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub contact: Contact,
    /// The highest report number applied, so that a report sent twice counts once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reported: u64,
    /// It met a wait that was not over, so it ends as waiting whatever it says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub must_wait: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub silent: bool,
}

/// What runs a turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Runner {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<String>,
    /// It dies with the hub, so after a restart nobody will reclaim its turns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub local: bool,
}

/// What it would mean if the lease ran out now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contact {
    /// The runner stopped sending heartbeats.
    #[default]
    Connected,
    /// The runner's connection closed, and it did not come back.
    Closed,
    /// The hub was away, which is not the task's fault.
    HubAway,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub state: State,
    /// Last words, for the caller.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    /// What went wrong, for operators alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fault: Option<Fault>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    /// The kind of failure, such as an exception's class. Equal codes die "in the same way".
    pub code: String,
    pub message: String,
    /// A traceback. Events keep it; records do not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: Option<String>,
}

impl Fault {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into(), detail: None }
    }

    pub fn without_detail(&self) -> Self {
        Self::new(&self.code, &self.message)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempts {
    /// Turns begun, which is also the latest fence.
    pub turns: u32,
    /// Turns in a row that died.
    #[serde(skip_serializing_if = "is_default")]
    pub failures: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub last_fault: Option<Fault>,
    /// The agent's count of recoveries when parking last forgave this task's failures.
    #[serde(skip_serializing_if = "is_default")]
    pub pardoned: Option<u32>,
}
