use serde_json::{Map, Value};

use crate::{Part, Task, is_default};

json_types! {
    /// Starts a task.
    #[derive(Default)]
    #[serde(deny_unknown_fields)]
    pub struct Submit {
        pub agent: String,
        /// Short for a first part that is text.
        #[serde(default, skip_serializing_if = "is_default")]
        pub text: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub parts: Vec<Part>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub metadata: Map<String, Value>,
        /// A thread's id, or a name of your own for one. A new thread by default.
        #[serde(default, skip_serializing_if = "is_default")]
        pub thread: Option<String>,
        /// Tasks that must complete first.
        #[serde(default, skip_serializing_if = "is_default")]
        pub after: Vec<String>,
        /// Higher goes first.
        #[serde(default, skip_serializing_if = "is_default")]
        pub priority: i32,
        /// The task fails if it has not ended by then: a time, or a duration from now such as `2h`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub deadline: Option<String>,
        /// Sending the same key and content again returns the first task.
        #[serde(default, skip_serializing_if = "is_default")]
        pub key: Option<String>,
    }

    /// Answers a question.
    #[derive(Default)]
    #[serde(deny_unknown_fields)]
    pub struct SubmitAnswer {
        /// A question's id, or that of a task with exactly one question open.
        pub to: String,
        /// Short for a first part that is text.
        #[serde(default, skip_serializing_if = "is_default")]
        pub text: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub parts: Vec<Part>,
        /// Sending the same key and content again returns the first outcome.
        #[serde(default, skip_serializing_if = "is_default")]
        pub key: Option<String>,
    }

    /// Which tasks to take. `state` and `reason` may each be a list with commas.
    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct Filter {
        #[serde(skip_serializing_if = "is_default")]
        pub agent: Option<String>,
        #[serde(skip_serializing_if = "is_default")]
        pub state: Option<String>,
        #[serde(skip_serializing_if = "is_default")]
        pub reason: Option<String>,
        /// Created since: a time, or a duration ago such as `2h`.
        #[serde(skip_serializing_if = "is_default")]
        pub since: Option<String>,
        #[serde(skip_serializing_if = "is_default")]
        pub thread: Option<String>,
        /// The children of this task.
        #[serde(skip_serializing_if = "is_default")]
        pub parent: Option<String>,
        /// The most to take. A list gives 100 by default and 1,000 at most; an action takes all.
        #[serde(skip_serializing_if = "is_default")]
        pub limit: Option<u32>,
        /// The `next` of the page before.
        #[serde(skip_serializing_if = "is_default")]
        pub cursor: Option<String>,
    }

    /// Tasks, newest first.
    pub struct TaskPage {
        pub tasks: Vec<Task>,
        /// The cursor of the next page, if there is one.
        #[serde(default, skip_serializing_if = "is_default")]
        pub next: Option<String>,
    }

    /// What a retry keeps: by default, saved steps, answers and completed calls.
    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct RetryOptions {
        /// Keep nothing.
        #[serde(skip_serializing_if = "is_default")]
        pub fresh: bool,
        /// Keep only what came before this step.
        #[serde(skip_serializing_if = "is_default")]
        pub from_step: Option<String>,
    }

    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum Action {
        Cancel,
        /// Takes failed roots that have not been retried, unless the filter names other states.
        Retry,
        Pause,
        Resume,
    }

    /// Acts on every task that the filter takes.
    #[serde(deny_unknown_fields)]
    pub struct Bulk {
        pub action: Action,
        pub filter: Filter,
        #[serde(default)]
        pub retry: RetryOptions,
        /// Only say what would be done.
        #[serde(default)]
        pub dry_run: bool,
    }

    pub struct BulkResult {
        /// The tasks as they now are; for a retry, the new ones; for a dry run, those it would take.
        pub tasks: Vec<Task>,
        /// Tasks for which the action was refused.
        pub refused: Vec<BulkRefusal>,
    }

    pub struct BulkRefusal {
        pub task: String,
        pub error: Error,
    }

    /// The body of every response that is not a success.
    pub struct ErrorBody {
        pub error: Error,
    }

    #[derive(Default)]
    pub struct Error {
        /// From an open set: `invalid`, `unauthorized`, `forbidden`, `unknown_agent`, `not_found`,
        /// `conflict`, `ended`, `no_question`, `ambiguous`, `closed`, `unfit`, `stale`, `cycle`,
        /// `budget`, `limit`, `unsupported_version`, `unavailable`, `internal`.
        pub code: String,
        pub message: String,
        /// The next step.
        #[serde(default, skip_serializing_if = "is_default")]
        pub hint: Option<String>,
    }
}
