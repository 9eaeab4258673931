use serde::{Deserialize, Serialize};

use super::{
    Actor, Attempts, By, Children, Counted, End, Lineage, Links, QuestionId, Questions, Queue,
    TaskId, ThreadId, Timestamp, Trace, Tree, Turn, Used, Waits, is_default,
};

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
