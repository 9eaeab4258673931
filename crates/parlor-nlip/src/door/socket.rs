//! The WebSocket binding. Each message gets one reply, in order, in the kind of frame it came in.

use std::collections::VecDeque;
use std::future::pending;
use std::sync::LazyLock;
use std::time::Duration;

use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{CloseFrame, Message as Frame, WebSocket, WebSocketUpgrade, close_code};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, select_all};
use parlor_hub::board::{Change, Refusal, Status};
use parlor_hub::{Hub, Update};
use parlor_net::Arrival;
use tokio::time::{Instant, interval_at, timeout};
use tokio_util::task::TaskTracker;

use super::presence::Presence;
use super::reply::Reply;
use super::{Answer, Binding, Caller, Effect, Told, conversation, has_key, http};
use crate::encoding::Encoding;
use crate::wire::Message;
use crate::{NAME, cbor};

/// Messages that may wait for their turn before the socket is no longer read.
const WAITING: usize = 32;
/// With pushes there is no need to keep the socket waiting.
const PATIENCE_WITH_PUSHES: Duration = Duration::from_secs(1);
/// Proxies drop a connection that is quiet for a minute.
const PING: Duration = Duration::from_secs(30);
const SLOW_READER: Duration = Duration::from_secs(120);

/// The HTTP server forgets a connection once it is upgraded.
static OPEN: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

pub async fn connect(
    State(hub): State<Hub>,
    agent: Option<Path<String>>,
    arrival: Arrival,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Response {
    let caller = Caller::new(hub, agent.map(|Path(agent)| agent), arrival, Binding::WebSocket);
    // A browser cannot give a WebSocket headers, so its key comes as a token.
    let key_may_follow = upgrade.is_ok() && !has_key(&caller.arrival.headers);
    let visit = match caller.hub.admit(NAME, caller.agent.as_deref(), &caller.arrival).await {
        Err(denied) if denied.status == StatusCode::UNAUTHORIZED && key_may_follow => None,
        Err(denied) => return http::plainly(denied.into()),
        Ok(visit) => Some(visit),
    };
    let Ok(upgrade) = upgrade else { return wrong_method().await };
    let presence = match Presence::new(&caller.hub, visit) {
        Ok(presence) => presence,
        Err(refusal) => return http::plainly(refusal.into()),
    };
    let limit = caller.hub.fleet().edge.max_body;
    // A message is held whole before it can be refused, so only a modest excess spares the socket.
    let most = limit + (16 << 20);
    let upgrade = upgrade.max_message_size(most).max_frame_size(most).read_buffer_size(16 << 10);
    upgrade.on_upgrade(move |socket| {
        let (waiting, pushed) = (VecDeque::new(), None);
        let encoding = Encoding::Json;
        OPEN.track_future(
            Line { socket, caller, presence, limit, waiting, pushed, encoding }.serve(),
        )
    })
}

/// Ends once the hub has closed, and every socket has been sent what it is owed.
pub async fn see_sockets_off(hub: Hub) {
    hub.closed().await;
    OPEN.close();
    OPEN.wait().await;
}

pub async fn wrong_method() -> Response {
    http::plainly(Reply::error(StatusCode::UPGRADE_REQUIRED, "This address takes a WebSocket."))
}

struct Line {
    socket: WebSocket,
    caller: Caller,
    presence: Presence,
    limit: usize,
    waiting: VecDeque<(Encoding, Bytes)>,
    /// The tasks whose news is owed. None unless the client asked for pushes.
    pushed: Option<Vec<Told>>,
    /// That of the latest message that could be read.
    encoding: Encoding,
}

/// Why the socket closes, unless it is simply gone.
type Parting = Option<(u16, Box<Reply>)>;

impl Line {
    async fn serve(mut self) {
        let Err(parting) = self.converse().await;
        if let Some((code, reply)) = parting {
            let _ = self.send(self.encoding, &reply.into_message(Vec::new(), false)).await;
            let _ = self.put(Frame::Close(Some(CloseFrame { code, reason: "".into() }))).await;
        }
        // Reading sends the reply to a close, and keeps a reset from losing the last frames.
        let rest = async { while let Some(Ok(_)) = self.socket.recv().await {} };
        let _ = timeout(Duration::from_secs(1), rest).await;
    }

    async fn converse(&mut self) -> Result<std::convert::Infallible, Parting> {
        let mut pings = interval_at(Instant::now() + PING, PING);
        let mut answering = None;
        loop {
            answering = answering.or_else(|| self.begin());
            let is_answering = answering.is_some();
            let held: usize = self.waiting.iter().map(|(_, bytes)| bytes.len()).sum();
            let has_room = self.waiting.len() < WAITING && held < self.limit;
            tokio::select! {
                (encoding, answer) = some(answering.as_mut()) => {
                    answering = None;
                    self.reply(encoding, answer).await?;
                }
                frame = self.socket.recv(), if has_room => self.take(frame)?,
                // A reply may bring the same news, so it goes first.
                (index, update) = news(&mut self.pushed), if !is_answering => {
                    self.push(index, update).await?;
                }
                reply = self.presence.ended(is_answering) => return Err(parting(reply)),
                _ = pings.tick() => self.put(Frame::Ping(Bytes::new())).await?,
            }
        }
    }

    fn take(&mut self, frame: Option<Result<Frame, axum::Error>>) -> Result<(), Parting> {
        match frame {
            Some(Ok(Frame::Text(text))) => self.waiting.push_back((Encoding::Json, text.into())),
            Some(Ok(Frame::Binary(bytes))) => self.waiting.push_back((Encoding::Cbor, bytes)),
            Some(Ok(Frame::Ping(_) | Frame::Pong(_))) => {}
            Some(Ok(Frame::Close(_))) | None => return Err(None),
            // The library's own error type is hidden behind axum's.
            Some(Err(error)) if error.to_string().contains("too long") => {
                return Err(Some((close_code::SIZE, Box::new(Reply::too_large(self.limit)))));
            }
            Some(Err(error)) => {
                let reply = Reply::invalid(format!("A frame was broken: {error}."));
                return Err(Some((close_code::PROTOCOL, Box::new(reply))));
            }
        }
        Ok(())
    }

    fn begin(&mut self) -> Option<BoxFuture<'static, (Encoding, Answer)>> {
        let (mut encoding, bytes) = self.waiting.pop_front()?;
        let received = match bytes.len() > self.limit {
            true => Err(Reply::too_large(self.limit)),
            false => encoding.read(&bytes).map_err(Reply::invalid),
        };
        match &received {
            Ok(_) => self.encoding = encoding,
            // A sender that cannot write CBOR may not be able to read it.
            Err(_) if encoding == Encoding::Cbor && cbor::check(&bytes).is_err() => {
                encoding = Encoding::Json;
            }
            Err(_) => {}
        }
        let mut caller = self.caller.clone();
        if self.pushed.is_some() {
            caller.patience = caller.patience.min(PATIENCE_WITH_PUSHES);
        }
        Some(async move { (encoding, caller.answer(received).await) }.boxed())
    }

    async fn reply(&mut self, encoding: Encoding, answer: Answer) -> Result<(), Parting> {
        self.send(encoding, &answer.message).await?;
        match (answer.effect, &mut self.pushed) {
            (Effect::Pushes(true), None) => self.pushed = Some(Vec::new()),
            (Effect::Pushes(false), _) => self.pushed = None,
            (Effect::Told(told), Some(pushed)) => {
                pushed.retain(|earlier| earlier.task != told.task);
                pushed.extend(told.place.awaited.is_some().then_some(*told));
            }
            _ => {}
        }
        self.presence.seat(answer.visit).map_err(|refusal| parting(refusal.into()))
    }

    async fn push(&mut self, index: usize, update: Result<Update, Refusal>) -> Result<(), Parting> {
        let Some(pushed) = &mut self.pushed else { return Ok(()) };
        let Told { task, visit, tokens, place, .. } = &mut pushed[index];
        let reply = match update.map(|update| update.change) {
            Ok(Change::Status(progress @ Status::Working(Some(_)))) => {
                Ok(Reply::about(*task, progress, Vec::new(), false))
            }
            Ok(Change::Status(status)) if status.is_settled() => {
                match visit.view(&task.to_string()).await {
                    Ok(view) => conversation::report(visit, view, place, false).await,
                    Err(refusal) => Err(refusal),
                }
            }
            Ok(_) => return Ok(()),
            Err(refusal) => Err(refusal),
        };
        let tokens = tokens.clone().into_reply(Some(place));
        if reply.is_err() || place.awaited.is_none() {
            pushed.remove(index);
        }
        let mut reply = reply.unwrap_or_else(Reply::from);
        reply.facts["pushed"] = true.into();
        self.send(self.encoding, &reply.into_message(tokens, false)).await
    }

    async fn send(&mut self, encoding: Encoding, message: &Message) -> Result<(), Parting> {
        let bytes = encoding.write(message);
        self.put(match encoding {
            Encoding::Json => Frame::Text(bytes.try_into().map_err(|_| None)?),
            Encoding::Cbor => Frame::binary(bytes),
        })
        .await
    }

    async fn put(&mut self, frame: Frame) -> Result<(), Parting> {
        timeout(SLOW_READER, self.socket.send(frame)).await.map_err(|_| None)?.map_err(|_| None)
    }
}

fn parting(reply: Reply) -> Parting {
    let is_stopping = reply.status == StatusCode::SERVICE_UNAVAILABLE;
    Some((if is_stopping { close_code::AWAY } else { close_code::POLICY }, Box::new(reply)))
}

async fn some<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}

/// The next change to any of the tasks, with that task's place in the list.
async fn news(pushed: &mut Option<Vec<Told>>) -> (usize, Result<Update, Refusal>) {
    let Some(pushed) = pushed.as_mut().filter(|it| !it.is_empty()) else { return pending().await };
    let (update, index, _) =
        select_all(pushed.iter_mut().map(|it| it.updates.next().boxed())).await;
    (index, update)
}
