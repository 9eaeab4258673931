use std::fmt;

use serde_json::Value;

use crate::{Part, is_default};

json_types! {
    /// One piece of work. Lists leave out `questions`, `artifacts` and `text`.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct Task {
        pub id: String,
        pub agent: String,
        pub thread: String,
        pub state: State,
        /// Why it is not advancing.
        #[serde(default, skip_serializing_if = "is_default")]
        pub reason: Option<Reason>,
        pub caller: Actor,
        /// The start of the request.
        pub title: String,
        pub created_at: String,
        /// When it entered its state.
        pub since: String,
        /// The number of its latest event.
        pub seq: u64,
        /// How many turns it has begun.
        pub turns: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        pub priority: i32,
        #[serde(default, skip_serializing_if = "is_default")]
        pub deadline: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub parent: Option<String>,
        /// How many children it has started.
        #[serde(default, skip_serializing_if = "is_default")]
        pub children: u64,
        /// The tasks that it comes after.
        #[serde(default, skip_serializing_if = "is_default")]
        pub after: Vec<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub retry_of: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub retried_as: Option<String>,
        /// The holds that it has, or is in line for.
        #[serde(default, skip_serializing_if = "is_default")]
        pub holds: Vec<String>,
        /// What runs its turn.
        #[serde(default, skip_serializing_if = "is_default")]
        pub worker: Option<Worker>,
        /// Its latest progress message.
        #[serde(default, skip_serializing_if = "is_default")]
        pub progress: Option<String>,
        /// What it has spent; for a root, what its whole tree has.
        #[serde(default, skip_serializing_if = "is_default")]
        pub usage: Option<Usage>,
        /// Its last words.
        #[serde(default, skip_serializing_if = "is_default")]
        pub message: Option<String>,
        /// Why it failed, or why its latest turn died.
        #[serde(default, skip_serializing_if = "is_default")]
        pub error: Option<Fault>,
        /// Its open questions; for a root, those of its whole tree. At most the oldest 100.
        #[serde(default, skip_serializing_if = "is_default")]
        pub questions: Vec<Question>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub artifacts: Vec<Artifact>,
        /// The result as text: the artifacts' text or, with none, a completed task's last words.
        #[serde(default, skip_serializing_if = "is_default")]
        pub text: String,
    }

    /// There will never be more states. New kinds of wait are told by `reason`.
    #[derive(Copy, Default, Eq, Hash)]
    #[serde(rename_all = "snake_case")]
    pub enum State {
        #[default]
        Queued,
        Running,
        Waiting,
        Completed,
        Failed,
        Canceled,
        Rejected,
    }

    #[derive(Default)]
    #[non_exhaustive]
    pub struct Reason {
        /// From an open set: `question`, `children`, `dependency`, `hold`, `timer`, `remote`,
        /// `backoff`, `paused`, `parked`, `no_worker`, `capacity`, `thread_busy`, `silent`.
        pub kind: String,
        /// The same in words that continue the task's name, such as "waits for 2 children".
        pub text: String,
    }

    #[derive(Default)]
    #[non_exhaustive]
    pub struct Actor {
        /// `person`, `stranger`, `agent`, `schedule` or `hub`.
        pub kind: String,
        pub name: String,
        /// The door by which it came in, or `api`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub via: Option<String>,
    }

    #[derive(Default)]
    #[non_exhaustive]
    pub struct Worker {
        pub name: String,
        #[serde(default, skip_serializing_if = "is_default")]
        pub version: Option<String>,
    }

    /// What was spent.
    #[derive(Copy, Default)]
    #[non_exhaustive]
    pub struct Usage {
        #[serde(default)]
        pub tokens: u64,
        /// In whatever currency the budgets are.
        #[serde(default)]
        pub cost: f64,
    }

    /// What went wrong. Strangers never see it.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct Fault {
        /// The kind of failure, such as an exception's class.
        pub code: String,
        pub message: String,
        /// A traceback.
        #[serde(default, skip_serializing_if = "is_default")]
        pub detail: Option<String>,
    }

    #[derive(Default)]
    #[non_exhaustive]
    pub struct Artifact {
        /// `result` for what the agent returned.
        pub name: String,
        pub parts: Vec<Part>,
    }

    #[derive(Default)]
    #[non_exhaustive]
    pub struct Question {
        pub id: String,
        /// The task that asked.
        pub task: String,
        pub agent: String,
        pub key: String,
        pub text: String,
        /// `yes` and `no` for an approval.
        #[serde(default, skip_serializing_if = "is_default")]
        pub choices: Vec<String>,
        /// A JSON Schema that the answer must fit.
        #[serde(default, skip_serializing_if = "is_default")]
        pub schema: Option<Value>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub approval: bool,
        /// It asks for a sign-in or a grant that happens elsewhere.
        #[serde(default, skip_serializing_if = "is_default")]
        pub auth: bool,
        /// Whom it is for: a caller's name, `operators`, or `task` and an ancestor's id.
        pub to: String,
        /// `open`, `answered`, `expired` or `withdrawn`.
        pub state: String,
        pub asked_at: String,
        #[serde(default, skip_serializing_if = "is_default")]
        pub deadline: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub answer: Option<Answer>,
    }

    #[derive(Default)]
    #[non_exhaustive]
    pub struct Answer {
        /// For a choice or an approval: the choice as the agent spelt it.
        pub text: String,
        /// The value that fitted the schema.
        #[serde(default, skip_serializing_if = "is_default")]
        pub data: Option<Value>,
        /// Whatever else came with it, such as files.
        #[serde(default, skip_serializing_if = "is_default")]
        pub attachments: Vec<Part>,
        pub by: Actor,
        pub at: String,
    }

    /// A call that an agent made within a turn.
    #[derive(Default)]
    #[non_exhaustive]
    #[serde(default)]
    pub struct Work {
        /// The same in `work_started` and `work`.
        pub id: String,
        /// From an open set: `model`, `tool`, `remote`.
        pub kind: String,
        pub name: String,
        /// Cut to 8,000 characters, as is `output`.
        pub input: String,
        #[serde(skip_serializing_if = "is_default")]
        pub output: Option<String>,
        pub failed: bool,
        pub took_ms: u64,
        pub input_tokens: u64,
        pub output_tokens: u64,
    }

    /// One line of a task's record.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct Event {
        pub task: String,
        /// Counts from 1 within the task, with no gaps.
        pub seq: u64,
        pub at: String,
        /// From an open set: `submitted`, `turn_started`, `suspended`, `woke`, `crashed`,
        /// `interrupted`, `silent`, `progress`, `log`, `step`, `artifact`, `usage`, `asked`,
        /// `answered`, `expired`, `withdrawn`, `input_required`, `input_received`, `child_started`,
        /// `child_ended`, `hold_queued`, `hold_taken`, `hold_released`, `sleeping`, `paused`,
        /// `remote`, `work_started`, `work`, `delivery`, `resumed`, `retried`, `ended`.
        pub kind: String,
        pub by: Actor,
        /// The task's state just after it.
        pub state: State,
        /// The task's latest turn.
        pub turn: u32,
        /// For `progress` and `log`, the message itself. Otherwise what happened, in words.
        pub text: String,
        /// The key of the step, call or sleep, or the name of the artifact or hold.
        #[serde(default, skip_serializing_if = "is_default")]
        pub key: Option<String>,
        /// The request, or a piece of an artifact.
        #[serde(default, skip_serializing_if = "is_default")]
        pub parts: Vec<Part>,
        /// The parts add to the artifact. Otherwise they begin a new draft of it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub append: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        pub work: Option<Work>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub question: Option<String>,
        /// The child, or the retry.
        #[serde(default, skip_serializing_if = "is_default")]
        pub other_task: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub worker: Option<Worker>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub error: Option<Fault>,
        /// The task's agent. Given on the board-wide stream.
        #[serde(default, skip_serializing_if = "is_default")]
        pub agent: Option<String>,
    }
}

impl Usage {
    pub fn new(tokens: u64, cost: f64) -> Self {
        Self { tokens, cost }
    }
}

impl State {
    /// End states are final.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::Waiting)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}
