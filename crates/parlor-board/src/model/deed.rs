use serde::{Deserialize, Serialize};

use super::{By, TaskId, Timestamp, is_default};

/// One line of the audit trail. It holds names and ids but no content, so it outlives its task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deed {
    pub at: Timestamp,
    pub by: By,
    /// Such as `started` or `key_revoked`.
    pub action: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub task: Option<TaskId>,
    /// Whatever else it was done to, such as a question or a key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subject: Option<String>,
}

impl Deed {
    /// Deeds are notes under this prefix, newest first.
    pub const PREFIX: &str = "hub/audit/";

    /// Sorts after the keys of all later deeds, and before the rest.
    pub fn key_at(time: Timestamp) -> String {
        format!("{}{:012x}", Self::PREFIX, Timestamp::LATEST.since(time).as_millis())
    }
}
