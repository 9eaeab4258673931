//! How commands reach the commit loop.

use parlor_board::{Command, Outcome, Refusal, RefusalKind, Task};
use tokio::sync::{mpsc, oneshot};

use crate::feeds::Subscription;
use crate::{Hub, shutting_down};

/// Requests that may wait for the loop.
pub(crate) const QUEUE: usize = 8_192;

pub(crate) fn queue_is_full() -> Refusal {
    RefusalKind::Unavailable.because(format!(
        "The hub already has its limit of {QUEUE} requests waiting; try again shortly."
    ))
}

pub(crate) struct Job {
    pub(super) command: Command,
    /// Subscribe to the accepted task before its events are published.
    pub(super) follow: bool,
    pub(super) reply: Option<oneshot::Sender<Result<Applied, Refusal>>>,
}

pub(crate) struct Applied {
    pub outcome: Outcome,
    pub followed: Option<(Task, Subscription)>,
}

impl Job {
    pub fn new(
        command: Command,
        follow: bool,
    ) -> (Self, oneshot::Receiver<Result<Applied, Refusal>>) {
        let (reply, done) = oneshot::channel();
        (Self { command, follow, reply: Some(reply) }, done)
    }

    pub(super) fn internal(command: Command) -> Self {
        Self { command, follow: false, reply: None }
    }

    pub(super) fn finish(self, result: Result<Applied, Refusal>) {
        // Whoever asked may have gone, and the outcome stands all the same.
        if let Some(reply) = self.reply {
            let _ = reply.send(result);
        }
    }
}

impl Hub {
    /// Has a caller's command decided and committed.
    pub(crate) async fn decide(&self, command: Command) -> Result<Outcome, Refusal> {
        Ok(self.apply(command, false).await?.outcome)
    }

    pub(crate) async fn apply(&self, command: Command, follow: bool) -> Result<Applied, Refusal> {
        let (job, done) = Job::new(command, follow);
        self.0.from_callers.try_send(job).map_err(|error| match error {
            mpsc::error::TrySendError::Full(_) => queue_is_full(),
            mpsc::error::TrySendError::Closed(_) => shutting_down(),
        })?;
        done.await.unwrap_or_else(|_| Err(shutting_down()))
    }

    /// Queues a command that must not be lost while the hub lives.
    pub(crate) async fn enqueue(
        &self,
        command: Command,
    ) -> impl Future<Output = Result<Outcome, Refusal>> + use<> {
        let outcome = self.enqueue_quietly(command).await;
        self.0.wake.notify_one();
        outcome
    }

    /// The same, for someone who will wake the commit loop before they next wait.
    pub(crate) async fn enqueue_quietly(
        &self,
        command: Command,
    ) -> impl Future<Output = Result<Outcome, Refusal>> + use<> {
        let (job, done) = Job::new(command, false);
        // If the hub has stopped, dropping the job says so.
        let _ = self.0.from_runners.send(job).await;
        async { Ok(done.await.unwrap_or_else(|_| Err(shutting_down()))?.outcome) }
    }

    /// The same, when the outcome does not matter.
    pub(crate) async fn tell(&self, command: Command) {
        drop(self.enqueue(command).await);
    }
}
