//! A task's place among others, and what they have spent.

use serde::{Deserialize, Serialize};

use super::{Actor, TaskId, Timestamp, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    /// From the root down to the parent.
    pub ancestors: Vec<TaskId>,
    /// The key under which the parent started it.
    pub call: String,
    /// The root's caller.
    pub origin: Actor,
    /// The child that the parent started before this one.
    pub elder: Option<TaskId>,
    /// The nearest ancestor that answers its questions, and that ancestor's call.
    pub answerer: Option<(TaskId, String)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Children {
    pub total: u64,
    pub live: u64,
    /// Where the list of children begins. Once the task has ended: the next one to cancel.
    pub youngest: Option<TaskId>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Links {
    #[serde(skip_serializing_if = "is_default")]
    pub after: Vec<TaskId>,
    /// Tasks that come after it and have not yet been told of its end.
    #[serde(skip_serializing_if = "is_default")]
    pub dependents: Vec<TaskId>,
    #[serde(skip_serializing_if = "is_default")]
    pub retry_of: Option<TaskId>,
    #[serde(skip_serializing_if = "is_default")]
    pub retried_as: Option<TaskId>,
}

/// What this task alone has used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Used {
    #[serde(skip_serializing_if = "is_default")]
    pub memos: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub bytes: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub log_bytes: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub spend: Spend,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub tokens: u64,
    /// Millionths of whatever currency the operator counts in.
    pub cost: u64,
}

impl Spend {
    pub fn add(&mut self, more: Self) {
        self.tokens = self.tokens.saturating_add(more.tokens);
        self.cost = self.cost.saturating_add(more.cost);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tree {
    #[serde(skip_serializing_if = "is_default")]
    pub descendants: u64,
    pub turns: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub spend: Spend,
    /// Time spent so far, up to when the clock last started.
    #[serde(skip_serializing_if = "is_default")]
    pub elapsed_ms: u64,
    /// None while the tree waits for people.
    #[serde(skip_serializing_if = "is_default")]
    pub clock_from: Option<Timestamp>,
}
