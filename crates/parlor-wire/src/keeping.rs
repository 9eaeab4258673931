//! The audit trail, and erasing.

use crate::{Actor, is_default};

json_types! {
    /// Every condition that is set must hold.
    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct AuditFilter {
        /// The name of whoever acted.
        #[serde(skip_serializing_if = "is_default")]
        pub actor: Option<String>,
        /// It may be a list with commas.
        #[serde(skip_serializing_if = "is_default")]
        pub action: Option<String>,
        #[serde(skip_serializing_if = "is_default")]
        pub task: Option<String>,
        /// A time, or a duration ago such as `2h`.
        #[serde(skip_serializing_if = "is_default")]
        pub since: Option<String>,
        /// The `next` of the page before.
        #[serde(skip_serializing_if = "is_default")]
        pub cursor: Option<String>,
        #[serde(skip_serializing_if = "is_default")]
        pub limit: Option<u32>,
    }

    pub struct AuditEntry {
        pub at: String,
        pub actor: Actor,
        /// Such as `started`, `approved` or `key_revoked`.
        pub action: String,
        #[serde(default, skip_serializing_if = "is_default")]
        pub agent: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub task: Option<String>,
        /// Whatever else was acted on, such as a question or a key.
        #[serde(default, skip_serializing_if = "is_default")]
        pub subject: Option<String>,
    }

    /// Newest first. It may be short, or empty, and still have a `next`.
    pub struct AuditPage {
        pub entries: Vec<AuditEntry>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub next: Option<String>,
    }

    /// One thread, or else all of a caller's data. With both, the thread must be that caller's.
    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct Erase {
        /// Its id, or its caller's own name for it.
        #[serde(skip_serializing_if = "is_default")]
        pub thread: Option<String>,
        #[serde(skip_serializing_if = "is_default")]
        pub caller: Option<String>,
        #[serde(skip_serializing_if = "is_default")]
        pub dry_run: bool,
    }

    #[derive(Default)]
    pub struct Erased {
        pub threads: u64,
        /// With their descendants.
        pub tasks: u64,
        /// Roots that had to be canceled first.
        pub canceled: u64,
        /// Blobs that nothing else named. A dry run does not count them.
        pub files: u64,
    }
}
