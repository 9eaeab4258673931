//! What workers and the hub say to each other. `docs/worker-protocol.md` gives the rules.

use serde_json::{Map, Value};

use crate::{Actor, Answer, Artifact, Error, Fault, Part, Question, State, Usage, is_default};

/// The version of the frames.
pub const PROTOCOL: u32 = 1;

json_types! {
    /// What a worker sends.
    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum WorkerFrame {
        Hello(Hello),
        Heartbeat,
        /// Asks for no more turns.
        Drain,
        Report {
            task: String,
            turn: u32,
            /// Counts the turn's reports from 1.
            seq: u64,
            report: Report,
        },
    }

    /// What a worker receives. It passes over a `type` that it does not know.
    #[serde(tag = "type", rename_all = "snake_case")]
    pub enum HubFrame {
        Welcome(Welcome),
        Heartbeat,
        Turn(Box<Turn>),
        Reply { task: String, turn: u32, seq: u64, reply: Reply },
        /// The turn is over, and its handler must be cancelled.
        Stop { task: String, turn: u32, reason: String },
        /// The hub is about to close the connection.
        Error { error: Error },
        /// A frame from a later release.
        #[serde(other)]
        #[cfg_attr(feature = "schema", schemars(skip))]
        Unknown,
    }

    pub struct Hello {
        pub protocol: u32,
        pub agent: String,
        /// How many turns it runs at once.
        pub slots: u32,
        /// How people will know this process, such as `host:pid`.
        pub name: String,
        /// The version of the agent's code, which is recorded on each turn.
        #[serde(default, skip_serializing_if = "is_default")]
        pub version: Option<String>,
        /// Turns that it is still running from an earlier connection.
        #[serde(default, skip_serializing_if = "is_default")]
        pub reclaim: Vec<TurnRef>,
    }

    #[derive(Eq, Hash)]
    pub struct TurnRef {
        pub task: String,
        pub turn: u32,
    }

    pub struct Welcome {
        pub protocol: u32,
        pub heartbeat_ms: u64,
        pub lease_ms: u64,
        pub max_frame_bytes: u64,
        /// Those of `reclaim` that are still the worker's.
        pub reclaimed: Vec<TurnRef>,
    }

    /// All that a turn needs in order to begin.
    pub struct Turn {
        pub task: String,
        /// The fence, which every report repeats.
        pub turn: u32,
        /// 1, unless the turns just before this one died.
        pub attempt: u32,
        pub agent: String,
        pub thread: String,
        pub caller: Actor,
        /// The task's request, the same in every turn.
        pub parts: Vec<Part>,
        pub metadata: Map<String, Value>,
        /// The caller's own id for the request, if its protocol has one.
        #[serde(default, skip_serializing_if = "is_default")]
        pub message_id: Option<String>,
        /// The W3C `traceparent` for spans of the worker's own, if the task is traced.
        #[serde(default, skip_serializing_if = "is_default")]
        pub traceparent: Option<String>,
        /// What was said in the thread's earlier tasks, oldest first.
        pub history: Vec<Said>,
        /// The results of the tasks that this one comes after.
        pub after: Vec<TaskResult>,
        /// Saved steps, by key.
        pub steps: Map<String, Value>,
        /// The keys of sleeps that are over.
        pub slept: Vec<String>,
    }

    #[derive(Default)]
    #[non_exhaustive]
    pub struct Said {
        /// `caller` or `agent`.
        pub role: String,
        pub parts: Vec<Part>,
    }

    /// How another task ended.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct TaskResult {
        pub task: String,
        pub agent: String,
        pub state: State,
        /// The result as text.
        pub text: String,
        pub artifacts: Vec<Artifact>,
        /// Its last words.
        #[serde(default, skip_serializing_if = "is_default")]
        pub message: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub error: Option<Fault>,
    }

    #[serde(tag = "op", rename_all = "snake_case")]
    pub enum Report {
        Progress { text: String },
        Log { text: String },
        Step { key: String, value: Value },
        /// A whole artifact, which replaces any of that name.
        Artifact { name: String, parts: Vec<Part> },
        /// More text for this turn's draft of an artifact.
        Stream { name: String, text: String },
        Usage(Usage),
        Ask(Ask),
        Start(Start),
        /// Waits until the children that were started under these keys have all ended.
        Wait { keys: Vec<String> },
        /// Answers a descendant's question.
        Answer { question: String, parts: Vec<Part> },
        /// Passes a descendant's question on.
        Pass { question: String },
        Hold { name: String },
        Release { name: String },
        /// A release that is never taken for a replay, from code that does not run from the top.
        LetGo { name: String },
        Sleep { key: String, ms: u64 },
        /// Ends the turn, and the task.
        Complete {
            /// Becomes the artifact `result`.
            #[serde(default, skip_serializing_if = "is_default")]
            result: Vec<Part>,
            #[serde(default, skip_serializing_if = "is_default")]
            message: Option<String>,
        },
        /// Ends the turn after a `pending` reply.
        Suspend,
        /// Ends the turn as a failed attempt.
        Retry {
            error: Fault,
            /// Replaces the back-off.
            #[serde(default, skip_serializing_if = "is_default")]
            after_ms: Option<u64>,
        },
        /// Ends the turn and fails the task at once.
        Fail {
            /// For the caller, even a stranger.
            #[serde(default, skip_serializing_if = "is_default")]
            message: Option<String>,
            /// For operators.
            #[serde(default, skip_serializing_if = "is_default")]
            error: Option<Fault>,
        },
        /// Ends the turn and declines the task.
        Reject {
            #[serde(default, skip_serializing_if = "is_default")]
            message: Option<String>,
        },
        /// Gives the turn back at no cost, because the worker is shutting down.
        Abandon,
    }

    /// A question has at most one of `choices`, `schema` and `approval`.
    #[derive(Default)]
    pub struct Ask {
        pub key: String,
        pub text: String,
        #[serde(default, skip_serializing_if = "is_default")]
        pub choices: Option<Vec<String>>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub schema: Option<Value>,
        /// "yes" or "no", from a person and never a stranger.
        #[serde(default, skip_serializing_if = "is_default")]
        pub approval: bool,
        /// For a person, even when the caller is a stranger or an agent.
        #[serde(default, skip_serializing_if = "is_default")]
        pub operator: bool,
        /// It asks for a sign-in or a grant that happens elsewhere.
        #[serde(default, skip_serializing_if = "is_default")]
        pub auth: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        pub timeout_ms: Option<u64>,
    }

    #[derive(Default)]
    pub struct Start {
        pub key: String,
        pub agent: String,
        pub parts: Vec<Part>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub metadata: Map<String, Value>,
        /// The child's questions come to this task first.
        #[serde(default, skip_serializing_if = "is_default")]
        pub answers: bool,
        /// This task's by default.
        #[serde(default, skip_serializing_if = "is_default")]
        pub priority: Option<i32>,
        /// The child fails if it has not ended by then.
        #[serde(default, skip_serializing_if = "is_default")]
        pub timeout_ms: Option<u64>,
    }

    #[serde(tag = "status", rename_all = "snake_case")]
    pub enum Reply {
        Ok,
        /// The wait is not over: end the turn with `suspend`.
        Pending,
        Answered { answer: Answer },
        Expired,
        Started { task: String },
        /// In the order of the keys.
        Ended { results: Vec<TaskResult> },
        /// Answer or pass each of these, and then wait again.
        Asked { questions: Vec<ChildQuestion> },
        Refused { error: Error },
    }

    pub struct ChildQuestion {
        /// The key of the call that it came from.
        pub call: String,
        pub question: Question,
    }

    /// A script's report of its own turn, over HTTP.
    pub struct TurnRequest {
        pub report: Report,
    }

    /// What a script learns as it begins a step.
    pub struct StepLookup {
        pub saved: bool,
        #[serde(default)]
        pub value: Value,
        /// The same each time that this step of this task is tried.
        pub idempotency_key: String,
    }

    pub struct BeginStep {
        pub key: String,
    }
}

impl Report {
    /// It is a turn's last.
    pub fn ends_turn(&self) -> bool {
        use Report::{Abandon, Complete, Fail, Reject, Retry, Suspend};
        matches!(
            self,
            Complete { .. } | Suspend | Retry { .. } | Fail { .. } | Reject { .. } | Abandon
        )
    }
}
