//! Everything that can be asked of the board, and what comes back.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use crate::{
    By, Chunk, Closure, Fault, Fingerprint, Key, Memo, Message, Part, Prompt, Question, QuestionId,
    Refusal, Remote, Runner, Serving, Spend, Subscribe, Task, TaskId, Terms, Timestamp, Work,
};

/// The artifact that holds what an agent returns.
pub const RESULT: &str = "result";

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "the largest is also among the commonest")]
pub enum Command {
    /// A caller's message: a new task or an answer.
    Converse(Converse),
    Cancel {
        task: TaskId,
        by: By,
    },
    Pause {
        task: TaskId,
        by: By,
        paused: bool,
    },
    /// Resuming also ends parking.
    PauseAgent {
        agent: String,
        by: By,
        paused: bool,
    },
    /// Something about a parked agent changed, so try it now.
    Probe {
        agent: String,
    },
    /// `message` is the ended task's request, and `memos` is what [`crate::kept_on_retry`] gave.
    Retry {
        task: TaskId,
        by: By,
        message: Message,
        memos: Vec<(String, Memo)>,
        /// What the kept steps made, which nothing will make again.
        artifacts: Vec<crate::Artifact>,
    },
    /// Gives a ready task a turn.
    Lease {
        task: TaskId,
        runner: Runner,
    },
    /// A heartbeat, or a runner reclaiming its turn.
    Renew(TurnId),
    /// The runner's connection closed.
    Disconnected(TurnId),
    /// The hub was down (`restarted`), or could not keep time or write for a while.
    Recover {
        task: TaskId,
        restarted: bool,
    },
    /// `number` counts the turn's reports from 1, for runners that may send one twice.
    Report {
        turn: TurnId,
        number: Option<u64>,
        report: Report,
    },
    /// This node is there, with these runners. With None it is leaving.
    Present(Option<Vec<Serving>>),
    Bookmark {
        name: String,
        place: u64,
    },
    /// The record's time has come.
    Tick(Key),
    /// Starts a schedule's task if it is due.
    Schedule(ScheduledRun),
    Delivered {
        notifier: String,
        digest: Fingerprint,
        error: Option<String>,
    },
    /// All of them, or none.
    Notes(Vec<NoteChange>),
    /// The same, for notes that are to be deleted with this task.
    NotesOf(TaskId, Vec<NoteChange>),
    Subscribe(TaskId, Subscribe),
    Unsubscribe(TaskId, String),
    /// How the attempt that [`crate::Effect::Carry`] asked for went.
    Carried(Carried),
    /// Saves word from a stranger as a step, and ends any wait for it. The first word stands.
    Signal {
        task: TaskId,
        key: String,
        value: Value,
    },
    /// Changes notes, and adds a line to the audit trail.
    Audit {
        by: By,
        action: String,
        subject: String,
        changes: Vec<NoteChange>,
    },
    Erase(Erasure),
}

#[derive(Clone, Debug, Default)]
pub struct Erasure {
    /// Ended tasks, whose descendants have gone already.
    pub tasks: Vec<TaskId>,
    /// Notes and receipts, each of which goes if its task or thread then has.
    pub leftovers: Vec<Key>,
    pub notes: Vec<NoteChange>,
}

#[derive(Clone, Debug)]
pub struct NoteChange {
    pub key: String,
    /// None removes the note.
    pub value: Option<Value>,
    /// For ever by default.
    pub keep: Option<Duration>,
    /// What the note must hold now, if that matters. Otherwise the change is a conflict.
    pub expected: Option<Option<Value>>,
}

#[derive(Clone, Debug)]
pub struct Carried {
    pub task: TaskId,
    pub name: String,
    pub round: u64,
    /// The last event that was delivered, or refused for good.
    pub sent: u64,
    pub stop: Option<Stop>,
}

/// Why an attempt stopped before it had delivered everything.
#[derive(Clone, Debug)]
pub enum Stop {
    OutOfTime,
    Failed(String),
    /// Trying the same event again would not help.
    Refused(String),
}

/// What a door stores along with a message, unless the message is a repeat.
#[derive(Clone, Debug, Default)]
pub struct Extras {
    pub notes: Vec<NoteChange>,
    pub subscribe: Option<Subscribe>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TurnId {
    pub task: TaskId,
    pub number: u32,
}

#[derive(Clone, Debug)]
pub struct Converse {
    pub by: By,
    pub intent: Intent,
    pub message: Message,
    pub key: Option<RequestKey>,
    pub extras: Extras,
    pub terms: Terms,
}

#[derive(Clone, Debug, Serialize)]
pub enum Intent {
    /// Start a task.
    Submit(Submit),
    /// Answer the one question that is open in the thread or, with none, start a task.
    Continue { agent: String, thread: String },
    /// Answer `question`, or else the one question that is open on `task`.
    Answer { task: TaskId, question: Option<QuestionId> },
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Submit {
    pub agent: String,
    /// The id of one of the caller's threads, or the caller's own name for one.
    pub thread: Option<String>,
    pub after: Vec<TaskId>,
    pub priority: i32,
    /// Left out of the content that deduplication compares: clients work it out from "now".
    #[serde(skip)]
    pub deadline: Option<Timestamp>,
}

/// Makes a request safe to repeat.
#[derive(Clone, Debug)]
pub enum RequestKey {
    /// The same key with other content is a conflict.
    Strict(String),
    /// The same key with other content is a new request, since strangers reuse ids.
    Loose(String),
}

/// What a runner says during a turn.
#[derive(Clone, Debug)]
pub enum Report {
    Progress(String),
    Log(String),
    Step {
        key: String,
        value: Value,
    },
    Artifact(Chunk),
    Usage(Spend),
    Ask(Ask),
    Start(Call),
    /// Waits for the children that were started under these keys.
    Wait(Vec<String>),
    /// Answers a descendant's question or, with no parts, passes it on.
    Reply {
        question: QuestionId,
        parts: Option<Vec<Part>>,
    },
    Hold(String),
    Release(String),
    /// A release that is not a replay.
    LetGo(String),
    Sleep {
        key: String,
        duration: Duration,
    },
    /// A sleep that a [`Command::Signal`] for its key cuts short.
    Remote(Remote, Duration),
    Work(Work),
    End(Ending),
}

#[derive(Clone, Debug, Default)]
pub struct Ask {
    pub key: String,
    pub prompt: Prompt,
    pub timeout: Option<Duration>,
    /// For the operators, whoever the caller is.
    pub to_operators: bool,
    /// If it must wait, the turn ends in the same decision.
    pub suspends: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub key: String,
    pub agent: String,
    pub message: Message,
    /// The parent answers the child's questions, or passes them on.
    pub answers: bool,
    /// The parent's by default.
    pub priority: Option<i32>,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Debug)]
pub enum Ending {
    Complete {
        result: Vec<Part>,
        message: Option<String>,
    },
    Wait,
    Retry {
        fault: Fault,
        after: Option<Duration>,
    },
    Fail {
        message: Option<String>,
        fault: Option<Fault>,
    },
    Reject {
        message: Option<String>,
    },
    /// The runner is shutting down, and gives the turn back.
    Abandon,
}

#[derive(Clone, Debug)]
pub struct ScheduledRun {
    pub name: String,
    pub timing: Fingerprint,
    /// The first occurrence after now. The board knows no calendars.
    pub next_at: Timestamp,
    pub overlap: bool,
    pub agent: String,
    pub message: Message,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Done,
    Accepted(Accepted),
    /// The task as its new turn begins.
    Leased(Box<Task>),
    /// The wait is not over, and the turn should end.
    Pending,
    Closed(Closure),
    Started(TaskId),
    /// All of the awaited children have ended.
    Children(Vec<TaskId>),
    /// Questions that the turn must answer or pass before it waits, each with its call's key.
    Referred(Vec<(String, Question)>),
    /// The report was recorded, but broke a limit.
    Exceeded(Refusal),
    NextRun(Timestamp),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Accepted {
    pub task: TaskId,
    /// The task's latest event once the request had taken effect.
    pub seq: u64,
    /// The question that the message answered.
    pub question: Option<QuestionId>,
    /// The request was a repeat, and changed nothing.
    pub repeated: bool,
}
