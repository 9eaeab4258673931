//! A turn's line to the hub, which its handler and its link share.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use parlor_wire::frames::{Reply, Report, TurnRef, WorkerFrame};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};
use tokio_tungstenite::tungstenite::Message;

use super::json;
use crate::{Error, lock};

/// How many reports that nobody waits for may be unanswered.
const WINDOW: u32 = 256;

tokio::task_local! {
    /// How many operations enclose the code that is running.
    static DEPTH: usize;
}

/// A report on its way to the hub.
pub(super) struct Outgoing {
    pub turn: TurnRef,
    pub seq: u64,
    pub frame: Message,
    pub is_ending: bool,
    pub awaited: Awaited,
}

/// What becomes of a report's reply.
pub(super) enum Awaited {
    By(oneshot::Sender<Reply>),
    /// It frees a place in the window.
    Not(OwnedSemaphorePermit),
}

impl Awaited {
    pub fn is_forgotten(&self) -> bool {
        matches!(self, Self::By(waiter) if waiter.is_closed())
    }

    pub fn settle(self, turn: &Turn, reply: Reply) {
        match (self, reply) {
            (Self::By(waiter), reply) => drop(waiter.send(reply)),
            (Self::Not(_place), Reply::Refused { error }) => {
                lock(&turn.line).late_refusal.get_or_insert(error);
            }
            (Self::Not(_), _) => {}
        }
    }
}

pub(super) struct Turn {
    pub id: TurnRef,
    max_frame_bytes: u64,
    outbox: mpsc::UnboundedSender<Outgoing>,
    line: Mutex<Line>,
    window: Arc<Semaphore>,
    activity: watch::Sender<Activity>,
    polled_since: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Line {
    seq: u64,
    has_ended: bool,
    has_streamed: bool,
    /// The refusal of a report that nobody waited for. The next operation gives it.
    late_refusal: Option<parlor_wire::Error>,
}

#[derive(Default)]
struct Activity {
    busy: usize,
    /// Of the busy operations, those that cannot finish because they enclose a pending wait.
    parked: usize,
    must_wait: bool,
    /// The handler has been told to end the turn.
    is_unwinding: bool,
}

impl Activity {
    fn is_settled(&self) -> bool {
        self.busy <= self.parked
    }
}

struct Busy<'a>(&'a watch::Sender<Activity>);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.send_if_modified(|activity| {
            activity.busy -= 1;
            activity.is_settled()
        });
    }
}

impl Turn {
    pub fn new(
        id: TurnRef,
        outbox: mpsc::UnboundedSender<Outgoing>,
        max_frame_bytes: u64,
    ) -> Arc<Self> {
        Arc::new(Self {
            id,
            max_frame_bytes,
            outbox,
            line: Mutex::default(),
            window: Arc::new(Semaphore::new(WINDOW as usize)),
            activity: watch::Sender::default(),
            polled_since: Mutex::default(),
        })
    }

    /// Runs one of the handler's operations, which a pending wait beside it lets finish.
    pub async fn operation<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.check()?;
        self.activity.send_if_modified(|activity| {
            activity.busy += 1;
            false
        });
        let _busy = Busy(&self.activity);
        DEPTH.scope(depth() + 1, work).await
    }

    fn check(&self) -> Result<(), Error> {
        if self.has_ended() {
            return Err(Error::Stopped);
        }
        // What a running step reports still counts.
        if self.activity.borrow().is_unwinding && depth() == 0 {
            return Err(Error::Waiting);
        }
        self.take_late_refusal()
    }

    fn take_late_refusal(&self) -> Result<(), Error> {
        lock(&self.line).late_refusal.take().map(Error::refused).map_or(Ok(()), Err)
    }

    /// Sends a report and gives its reply. A refusal or a pending wait is an error.
    pub async fn request(&self, report: Report) -> Result<Reply, Error> {
        match self.exchange(report, false).await? {
            Reply::Pending => Err(self.unwind().await),
            reply => Ok(reply),
        }
    }

    /// Holds the error back until everything beside the wait has finished or is waiting too.
    /// Otherwise `try_join!` would drop a step that was about to be saved.
    async fn unwind(&self) -> Error {
        self.activity.send_if_modified(|activity| {
            activity.must_wait = true;
            activity.parked += depth();
            activity.is_settled()
        });
        let is_time = |activity: &Activity| activity.is_settled() || activity.is_unwinding;
        let _ = self.activity.subscribe().wait_for(is_time).await;
        self.activity.send_if_modified(|now| !std::mem::replace(&mut now.is_unwinding, true));
        Error::Waiting
    }

    pub fn must_wait(&self) -> bool {
        self.activity.borrow().must_wait
    }

    /// Sends a report without waiting for its reply.
    pub async fn tell(&self, report: Report) -> Result<(), Error> {
        self.check()?;
        let place = self.window.clone().acquire_owned().await.map_err(|_| Error::Stopped)?;
        lock(&self.line).has_streamed |= matches!(report, Report::Stream { .. });
        self.send(report, false, Awaited::Not(place))
    }

    /// Makes sure that no streamed text was refused. Other turns are spared the round trip.
    pub async fn flush(&self) -> Result<(), Error> {
        if lock(&self.line).has_streamed {
            drop(self.window.acquire_many(WINDOW).await);
        }
        self.take_late_refusal()
    }

    /// After an error, the turn may be ended in another way.
    pub async fn end(&self, ending: Report) -> Result<(), Error> {
        let outcome = self.exchange(ending, true).await;
        if let Err(Error::Refused(_)) = outcome {
            lock(&self.line).has_ended = false;
        }
        outcome.map(drop)
    }

    /// Does nothing if the turn has already ended.
    pub fn abandon(&self) {
        let _ = self.send(Report::Abandon, true, Awaited::By(oneshot::channel().0));
    }

    pub fn close(&self) {
        lock(&self.line).has_ended = true;
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.line).has_ended
    }

    pub async fn exchange(&self, report: Report, is_ending: bool) -> Result<Reply, Error> {
        let (waiter, reply) = oneshot::channel();
        self.send(report, is_ending, Awaited::By(waiter))?;
        match reply.await.map_err(|_| Error::Stopped)? {
            Reply::Refused { error } => Err(Error::refused(error)),
            reply => Ok(reply),
        }
    }

    fn send(&self, report: Report, is_ending: bool, awaited: Awaited) -> Result<(), Error> {
        // Held to the end, so that reports enter the outbox in the order of their numbers.
        let mut line = lock(&self.line);
        if line.has_ended {
            return Err(Error::Stopped);
        }
        let (seq, turn) = (line.seq + 1, self.id.clone());
        let subject = subject(&report);
        let unsendable = |why| Error::Invalid(format!("{subject} cannot be sent: {why}."));
        let frame = WorkerFrame::Report { task: turn.task.clone(), turn: turn.turn, seq, report };
        let frame = Message::text(json::encode(&frame).map_err(unsendable)?);
        if let Some(why) = too_large(frame.len(), self.max_frame_bytes) {
            return Err(unsendable(why));
        }
        (line.seq, line.has_ended) = (seq, is_ending);
        let report = Outgoing { turn, seq, frame, is_ending, awaited };
        self.outbox.send(report).map_err(|_| Error::Stopped)
    }

    /// Notes for how long one poll of the handler keeps its thread.
    pub fn timed<T>(&self, poll: impl FnOnce() -> T) -> T {
        *lock(&self.polled_since) = Some(Instant::now());
        let polled = poll();
        *lock(&self.polled_since) = None;
        polled
    }

    pub fn blocked_for(&self) -> Duration {
        lock(&self.polled_since).map(|since| since.elapsed()).unwrap_or_default()
    }
}

fn depth() -> usize {
    DEPTH.try_with(|depth| *depth).unwrap_or(0)
}

pub(super) fn too_large(bytes: usize, limit: u64) -> Option<String> {
    (bytes as u64 > limit).then(|| {
        format!(
            "it takes {bytes} bytes, and the hub's limit is {limit}. Keep large values in files"
        )
    })
}

fn subject(report: &Report) -> String {
    match report {
        Report::Step { key, .. } => format!("The result of the step `{key}`"),
        Report::Artifact { name, .. } | Report::Stream { name, .. } => {
            format!("The artifact `{name}`")
        }
        Report::Ask(ask) => format!("The question `{}`", ask.key),
        Report::Start(call) => format!("The call `{}`", call.key),
        Report::Complete { .. } => "The result".to_owned(),
        _ => "A report".to_owned(),
    }
}

pub(super) fn unexpected(reply: &Reply) -> Error {
    Error::Protocol(format!("The hub gave a reply that does not fit the report: {reply:?}."))
}
