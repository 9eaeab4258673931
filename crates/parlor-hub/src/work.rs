//! The hub's side of the worker protocol, whatever carries its frames.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};
use parlor_board::{Refusal, RefusalKind, TaskId, TurnId};
use parlor_net::{body, json};
use parlor_wire as wire;
use parlor_wire::frames::{HubFrame, PROTOCOL, WorkerFrame};
use serde::Deserialize;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::{Connection, Hub, Order, PendingReply, Principal, wire_error};

/// Reports that may wait for their replies before the hub stops reading the connection.
const UNANSWERED: usize = 1_024;
const HELLO_PATIENCE: Duration = Duration::from_secs(10);
const GOODBYE_PATIENCE: Duration = Duration::from_secs(1);

type Unanswered = (String, u32, u64, PendingReply);

/// A worker's frames.
pub trait Incoming: Send {
    /// It may be cancelled without loss.
    fn next(&mut self) -> impl Future<Output = Result<Bytes, Ending>> + Send;
}

/// The way to a worker.
pub trait Outgoing: Send {
    /// The frame may wait for a flush.
    fn feed(&mut self, frame: String) -> impl Future<Output = Result<(), Ending>> + Send;

    fn flush(&mut self) -> impl Future<Output = Result<(), Ending>> + Send;
}

/// Why a worker's connection ends.
pub enum Ending {
    /// The worker hung up, or died.
    Gone,
    /// What lies between failed, so the worker has the rest of its lease to reclaim its turns.
    Cut,
    /// The hub ends it, and says why.
    Refused(wire::Error),
}

impl Ending {
    pub fn invalid(message: impl Into<String>) -> Self {
        RefusalKind::Invalid.because(message).into()
    }

    pub fn too_large(limit: usize) -> Self {
        let message = format!("A frame was larger than the limit of {}.", body::size(limit));
        RefusalKind::Limit
            .because(message)
            .hint("Upload large content as a blob.".to_owned())
            .into()
    }
}

impl From<Refusal> for Ending {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(wire_error(&refusal))
    }
}

impl Principal {
    pub fn check_may_work(&self) -> Result<(), Refusal> {
        if let Self::Caller(_) | Self::Monitor(_) = self {
            return Err(RefusalKind::Forbidden
                .because("That token is not for serving agents.")
                .hint("Make one with `parlor key create NAME --worker AGENT`.".to_owned()));
        }
        if !matches!(self, Self::Script(_)) {
            return Ok(());
        }
        Err(RefusalKind::Forbidden
            .because("The token of a `command` agent's turn cannot connect a worker.")
            .hint("Set `kind = \"worker\"` for this agent.".to_owned()))
    }
}

impl Hub {
    /// Returns when the connection should be closed. Any error has been sent by then.
    pub async fn serve_worker(
        &self,
        principal: &Principal,
        incoming: &mut impl Incoming,
        outgoing: &mut impl Outgoing,
    ) {
        let Err(ending) = tokio::select! {
            biased;
            ending = serve(self, principal, incoming, outgoing) => ending,
            refusal = principal.lapsed() => Err(refusal.into()),
            () = self.closed() => Err(unavailable("The hub is shutting down.")),
        };
        if let Ending::Refused(error) = ending {
            let _ = timeout(GOODBYE_PATIENCE, send(outgoing, &HubFrame::Error { error })).await;
        }
    }
}

fn unavailable(message: &str) -> Ending {
    RefusalKind::Unavailable.because(message).into()
}

async fn feed(outgoing: &mut impl Outgoing, frame: &HubFrame) -> Result<(), Ending> {
    outgoing.feed(serde_json::to_string(frame).map_err(|_| Ending::Gone)?).await
}

async fn send(outgoing: &mut impl Outgoing, frame: &HubFrame) -> Result<(), Ending> {
    feed(outgoing, frame).await?;
    outgoing.flush().await
}

async fn serve(
    hub: &Hub,
    principal: &Principal,
    incoming: &mut impl Incoming,
    outgoing: &mut impl Outgoing,
) -> Result<Infallible, Ending> {
    principal.check_may_work()?;
    let first = timeout(HELLO_PATIENCE, incoming.next())
        .await
        .map_err(|_| unavailable("No `hello` came."))??;
    check_version(&first)?;
    let WorkerFrame::Hello(hello) = parse(&first)? else {
        return Err(Ending::invalid("The first frame must be `hello`."));
    };
    let (connection, welcome) = hub.join(principal, hello).await?;
    let patience = Duration::from_millis(welcome.lease_ms);

    // Reading and writing go on side by side, so that a large frame holds up no heartbeat.
    let ((queue, unanswered), beat) = (mpsc::channel(UNANSWERED), Notify::new());
    let converse = async {
        send(outgoing, &HubFrame::Welcome(welcome)).await?;
        tokio::select! {
            biased;
            ending = listen(incoming, &connection, patience, queue, &beat) => ending,
            ending = speak(outgoing, hub, &connection, unanswered, &beat) => ending,
        }
    };
    let Err(ending) = converse.await;
    if let Ending::Cut = ending {
        connection.retire();
        let _ = timeout(patience, until_reclaimed(&connection)).await;
    }
    Err(ending)
}

/// Dropping the connection sooner would free its turns.
async fn until_reclaimed(connection: &Connection) {
    while connection.has_turns() {
        sleep(Duration::from_millis(100)).await;
    }
}

/// Looks at the version alone, since the rest of another version's `hello` may differ.
fn check_version(hello: &[u8]) -> Result<(), Ending> {
    #[derive(Deserialize)]
    struct Versioned {
        protocol: serde_json::Value,
    }
    match json::parse::<Versioned>(hello) {
        Ok(Versioned { protocol }) if protocol != PROTOCOL => {
            let message = format!(
                "This hub speaks version {PROTOCOL} of the worker protocol, not {protocol}."
            );
            let hint = "Upgrade the hub, or use the library from the hub's own release.";
            let code = "unsupported_version".to_owned();
            Err(Ending::Refused(wire::Error { code, message, hint: Some(hint.to_owned()) }))
        }
        _ => Ok(()),
    }
}

fn parse(frame: &[u8]) -> Result<WorkerFrame, Ending> {
    json::parse(frame).map_err(|error| Ending::invalid(error.to_string()))
}

async fn listen(
    incoming: &mut impl Incoming,
    connection: &Connection,
    patience: Duration,
    queue: mpsc::Sender<Unanswered>,
    beat: &Notify,
) -> Result<Infallible, Ending> {
    let mut deadline = Instant::now() + patience;
    loop {
        let frame = timeout_at(deadline, incoming.next()).await;
        match parse(&frame.map_err(|_| unavailable("No heartbeat came for a whole lease."))??)? {
            WorkerFrame::Hello(_) => {
                return Err(Ending::invalid("`hello` came a second time."));
            }
            WorkerFrame::Drain => connection.retire(),
            WorkerFrame::Heartbeat => {
                deadline = Instant::now() + patience;
                connection.heartbeat().await?;
                beat.notify_one();
            }
            WorkerFrame::Report { task, turn, seq, report } => {
                let id = TaskId::parse(&task)
                    .ok_or_else(|| Ending::invalid("A report's `task` is not an id."))?;
                let reply = connection.report(TurnId { task: id, number: turn }, seq, report).await;
                queue.send((task, turn, seq, reply)).await.map_err(|_| Ending::Gone)?;
            }
        }
    }
}

async fn speak(
    outgoing: &mut impl Outgoing,
    hub: &Hub,
    connection: &Connection,
    mut unanswered: mpsc::Receiver<Unanswered>,
    beat: &Notify,
) -> Result<Infallible, Ending> {
    let (mut replies, mut orders) = (FuturesOrdered::new(), FuturesOrdered::new());
    let frame_for = async |order| match order {
        Order::Run(assignment) => Some(HubFrame::Turn(Box::new(hub.prepare(*assignment).await?))),
        Order::Stop { turn, reason } => {
            Some(HubFrame::Stop { task: turn.task.to_string(), turn: turn.number, reason })
        }
    };
    let mut is_flushed = true;
    loop {
        let frame = tokio::select! {
            biased;
            () = beat.notified() => HubFrame::Heartbeat,
            Some((task, turn, seq, reply)) = unanswered.recv(), if replies.len() < UNANSWERED => {
                replies.push_back(reply.map(move |reply| HubFrame::Reply { task, turn, seq, reply }));
                continue;
            }
            order = connection.next() => {
                orders.push_back(frame_for(order));
                continue;
            }
            Some(reply) = replies.next() => reply,
            Some(order) = orders.next() => match order {
                Some(order) => order,
                None => continue,
            },
            // Whatever was ready together goes out in one write.
            flushed = outgoing.flush(), if !is_flushed => {
                is_flushed = flushed.map(|()| true)?;
                continue;
            }
        };
        feed(outgoing, &frame).await?;
        is_flushed = false;
    }
}
