use serde::{Deserialize, Serialize};

use super::{Actor, TaskId, is_default};

/// One conversation between a caller and an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub agent: String,
    pub caller: Actor,
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// How many tasks it has had.
    pub tasks: u64,
    /// How many of those have been deleted. The thread goes with the last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub erased: u64,
    /// The task whose turn occupies it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub running: Option<TaskId>,
    /// Tasks that want a turn, oldest first, each with its place in the thread.
    #[serde(default, skip_serializing_if = "is_default")]
    pub line: Vec<(u64, TaskId)>,
    /// The task that is marked as ready.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ready: Option<TaskId>,
    /// Tasks with a question open to the caller.
    #[serde(default, skip_serializing_if = "is_default")]
    pub asking: Vec<TaskId>,
}
