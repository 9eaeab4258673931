//! The part of the configuration that the rules depend on.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::NoticeKind;

#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    pub agents: BTreeMap<String, Policy>,
    pub notifiers: BTreeMap<String, NoticePolicy>,
    /// How long a turn outlives its runner's last heartbeat.
    pub lease: Duration,
    /// This hub's name, on a board that others may share.
    pub node: Option<String>,
    /// Its name before it restarted. No name is used twice, in case a folder has been copied.
    pub former_node: Option<String>,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            agents: BTreeMap::new(),
            notifiers: BTreeMap::new(),
            lease: Duration::from_secs(15),
            node: None,
            former_node: None,
        }
    }
}

impl Rules {
    /// Tasks outlive their agent's configuration, and then go by the defaults.
    pub fn policy(&self, agent: &str) -> &Policy {
        static DEFAULT: LazyLock<Policy> = LazyLock::new(Policy::default);
        self.agents.get(agent).unwrap_or(&DEFAULT)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// Turns in a row that may die before the task fails.
    pub attempts: u32,
    /// The longest that one turn may run.
    pub timeout: Duration,
    pub stall_after: Duration,
    pub question_timeout: Option<Duration>,
    /// Zero turns deduplication off.
    pub dedupe: Duration,
    pub concurrency: Option<u32>,
    /// Tasks that may await their first turn. With None, only callers that have limits are counted.
    pub queue: Option<u64>,
    pub calls: Vec<String>,
    /// For each tree whose root is this agent's.
    pub budget: Budget,
    pub daily: DailyCap,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            attempts: 3,
            timeout: Duration::from_secs(3_600),
            stall_after: Duration::from_secs(300),
            question_timeout: None,
            dedupe: Duration::from_secs(7 * 86_400),
            concurrency: None,
            queue: None,
            calls: Vec::new(),
            budget: Budget::default(),
            daily: DailyCap::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Budget {
    /// Tasks in the tree, the root included.
    pub tasks: u64,
    /// Levels below the root.
    pub depth: u64,
    pub turns: u64,
    pub tokens: Option<u64>,
    /// In millionths, as [`crate::Spend::cost`].
    pub cost: Option<u64>,
    pub time: Option<Duration>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { tasks: 200, depth: 8, turns: 500, tokens: None, cost: None, time: None }
    }
}

/// Limits per day in UTC.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DailyCap {
    pub tasks: Option<u64>,
    pub tokens: Option<u64>,
    pub cost: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NoticePolicy {
    pub on: Vec<NoticeKind>,
    /// A message goes out once this long has passed with no further notice.
    pub group: Duration,
}
