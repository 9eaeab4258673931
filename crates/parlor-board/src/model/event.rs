use serde::{Deserialize, Serialize};

use super::{
    Addressee, By, Closure, End, Fault, Message, Mishap, Part, Prompt, QuestionId, Runner, Spend,
    State, TaskId, Timestamp, append_parts, is_default,
};

/// One line of a task's record. Events are only ever added.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub task: TaskId,
    /// Counts from 1 within the task, with no gaps.
    pub seq: u64,
    pub at: Timestamp,
    pub by: By,
    /// The task's state just after it.
    pub state: State,
    /// The task's latest turn.
    pub turn: u32,
    pub what: What,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum What {
    Submitted(Message),
    TurnStarted(Runner),
    /// The turn ended and the task waits.
    Suspended,
    /// What the task waited for is over.
    Woke,
    /// The turn died. With no `retry_at` the task is parked, or fails next.
    Crashed {
        fault: Fault,
        retry_at: Option<Timestamp>,
        parked: bool,
    },
    /// The turn was given back, at no cost to the task.
    Interrupted(String),
    Silent,
    Progress(String),
    Log(String),
    StepSaved(String),
    Artifact(Chunk),
    Usage(Spend),
    /// The task, or on a root one of its descendants, asked.
    Asked {
        question: QuestionId,
        agent: String,
        prompt: Prompt,
        addressee: Addressee,
    },
    Closed {
        question: QuestionId,
        closure: Closure,
        for_caller: bool,
    },
    /// What the caller now has to answer before the task can go on.
    Asking(Option<Asking>),
    ChildStarted {
        key: String,
        child: TaskId,
        agent: String,
    },
    ChildEnded {
        key: String,
        child: TaskId,
        agent: String,
        state: State,
    },
    HoldQueued(String),
    HoldTaken(String),
    HoldReleased(String),
    Sleeping {
        key: String,
        until: Timestamp,
    },
    /// It waits for a stranger. The words go after "waits for".
    AwaitingRemote(String),
    Work(Box<Work>),
    Delivery {
        name: String,
        courier: String,
        mishap: Mishap,
    },
    Paused,
    Resumed,
    Retried(TaskId),
    Ended(End),
}

/// A call that the agent makes within a turn. It may be recorded as it begins, and is as it ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// Unique within the task.
    pub id: String,
    /// `model`, `tool` or `remote`.
    pub kind: String,
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub input: String,
    /// None as it begins.
    #[serde(skip_serializing_if = "is_default")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub failed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub took_ms: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub input_tokens: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub output_tokens: u64,
}

/// A piece of an artifact.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chunk {
    pub name: String,
    pub parts: Vec<Part>,
    /// False begins a new draft, which replaces any earlier one of that name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub append: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub last: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asking {
    /// The oldest question that is open to the caller.
    pub question: QuestionId,
    pub prompt: Prompt,
    /// How many are open in all.
    pub open: usize,
}

impl Event {
    /// Whether the task's caller may learn of it.
    pub fn is_for_caller(&self) -> bool {
        match &self.what {
            What::Submitted(_)
            | What::Progress(_)
            | What::Artifact(_)
            | What::Asking(_)
            | What::Ended(_) => true,
            What::TurnStarted(_) => self.turn == 1,
            What::Asked { addressee, .. } => matches!(addressee, Addressee::Caller(_)),
            What::Closed { for_caller, .. } => *for_caller,
            _ => false,
        }
    }

    /// Takes in the very next event if that only streams more of the same artifact.
    pub fn absorb(&mut self, next: &Self) -> bool {
        match (&mut self.what, &next.what) {
            (What::Artifact(chunk), What::Artifact(more))
                if (self.task, self.seq + 1) == (next.task, next.seq)
                    && more.append
                    && !chunk.last
                    && chunk.name == more.name =>
            {
                append_parts(&mut chunk.parts, more.parts.iter().cloned());
                chunk.last = more.last;
                true
            }
            _ => false,
        }
    }
}
