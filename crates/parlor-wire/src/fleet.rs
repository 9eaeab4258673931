use crate::{State, is_default};

json_types! {
    #[derive(Default)]
    #[non_exhaustive]
    pub struct Agent {
        pub name: String,
        pub kind: String,
        pub description: String,
        /// `ready`, `paused`, `parked` or `no_worker`.
        pub status: String,
        pub doors: Vec<Door>,
        /// The agents that it may hand work to.
        pub calls: Vec<String>,
        pub queued: u64,
        pub running: u64,
        pub waiting: u64,
        pub workers: Vec<ConnectedWorker>,
        pub schedules: Vec<Schedule>,
    }

    pub struct Door {
        pub name: String,
        pub url: String,
    }

    pub struct ConnectedWorker {
        pub name: String,
        #[serde(default, skip_serializing_if = "is_default")]
        pub version: Option<String>,
        pub slots: u32,
        pub busy: u32,
    }

    pub struct Schedule {
        pub name: String,
        pub cron: String,
        #[serde(default, skip_serializing_if = "is_default")]
        pub next_at: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub last_task: Option<String>,
        /// Why its latest run did not start.
        #[serde(default, skip_serializing_if = "is_default")]
        pub skipped: Option<String>,
    }

    /// Why a task is where it is.
    #[derive(Default)]
    #[non_exhaustive]
    pub struct Why {
        /// From the task that was asked about to the root cause.
        pub chain: Vec<Cause>,
        /// The whole chain as one sentence.
        pub text: String,
        /// What a person could do, in words that lead up to `command`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub advice: Option<String>,
        /// The command that would help.
        #[serde(default, skip_serializing_if = "is_default")]
        pub command: Option<String>,
    }

    #[derive(Default)]
    #[non_exhaustive]
    pub struct Cause {
        pub task: String,
        pub agent: String,
        pub state: State,
        /// Its `reason.kind`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub reason: Option<String>,
        /// Words that continue the task's name, such as "waits for the hold `repo`, held by".
        pub text: String,
    }

    /// Stalled work that has one cause.
    pub struct Stall {
        /// A `reason.kind`, or `notify` or `schedule` for one of those that is failing.
        pub reason: String,
        /// The agent, or the name of the notifier or schedule.
        pub agent: String,
        pub count: u64,
        /// When the oldest stalled.
        pub since: String,
        /// One sentence for all of them.
        pub text: String,
        /// The oldest.
        #[serde(default, skip_serializing_if = "is_default")]
        pub task: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub command: Option<String>,
    }

    /// What a new configuration changed, as sentences.
    pub struct Reloaded {
        pub changes: Vec<String>,
    }

    /// Signs whoever opens it in to the console, once, as the operator who asked for it.
    pub struct ConsoleLink {
        pub url: String,
    }

    /// The contents of `.parlor/hub.json`.
    pub struct HubFile {
        pub url: String,
        pub token: String,
        /// With TLS: the API in plain HTTP on loopback, which needs no certificate.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub local: Option<String>,
    }
}
