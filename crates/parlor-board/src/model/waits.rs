//! What keeps a task from its next turn.

use serde::{Deserialize, Serialize};

use super::{Actor, QuestionId, TaskId, Timestamp, is_default};

/// What the latest turn waits for. The task wakes when all of it is over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Waits {
    #[serde(skip_serializing_if = "is_default")]
    pub questions: Vec<QuestionId>,
    #[serde(skip_serializing_if = "is_default")]
    pub children: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub holds: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub until: Option<Timestamp>,
    /// Set if word from a stranger would end the wait before `until`.
    #[serde(skip_serializing_if = "is_default")]
    pub remote: Option<Remote>,
    #[serde(skip_serializing_if = "is_default")]
    pub dependencies: Vec<TaskId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remote {
    /// The step under which the word will be saved.
    pub key: String,
    /// Goes after "waits for".
    pub words: String,
}

/// What stands between a queued task and a turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Queue {
    #[serde(skip_serializing_if = "is_default")]
    pub backoff_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub pause: Option<Pause>,
    /// Set while a paused ancestor keeps it back.
    #[serde(skip_serializing_if = "is_default")]
    pub kept_back: Option<KeptBack>,
    /// The first of the descendants that this task's pause keeps back.
    #[serde(skip_serializing_if = "is_default")]
    pub keeps_back: Option<TaskId>,
    /// It is in its thread's line.
    #[serde(skip_serializing_if = "is_default")]
    pub in_line: bool,
    /// It is first in that line and the thread is free: only a runner is lacking.
    #[serde(skip_serializing_if = "is_default")]
    pub ready_since: Option<Timestamp>,
    /// The operator has been told of a stall since its latest turn began.
    #[serde(skip_serializing_if = "is_default")]
    pub stall_noticed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub by: Actor,
    pub at: Timestamp,
}

/// A link in the list of tasks that `ancestor` must let go when it is resumed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeptBack {
    pub ancestor: TaskId,
    pub next: Option<TaskId>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Questions {
    /// Its own open questions.
    #[serde(skip_serializing_if = "is_default")]
    pub own: Vec<QuestionId>,
    /// Open questions for people or strangers: its own and, on a root, the whole tree's.
    #[serde(skip_serializing_if = "is_default")]
    pub outward: Vec<QuestionId>,
    /// Those of `outward` that the root's caller is to answer. Kept on the root alone.
    #[serde(skip_serializing_if = "is_default")]
    pub for_caller: Vec<QuestionId>,
    /// Descendants' questions that this task is to answer or pass.
    #[serde(skip_serializing_if = "is_default")]
    pub referred: Vec<Referred>,
    /// The last one closed, so that a late answer can be told what became of it.
    #[serde(skip_serializing_if = "is_default")]
    pub last_closed: Option<QuestionId>,
    /// The oldest question and the count that the latest `Asking` event gave.
    #[serde(skip_serializing_if = "is_default")]
    pub announced: Option<(QuestionId, usize)>,
    /// It is in its thread's list of tasks that ask.
    #[serde(skip_serializing_if = "is_default")]
    pub listed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Referred {
    pub question: QuestionId,
    /// The key of the call that it came from.
    pub call: String,
    /// The task's latest turn when it came. A later one must look at it.
    pub after_turn: u32,
    /// The last turn that was shown it.
    pub shown_in: Option<u32>,
}
