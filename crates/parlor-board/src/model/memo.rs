use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Fingerprint, QuestionId, TaskId, Timestamp, is_default};

/// What a task remembers under one key, so that its next turn can start again from the top.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memo {
    /// How many memos the task had made before it.
    pub order: u64,
    pub body: MemoBody,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoBody {
    Step(Value),
    Question {
        id: QuestionId,
        /// How many times in a row the content under this key has changed.
        #[serde(default, skip_serializing_if = "is_default")]
        changes: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        answered: bool,
    },
    Call {
        child: TaskId,
        /// None while the child is live.
        completed: Option<bool>,
        /// The turn that waits for it.
        awaited_in: Option<u32>,
    },
    Sleep(Timestamp),
    Progress(Repeats),
    Hold(Repeats),
    Artifact {
        /// The turn that began the current draft.
        turn: u32,
        /// Set if the draft came whole, so that the same again is not sent twice.
        whole: Option<Fingerprint>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MemoKind {
    Step,
    Question,
    Call,
    Sleep,
    Progress,
    Hold,
    Artifact,
}

impl MemoKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Step => "step",
            Self::Question => "question",
            Self::Call => "call",
            Self::Sleep => "sleep",
            Self::Progress => "progress",
            Self::Hold => "hold",
            Self::Artifact => "artifact",
        }
    }
}

impl MemoBody {
    pub fn kind(&self) -> MemoKind {
        match self {
            Self::Step(_) => MemoKind::Step,
            Self::Question { .. } => MemoKind::Question,
            Self::Call { .. } => MemoKind::Call,
            Self::Sleep(_) => MemoKind::Sleep,
            Self::Progress(_) => MemoKind::Progress,
            Self::Hold(_) => MemoKind::Hold,
            Self::Artifact { .. } => MemoKind::Artifact,
        }
    }
}

/// Counts something that has no key of its own, to tell a replay from a new occurrence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Repeats {
    /// The most that any turn has reached.
    most: u32,
    turn: u32,
    in_turn: u32,
}

impl Repeats {
    /// Counts one more. True if no earlier turn got this far.
    pub(crate) fn count(&mut self, turn: u32) -> bool {
        self.in_turn = if self.turn == turn { self.in_turn.saturating_add(1) } else { 1 };
        self.turn = turn;
        let is_new = self.in_turn > self.most;
        self.most = self.most.max(self.in_turn);
        is_new
    }

    /// An earlier turn got further than this one has so far.
    pub(crate) fn is_replaying(&self, turn: u32) -> bool {
        self.turn == turn && self.in_turn < self.most
    }
}
