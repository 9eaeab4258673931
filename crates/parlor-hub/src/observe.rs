//! What monitoring may read.

use std::time::Duration;

use parlor_board::{Event, Key, Refusal, Task, TaskId, Trace};
use parlor_net::outbound::Remote;
use parlor_wire as wire;

use crate::{Hub, Operator, refusal};

/// Hears of each commit by this node that added events, and how long it took. It must not block.
pub type Observer = fn(Duration, &[(&Task, &Event)]);

/// Whoever may read the board's numbers, and nothing else.
#[derive(Clone)]
pub struct Monitor(pub(crate) Operator);

impl Monitor {
    pub async fn standing(&self) -> Result<(Vec<wire::Agent>, Vec<wire::Stall>), Refusal> {
        tokio::try_join!(self.0.agents(), self.0.stalls())
    }
}

impl From<Operator> for Monitor {
    fn from(operator: Operator) -> Self {
        Self(operator)
    }
}

impl Hub {
    /// A page of every task's events, as they are stored, each with its cursor.
    pub async fn stored_feed(
        &self,
        after: u64,
        limit: usize,
    ) -> Result<Vec<(u64, Event)>, Refusal> {
        let page = self.0.reader.feed(after, limit).await.map_err(refusal)?;
        Ok(page.into_iter().map(|(cursor, _, event)| (cursor, event)).collect())
    }

    pub async fn stored_events(&self, task: TaskId, after: u64) -> Result<Vec<Event>, Refusal> {
        self.0.reader.events(task, after, 1_000).await.map_err(refusal)
    }

    /// Those that have not been erased.
    pub async fn stored_tasks(&self, ids: Vec<TaskId>) -> Result<Vec<Task>, Refusal> {
        Ok(self.records(ids.into_iter().map(Key::Task)).await?.into_iter().flatten().collect())
    }

    /// What the task's running turn should pass on. A hub that exports no spans must name none.
    pub(crate) fn traceparent(&self, task: &Task) -> Option<Trace> {
        match self.fleet().traces {
            Some(_) => Some(task.span().at_turn(task.id, task.attempts.turns)),
            None => task.trace,
        }
    }
}

/// Where spans go.
#[derive(Clone, Debug, PartialEq)]
pub struct Traces {
    pub collector: Remote,
    pub service: String,
    /// Spans carry what went into and came out of each call, and the text of errors.
    pub has_content: bool,
}
