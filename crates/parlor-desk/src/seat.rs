//! Being a worker for one turn.
//!
//! A harness is connected only while it asks for a task or has one, so the board never gives work
//! to a terminal that nobody is using.

use std::future::pending;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use async_trait::async_trait;
use parlor_sdk::{Agent, Failure, Task, Worker};
use parlor_wire::Part;
use parlor_wire::frames::{Reply, Report};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, Line};

/// Dropping it gives the turn back at no cost to the task.
pub(crate) struct Seat {
    pub task: Task,
    /// Lives as long as the turn's handler, which the hub can stop.
    handler: Weak<()>,
    _worker: AbortOnDropHandle<Result<(), parlor_sdk::Error>>,
}

impl Seat {
    /// Waits for the agent's next turn. It may be cancelled without loss.
    pub async fn next(agent: &str) -> Result<Self, parlor_sdk::Error> {
        let (offer, offered) = oneshot::channel();
        let offer = Mutex::new(Some(offer));
        let handler = move |task: Task| {
            let offer = offer.lock().unwrap_or_else(PoisonError::into_inner).take();
            async move {
                let alive = Arc::new(());
                match offer {
                    Some(offer) => drop(offer.send((task, Arc::downgrade(&alive)))),
                    None => drop(task.relay(Report::Abandon).await),
                }
                pending::<Result<(), Failure>>().await
            }
        };
        let (enough, drained) = oneshot::channel::<()>();
        let worker = Worker::new([Agent::new(agent, handler).slots(1)]).grace(Duration::MAX);
        let mut worker =
            AbortOnDropHandle::new(tokio::spawn(worker.serve(async { drop(drained.await) })));
        tokio::select! {
            Ok((task, handler)) = offered => {
                drop(enough);
                Ok(Self { task, handler, _worker: worker })
            }
            ended = &mut worker => {
                Err(ended.ok().and_then(Result::err).unwrap_or(parlor_sdk::Error::Stopped))
            }
        }
    }

    pub fn is_over(&self) -> bool {
        self.handler.strong_count() == 0
    }
}

#[async_trait]
impl Line for Seat {
    async fn report(&self, report: Report) -> Result<Reply, Error> {
        Ok(self.task.relay(report).await?)
    }

    async fn save(&self, part: &Part, path: &Path) -> io::Result<()> {
        let file = self.task.file(part).ok_or(io::ErrorKind::InvalidInput)?;
        file.save(path).await.map_err(io::Error::other)
    }
}
