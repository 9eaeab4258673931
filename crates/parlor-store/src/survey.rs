//! What people ask of the board as a whole, at a cost that does not grow with its history.

use async_trait::async_trait;
use parlor_board::{Actor, Event, Hold, State, Task, TaskId, Timestamp};
use serde::Serialize;

use crate::Result;
use crate::layout::signed;

#[async_trait]
pub trait Survey: Send + Sync {
    /// The tasks that have ended in the periods that begin at or after `since`.
    async fn endings(&self, period: Period, since: Timestamp) -> Result<Vec<Endings>>;

    /// In the order of their names.
    async fn holds(&self, limit: usize) -> Result<Vec<(String, Hold)>>;

    /// A page of the task's events, without its logs, progress, usage and artifacts.
    async fn outline(&self, task: TaskId, limit: usize) -> Result<Vec<Event>>;
}

/// Each task is counted as it ends, once under each of these.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Period {
    Minute,
    Hour,
}

impl Period {
    pub fn millis(self) -> i64 {
        match self {
            Self::Minute => 60_000,
            Self::Hour => 3_600_000,
        }
    }
}

/// A count is dropped once it is this many periods old.
const PERIODS_KEPT: i64 = 200;

/// Tasks that ended alike in one period.
#[derive(Clone, Debug, PartialEq)]
pub struct Endings {
    pub start: Timestamp,
    pub agent: String,
    /// `agent:NAME`, `door:NAME`, `people` or `schedules`. It never names a person.
    pub source: String,
    pub state: State,
    pub tasks: u64,
    /// Sums. The longest of these tasks took at most about 1.4 times as long as the shortest.
    pub millis: u64,
    pub tokens: u64,
    pub cost: u64,
}

/// What one task adds to the table `endings`.
#[derive(Serialize)]
pub(crate) struct Count {
    pub period: i64,
    pub start: i64,
    pub source: String,
    pub band: i64,
    pub millis: i64,
    pub tokens: i64,
    pub cost: i64,
    /// Counts from before this are no longer wanted.
    pub horizon: i64,
}

impl Count {
    /// None for a live task.
    pub fn of(task: &Task) -> Vec<Self> {
        // Whatever an agent reports, the sums must not overflow.
        let bounded = |number: u64| signed(number.min(1 << 40));
        let millis = task.since.0.saturating_sub(task.created_at.0).clamp(0, 1 << 40);
        let count = |period: i64| Self {
            period,
            start: task.since.0 - task.since.0.rem_euclid(period),
            source: source_of(task),
            band: (2.0 * (millis as f64 + 1.0).log2()) as i64,
            millis,
            tokens: bounded(task.used.spend.tokens),
            cost: bounded(task.used.spend.cost),
            horizon: task.since.0 - PERIODS_KEPT * period,
        };
        let periods = [Period::Minute, Period::Hour].into_iter().filter(|_| !task.is_live());
        periods.map(Period::millis).map(count).collect()
    }
}

/// Where a task came from, as [`Endings::source`] has it.
pub fn source_of(task: &Task) -> String {
    match (&task.caller.actor, task.caller.via.as_deref()) {
        (Actor::Agent(name), _) => format!("agent:{name}"),
        (Actor::Schedule(_) | Actor::Hub, _) => "schedules".to_owned(),
        (_, None | Some("api" | "console")) => "people".to_owned(),
        (_, Some(door)) => format!("door:{door}"),
    }
}

/// An SQL condition on an event's `body`. `find` is the dialect's function that finds a substring.
macro_rules! in_outline {
    ($find:literal) => {
        concat!(
            "substr(body, ",
            $find,
            r#"(body, '"what":') + 7, 6) NOT IN ('{"log"', '{"prog', '{"usag', '{"arti')"#
        )
    };
}
pub(crate) use in_outline;
