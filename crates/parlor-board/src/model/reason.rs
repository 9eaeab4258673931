use super::{AgentState, Phase, Task};

/// Why a live task is not advancing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    Question,
    Children,
    Dependency,
    Hold,
    Timer,
    Remote,
    Backoff,
    Paused,
    Parked,
    NoWorker,
    Capacity,
    ThreadBusy,
    Silent,
}

impl Reason {
    pub const ALL: [Self; 13] = [
        Self::Question,
        Self::Children,
        Self::Dependency,
        Self::Hold,
        Self::Timer,
        Self::Remote,
        Self::Backoff,
        Self::Paused,
        Self::Parked,
        Self::NoWorker,
        Self::Capacity,
        Self::ThreadBusy,
        Self::Silent,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Question => "question",
            Self::Children => "children",
            Self::Dependency => "dependency",
            Self::Hold => "hold",
            Self::Timer => "timer",
            Self::Remote => "remote",
            Self::Backoff => "backoff",
            Self::Paused => "paused",
            Self::Parked => "parked",
            Self::NoWorker => "no_worker",
            Self::Capacity => "capacity",
            Self::ThreadBusy => "thread_busy",
            Self::Silent => "silent",
        }
    }

    /// Why an agent's ready tasks are not running. It is worked out, not stored on each task, so
    /// that pausing or parking an agent is one write however long its queue.
    pub fn of_agent(agent: &AgentState, has_runner: bool) -> Self {
        match agent {
            AgentState { pause: Some(_), .. } => Self::Paused,
            AgentState { parked: Some(_), .. } => Self::Parked,
            _ if has_runner => Self::Capacity,
            _ => Self::NoWorker,
        }
    }
}

impl Task {
    /// The reason that lies in the task itself. A queued task with none is ready, and
    /// [`Reason::of_agent`] applies.
    pub fn own_reason(&self) -> Option<Reason> {
        let (waits, queue) = (&self.waits, &self.queue);
        match &self.phase {
            Phase::Ended(_) => None,
            Phase::Running(turn) => turn.silent.then_some(Reason::Silent),
            _ if queue.pause.is_some() || queue.kept_back.is_some() => Some(Reason::Paused),
            Phase::Queued if queue.backoff_until.is_some() => Some(Reason::Backoff),
            Phase::Queued => queue.ready_since.is_none().then_some(Reason::ThreadBusy),
            Phase::Waiting if !waits.questions.is_empty() => Some(Reason::Question),
            Phase::Waiting if !waits.holds.is_empty() => Some(Reason::Hold),
            Phase::Waiting if waits.children > 0 => Some(Reason::Children),
            Phase::Waiting if !waits.dependencies.is_empty() => Some(Reason::Dependency),
            Phase::Waiting if waits.remote.is_some() => Some(Reason::Remote),
            Phase::Waiting => Some(Reason::Timer),
        }
    }
}
