use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Event, Timestamp, What, is_default};

/// A standing order to tell somebody, in order and at least once, what a task's caller may see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subscription {
    pub order: Subscribe,
    /// The last event that has been dealt with.
    pub sent: u64,
    /// Counts attempts, so that the report of one that was taken for lost changes nothing.
    pub round: u64,
    /// Something has happened since the latest attempt began.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_news: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub trouble: Option<Trouble>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub due_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subscribe {
    /// Unique within the task. The same name again changes the target, and keeps the place.
    pub name: String,
    /// Who carries it, such as a door.
    pub courier: String,
    /// Where it goes, in the courier's own terms. It may hold credentials, so it is never shown.
    pub target: Value,
    pub on: Trigger,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// Progress and artifacts too.
    Change,
    /// A question for the caller, or the end.
    Settled,
    End,
}

/// Attempts in a row that failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub since: Timestamp,
    pub attempts: u32,
    pub error: String,
}

/// What became of a delivery that did not go smoothly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mishap {
    Retrying(String),
    GaveUp(String),
    Recovered,
}

impl Trigger {
    pub fn wants(self, event: &Event) -> bool {
        match &event.what {
            What::Ended(_) => true,
            What::Asking(Some(_)) => self != Self::End,
            What::Asked { .. } | What::Closed { .. } => false,
            _ => self == Self::Change && event.is_for_caller(),
        }
    }
}
