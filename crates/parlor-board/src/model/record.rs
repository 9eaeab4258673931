use serde::{Deserialize, Serialize};

use super::{
    Account, AgentState, Bookmark, Fingerprint, Hold, Memo, MemoKind, Nodes, Note, Outbox, Parked,
    Probe, Question, QuestionId, Subscription, Task, TaskId, Thread, ThreadId, Timestamp,
};

/// Names one record. The rules read by key alone, so any store with versioned rows can hold them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Task(TaskId),
    Thread(ThreadId),
    Question(QuestionId),
    Memo(TaskId, MemoKind, String),
    Hold(String),
    Agent(String),
    Account(Fingerprint),
    Receipt(Fingerprint),
    Schedule(String),
    Outbox(String),
    Nodes,
    Bookmark(String),
    /// Begins with its [`super::Scope::prefix`].
    Note(String),
    Subscription(TaskId, String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Task(Box<Task>),
    Thread(Box<Thread>),
    Question(Box<Question>),
    Memo(Box<Memo>),
    Hold(Box<Hold>),
    Agent(Box<AgentState>),
    Account(Box<Account>),
    Receipt(Box<Receipt>),
    Schedule(Box<ScheduleState>),
    Outbox(Box<Outbox>),
    Nodes(Box<Nodes>),
    Bookmark(Box<Bookmark>),
    Note(Box<Note>),
    Subscription(Box<Subscription>),
}

/// The outcome of a request that had a key, for when it is repeated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub content: Fingerprint,
    pub task: TaskId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<QuestionId>,
    pub expires_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScheduleState {
    /// Stands for the cron line and zone that gave `next_at`.
    pub timing: Fingerprint,
    pub next_at: Timestamp,
    pub last_task: Option<TaskId>,
    /// Why the latest run did not start.
    pub skipped: Option<String>,
}

impl Record {
    /// When the record next needs a [`crate::Command::Tick`].
    pub fn due_at(&self) -> Option<Timestamp> {
        match self {
            Self::Task(task) => task.due_at,
            Self::Question(question) => question.deadline.filter(|_| question.closure.is_none()),
            Self::Receipt(receipt) => Some(receipt.expires_at),
            Self::Outbox(outbox) => outbox.due_at,
            Self::Note(note) => note.expires_at,
            Self::Subscription(subscription) => subscription.due_at,
            Self::Agent(agent) => match agent.parked {
                Some(Parked { probe: Probe::At(time), .. }) => Some(time),
                _ => None,
            },
            _ => None,
        }
    }
}

/// One of the types that a [`Record`] can hold.
pub trait Stored: Sized {
    fn into_record(self) -> Record;
    fn from_record(record: Record) -> Option<Self>;
    fn in_record(record: &Record) -> Option<&Self>;
    fn in_record_mut(record: &mut Record) -> Option<&mut Self>;
}

macro_rules! stored {
    ($($variant:ident: $type:ty),*) => {$(
        impl Stored for $type {
            fn into_record(self) -> Record {
                Record::$variant(Box::new(self))
            }

            fn from_record(record: Record) -> Option<Self> {
                if let Record::$variant(inner) = record { Some(*inner) } else { None }
            }

            fn in_record(record: &Record) -> Option<&Self> {
                if let Record::$variant(inner) = record { Some(inner) } else { None }
            }

            fn in_record_mut(record: &mut Record) -> Option<&mut Self> {
                if let Record::$variant(inner) = record { Some(inner) } else { None }
            }
        }
    )*};
}

stored!(
    Task: Task, Thread: Thread, Question: Question, Memo: Memo, Hold: Hold, Agent: AgentState,
    Receipt: Receipt, Schedule: ScheduleState, Outbox: Outbox, Nodes: Nodes, Bookmark: Bookmark,
    Account: Account, Note: Note, Subscription: Subscription
);
