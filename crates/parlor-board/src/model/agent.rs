use serde::{Deserialize, Serialize};

use super::{Fault, Pause, Spend, TaskId, Timestamp, is_default};
use crate::Policy;

/// What the board knows of an agent beyond its configuration. A healthy agent with no limits
/// never changes it, so it is not a point of contention.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentState {
    #[serde(skip_serializing_if = "is_default")]
    pub pause: Option<Pause>,
    #[serde(skip_serializing_if = "is_default")]
    pub parked: Option<Parked>,
    #[serde(skip_serializing_if = "is_default")]
    pub streak: Option<Streak>,
    /// How many times it has come out of parking.
    #[serde(skip_serializing_if = "is_default")]
    pub recoveries: u32,
    /// The tasks that use its slots. Kept only while it has a `concurrency`.
    #[serde(skip_serializing_if = "is_default")]
    pub running: Vec<TaskId>,
    /// Those of its tasks that count against its `queue`.
    #[serde(skip_serializing_if = "is_default")]
    pub queued: u64,
    /// Kept only while it has a daily cap.
    #[serde(skip_serializing_if = "is_default")]
    pub today: Day,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parked {
    pub since: Timestamp,
    pub fault: Fault,
    /// The task whose turn died last. Its events have the whole error.
    pub latest: TaskId,
    /// Probes that have failed.
    pub probes: u32,
    pub probe: Probe,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Probe {
    At(Timestamp),
    Due,
    Running(TaskId),
}

/// Tasks whose turns died in the same way, with no good turn in between.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Streak {
    pub code: String,
    pub tasks: Vec<TaskId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Day {
    pub number: i64,
    pub tasks: u64,
    pub spend: Spend,
}

impl AgentState {
    /// How many more turns may start now.
    pub fn openings(&self, policy: &Policy) -> usize {
        let slots = policy.concurrency.map_or(usize::MAX, |limit| limit as usize);
        let free = slots.saturating_sub(self.running.len());
        match (&self.pause, &self.parked) {
            (None, None) => free,
            (None, Some(Parked { probe: Probe::Due, .. })) => free.min(1),
            _ => 0,
        }
    }

    pub(crate) fn day(&mut self, now: Timestamp) -> &mut Day {
        self.today.at(now)
    }
}

impl Day {
    /// Begins afresh if the day has changed.
    pub(crate) fn at(&mut self, now: Timestamp) -> &mut Self {
        if self.number != now.day() {
            *self = Self { number: now.day(), ..Self::default() };
        }
        self
    }
}
