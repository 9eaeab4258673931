use serde::{Deserialize, Serialize};

use super::{Actor, By, Counted, QuestionId, TaskId, ThreadId, Timestamp, Trace, is_default};

/// One piece of work. The record does not grow with the task's steps, events or children.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub agent: String,
    pub caller: By,
    /// The start of the request, for lists.
    pub title: String,
    pub thread: ThreadId,
    /// The caller's own name for the thread.
    #[serde(default, skip_serializing_if = "is_default")]
    pub thread_name: Option<String>,
    /// How many tasks came before it in the thread.
    #[serde(default, skip_serializing_if = "is_default")]
    pub place: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub deadline: Option<Timestamp>,
    pub created_at: Timestamp,
    /// When `phase` last changed.
    pub since: Timestamp,
    pub phase: Phase,
    /// The number of the latest event.
    pub seq: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub due_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub progress: Option<String>,
    /// Its status as its caller sees it. Kept only if it came through a door, where callers list.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shown: Option<Shown>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: Attempts,
    #[serde(default, skip_serializing_if = "is_default")]
    pub waits: Waits,
    #[serde(default, skip_serializing_if = "is_default")]
    pub queue: Queue,
    #[serde(default, skip_serializing_if = "is_default")]
    pub questions: Questions,
    /// The holds that it has, or is in line for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub holds: Vec<String>,
    /// The names of its subscriptions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subscriptions: Vec<String>,
    /// None for a root.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lineage: Option<Lineage>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub children: Children,
    #[serde(default, skip_serializing_if = "is_default")]
    pub links: Links,
    #[serde(default, skip_serializing_if = "is_default")]
    pub used: Used,
    /// What the whole tree has spent. Kept on the root alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tree: Tree,
    #[serde(default, skip_serializing_if = "is_default")]
    pub counted: Counted,
    /// The span of the root's caller, if it named one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trace: Option<Trace>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Queued,
    Running(Turn),
    Waiting,
    Ended(End),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Queued,
    Running,
    Waiting,
    Completed,
    Failed,
    Canceled,
    Rejected,
}

impl State {
    pub const ALL: [Self; 7] = [
        Self::Queued,
        Self::Running,
        Self::Waiting,
        Self::Completed,
        Self::Failed,
        Self::Canceled,
        Self::Rejected,
    ];

    pub fn is_live(self) -> bool {
        matches!(self, Self::Queued | Self::Running | Self::Waiting)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Canceled => "canceled",
            Self::Rejected => "rejected",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    pub stage: Stage,
    pub at: Timestamp,
}

/// A [`crate::Status`] without its words.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Submitted,
    Working,
    Asking,
    AskingAuth,
    Ended(State),
}

impl Stage {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Submitted => "submitted",
            Self::Working => "working",
            Self::Asking => "asking",
            Self::AskingAuth => "asking_auth",
            Self::Ended(state) => state.as_str(),
        }
    }
}

/// One run of the agent on a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// The fence: a report that names another number is refused.
    pub number: u32,
    pub runner: Runner,
    /// The node that its runner is connected to, where there are several.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node: Option<String>,
    /// The "alive" clock.
    pub lease_until: Timestamp,
    /// The "advancing" clock.
    pub advanced_at: Timestamp,
    pub timeout_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub contact: Contact,
    /// The highest report number applied, so that a report sent twice counts once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reported: u64,
    /// It met a wait that was not over, so it ends as waiting whatever it says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub must_wait: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub silent: bool,
}

/// What runs a turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Runner {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<String>,
    /// It dies with the hub, so after a restart nobody will reclaim its turns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub local: bool,
}

/// What it would mean if the lease ran out now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Contact {
    /// The runner stopped sending heartbeats.
    #[default]
    Connected,
    /// The runner's connection closed, and it did not come back.
    Closed,
    /// The hub was away, which is not the task's fault.
    HubAway,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub state: State,
    /// Last words, for the caller.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    /// What went wrong, for operators alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fault: Option<Fault>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    /// The kind of failure, such as an exception's class. Equal codes die "in the same way".
    pub code: String,
    pub message: String,
    /// A traceback. Events keep it; records do not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: Option<String>,
}

impl Fault {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into(), detail: None }
    }

    pub fn without_detail(&self) -> Self {
        Self::new(&self.code, &self.message)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempts {
    /// Turns begun, which is also the latest fence.
    pub turns: u32,
    /// Turns in a row that died.
    #[serde(skip_serializing_if = "is_default")]
    pub failures: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub last_fault: Option<Fault>,
    /// The agent's count of recoveries when parking last forgave this task's failures.
    #[serde(skip_serializing_if = "is_default")]
    pub pardoned: Option<u32>,
}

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

impl Task {
    pub fn state(&self) -> State {
        match &self.phase {
            Phase::Queued => State::Queued,
            Phase::Running(_) => State::Running,
            Phase::Waiting => State::Waiting,
            Phase::Ended(end) => end.state,
        }
    }

    pub fn is_live(&self) -> bool {
        self.state().is_live()
    }

    pub fn turn(&self) -> Option<&Turn> {
        match &self.phase {
            Phase::Running(turn) => Some(turn),
            _ => None,
        }
    }

    pub(crate) fn turn_mut(&mut self) -> Option<&mut Turn> {
        match &mut self.phase {
            Phase::Running(turn) => Some(turn),
            _ => None,
        }
    }

    pub fn end(&self) -> Option<&End> {
        match &self.phase {
            Phase::Ended(end) => Some(end),
            _ => None,
        }
    }

    pub fn ancestors(&self) -> &[TaskId] {
        self.lineage.as_ref().map_or(&[], |lineage| &lineage.ancestors)
    }

    pub fn parent(&self) -> Option<TaskId> {
        self.ancestors().last().copied()
    }

    pub fn root(&self) -> TaskId {
        self.ancestors().first().copied().unwrap_or(self.id)
    }

    /// On whose behalf the whole tree works.
    pub fn origin(&self) -> &Actor {
        self.lineage.as_ref().map_or(&self.caller.actor, |lineage| &lineage.origin)
    }

    /// Ready tasks of one priority are served from each lane in turn.
    pub fn lane(&self) -> String {
        Self::lane_of(self.origin(), &self.caller.actor)
    }

    pub fn lane_of(origin: &Actor, caller: &Actor) -> String {
        // A caller's own tasks are listed by their lane, and an agent may have the same name.
        // No name has a line break.
        let mark = if origin == caller { '/' } else { '\n' };
        format!("{}:{origin}{mark}{caller}", origin.kind())
    }

    /// It has stopped, and a person or stranger has a question to answer.
    pub fn is_asking(&self) -> bool {
        self.phase == Phase::Waiting && !self.questions.outward.is_empty()
    }

    /// Operators see every task, and anyone else only those that they started.
    pub fn is_visible_to(&self, actor: &Actor) -> bool {
        actor.is_operator() || self.caller.actor == *actor
    }

    /// The open questions that `actor` may answer by naming this task.
    pub fn questions_for(&self, actor: &Actor) -> Vec<QuestionId> {
        let Questions { own, outward, for_caller, .. } = &self.questions;
        match actor {
            _ if !self.is_live() => Vec::new(),
            Actor::Person(_) => outward
                .iter()
                .chain(own.iter().filter(|id| !outward.contains(id)))
                .copied()
                .collect(),
            _ => for_caller.clone(),
        }
    }

    /// "critic (7k2m9qxd)".
    pub fn label(&self) -> String {
        format!("{} ({})", self.agent, self.id.short())
    }
}
