use parlor_board::{Reason, Stage, State, TaskId, ThreadId, Timestamp};

/// A place in a list.
pub type Cursor = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdKind {
    Task,
    Thread,
    Question,
}

/// Every condition that is set must hold.
#[derive(Clone, Debug, Default)]
pub struct TaskQuery {
    pub agent: Option<String>,
    /// Any of these; empty for all.
    pub states: Vec<State>,
    pub stalled: Option<Stalled>,
    pub created_since: Option<Timestamp>,
    pub thread: Option<ThreadId>,
    pub parent: Option<TaskId>,
    /// The descendants of this root.
    pub root: Option<TaskId>,
    pub roots_only: bool,
    /// It has an index for a person's roots with one agent.
    pub lane: Option<String>,
    /// In lower case. Each is somewhere in the title.
    pub words: Vec<String>,
    /// Only what was listed later than this.
    pub above: Option<Cursor>,
    pub shown: Option<ByStatus>,
    pub oldest_first: bool,
    /// Go on from here.
    pub cursor: Option<Cursor>,
    pub limit: usize,
}

/// Tasks that came through a door, the latest status first. It goes with `agent` and `lane`.
#[derive(Clone, Debug, Default)]
pub struct ByStatus {
    pub stage: Option<Stage>,
    pub since: Option<Timestamp>,
    /// Go on after the task that had this time and id.
    pub after: Option<(Timestamp, TaskId)>,
}

/// Tasks with one of `reasons` as their own, and the ready tasks of `ready_agents`.
#[derive(Clone, Debug, Default)]
pub struct Stalled {
    pub reasons: Vec<Reason>,
    pub ready_agents: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum QuestionQuery {
    /// Open, and for a person or a stranger.
    Inbox,
    /// Asked by any task under this root.
    Tree(TaskId),
    /// Asked by `task`, whose root is `root`.
    Task { root: TaskId, task: TaskId },
}

/// Live tasks that are alike.
#[derive(Clone, Debug, PartialEq)]
pub struct Tally {
    pub agent: String,
    pub state: State,
    /// Their own reason.
    pub reason: Option<Reason>,
    pub count: u64,
    /// The one that has been in that state longest, and since when.
    pub oldest: TaskId,
    pub since: Timestamp,
}

/// How a shared board stands, and what other nodes have done to it.
#[derive(Clone, Debug)]
pub struct News {
    /// The store's own clock, which all nodes go by.
    pub now: Timestamp,
    /// Where to go on from. If `is_cut_short`, there is more already.
    pub cursor: Cursor,
    pub is_cut_short: bool,
    /// For each task to which another node has added events, the latest of them.
    pub tasks: Vec<Latest>,
    pub agents_with_ready_tasks: Vec<String>,
    pub next_due: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Latest {
    pub task: TaskId,
    pub seq: u64,
    pub state: State,
    pub turn: u32,
}
