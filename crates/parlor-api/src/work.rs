//! The worker protocol over a WebSocket.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::Response;
use futures_util::stream::{FuturesOrdered, SplitSink, SplitStream};
use futures_util::{FutureExt, SinkExt, StreamExt};
use parlor_hub::board::{Refusal, RefusalKind, TaskId, TurnId};
use parlor_hub::{Connection, Hub, Order, PendingReply, Principal};
use parlor_net::{body, json};
use parlor_wire::frames::{HubFrame, PROTOCOL, WorkerFrame};
use serde::Deserialize;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, timeout, timeout_at};

use crate::Api;
use crate::extract::Known;
use crate::problem::Problem;

/// Reports that may wait for their replies before the hub stops reading the connection.
const UNANSWERED: usize = 1_024;
const HELLO_PATIENCE: Duration = Duration::from_secs(10);
const GOODBYE_PATIENCE: Duration = Duration::from_secs(1);

/// Why a connection ends. None if the worker is no longer there to be told.
type Ending = Option<Problem>;
type Unanswered = (String, u32, u64, PendingReply);

pub(crate) async fn connect(
    Known(principal): Known,
    State(Api { hub, .. }): State<Api>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, Problem> {
    if matches!(principal, Principal::Script(_)) {
        return Err(Problem::forbidden(
            "The token of a `command` agent's turn cannot connect a worker.",
        )
        .hint("Set `kind = \"worker\"` for this agent."));
    }
    let upgrade = upgrade.map_err(|error| {
        Problem::invalid(format!("This is a WebSocket: {}.", error.body_text()))
    })?;
    let limit = hub.fleet().edge.max_body;
    let upgrade = upgrade.max_message_size(limit).max_frame_size(limit).read_buffer_size(16 << 10);
    Ok(upgrade.on_upgrade(async move |socket| {
        let (sink, stream) = socket.split();
        let (mut outgoing, mut incoming) = (Outgoing(sink), Incoming { stream, limit });
        let Err(ending) = tokio::select! {
            ending = serve(&hub, &principal, &mut incoming, &mut outgoing) => ending,
            () = hub.closed() => Err(unavailable("The hub is shutting down.")),
        };
        let goodbye = async {
            if let Some(Problem { error, .. }) = ending {
                outgoing.send(&HubFrame::Error { error }).await.ok()?;
            }
            outgoing.0.close().await.ok()?;
            // Closing with unread input would reset the connection, and could lose that frame.
            while let Some(Ok(_)) = incoming.stream.next().await {}
            std::future::pending::<Option<()>>().await
        };
        let _ = timeout(GOODBYE_PATIENCE, goodbye).await;
    }))
}

fn unavailable(message: &str) -> Ending {
    refused(RefusalKind::Unavailable.because(message))
}

fn refused(refusal: Refusal) -> Ending {
    Some(refusal.into())
}

async fn serve(
    hub: &Hub,
    principal: &Principal,
    incoming: &mut Incoming,
    outgoing: &mut Outgoing,
) -> Result<Infallible, Ending> {
    let first = timeout(HELLO_PATIENCE, incoming.next())
        .await
        .map_err(|_| unavailable("No `hello` came."))??;
    check_version(&first)?;
    let WorkerFrame::Hello(hello) = parse(&first)? else {
        return Err(Some(Problem::invalid("The first frame must be `hello`.")));
    };
    let (connection, welcome) = hub.join(principal, hello).await.map_err(refused)?;
    let patience = Duration::from_millis(welcome.lease_ms);
    outgoing.send(&HubFrame::Welcome(welcome)).await?;

    // Reading and writing go on side by side, so that a large frame holds up no heartbeat.
    let ((queue, unanswered), beat) = (mpsc::channel(UNANSWERED), Notify::new());
    tokio::select! {
        ending = listen(incoming, &connection, patience, queue, &beat) => ending,
        ending = speak(outgoing, hub, &connection, unanswered, &beat) => ending,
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
            let problem = Problem::new(StatusCode::BAD_REQUEST, "unsupported_version", message);
            Err(Some(
                problem.hint("Upgrade the hub, or use the library from the hub's own release."),
            ))
        }
        _ => Ok(()),
    }
}

fn parse(frame: &[u8]) -> Result<WorkerFrame, Ending> {
    json::parse(frame).map_err(|error| Some(error.into()))
}

async fn listen(
    incoming: &mut Incoming,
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
                return Err(Some(Problem::invalid("`hello` came a second time.")));
            }
            WorkerFrame::Drain => connection.retire(),
            WorkerFrame::Heartbeat => {
                deadline = Instant::now() + patience;
                connection.heartbeat().await.map_err(refused)?;
                beat.notify_one();
            }
            WorkerFrame::Report { task, turn, seq, report } => {
                let id = TaskId::parse(&task)
                    .ok_or_else(|| Some(Problem::invalid("A report's `task` is not an id.")))?;
                let reply = connection.report(TurnId { task: id, number: turn }, seq, report).await;
                queue.send((task, turn, seq, reply)).await.map_err(|_| None)?;
            }
        }
    }
}

async fn speak(
    outgoing: &mut Outgoing,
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
            flushed = outgoing.0.flush(), if !is_flushed => {
                is_flushed = flushed.map(|()| true).map_err(|_| None)?;
                continue;
            }
        };
        outgoing.feed(&frame).await?;
        is_flushed = false;
    }
}

struct Incoming {
    stream: SplitStream<WebSocket>,
    limit: usize,
}

impl Incoming {
    async fn next(&mut self) -> Result<axum::body::Bytes, Ending> {
        loop {
            match self.stream.next().await {
                Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
                Some(Ok(Message::Close(_))) | None => return Err(None),
                Some(Ok(frame)) => return Ok(frame.into_data()),
                // The library's own error type is hidden behind axum's.
                Some(Err(error)) if error.to_string().contains("too long") => {
                    let message =
                        format!("A frame was larger than the limit of {}.", body::size(self.limit));
                    let hint = "Upload large content as a blob.".to_owned();
                    return Err(refused(RefusalKind::Limit.because(message).hint(hint)));
                }
                Some(Err(error)) => {
                    return Err(Some(Problem::invalid(format!("A frame was broken: {error}."))));
                }
            }
        }
    }
}

struct Outgoing(SplitSink<WebSocket, Message>);

impl Outgoing {
    async fn feed(&mut self, frame: &HubFrame) -> Result<(), Ending> {
        let text = serde_json::to_string(frame).map_err(|_| None)?;
        self.0.feed(Message::text(text)).await.map_err(|_| None)
    }

    async fn send(&mut self, frame: &HubFrame) -> Result<(), Ending> {
        self.feed(frame).await?;
        self.0.flush().await.map_err(|_| None)
    }
}
