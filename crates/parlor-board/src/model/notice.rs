use serde::{Deserialize, Serialize};

use super::{Fingerprint, QuestionId, TaskId, Timestamp};

/// Something that an operator should hear of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub kind: NoticeKind,
    pub agent: String,
    pub task: Option<TaskId>,
    pub question: Option<QuestionId>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeKind {
    Question,
    Failure,
    Stall,
}

/// Notices that go out as one message: all of them counted, and the first few kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    /// The same on every attempt, so that a receiver can drop a repeat.
    pub id: Fingerprint,
    pub first_at: Timestamp,
    pub last_at: Timestamp,
    pub questions: u64,
    pub failures: u64,
    pub stalls: u64,
    pub samples: Vec<Notice>,
}

/// What one `[notify.NAME]` has yet to deliver. Its size does not depend on the storm's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outbox {
    pub gathering: Option<Digest>,
    pub sending: Option<Delivery>,
    pub due_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub digest: Digest,
    pub attempts: u32,
    pub last_error: Option<String>,
}
