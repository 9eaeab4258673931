//! One connection to a server, and the requests that are open on it.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::Error;
use super::http::Http;
use super::switchboard::{Inbox, Switchboard};
use crate::protocol::{self, TRACE};
use crate::rpc::Message;

/// Some servers send no head on the stream that `listen` opens until they have something to say.
const STREAM_OPENING: Duration = Duration::from_secs(1);

pub struct Link {
    pub(super) wire: Wire,
    pub(super) board: Arc<Switchboard>,
    /// Reads what belongs to no single request.
    pub(super) listener: Mutex<Option<JoinHandle<()>>>,
}

pub(super) enum Wire {
    Stdio(mpsc::Sender<Message>),
    Http(Arc<Http>),
}

pub enum Heard {
    Progress(String),
    Question(Question),
    Result(Value),
}

/// A legacy server's `elicitation/create`, which can be answered only while its call is open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub id: Value,
    pub params: Value,
    /// If not, several calls were open and it may belong to another.
    pub is_certain: bool,
}

/// An open request. Dropping it cancels the request.
pub struct Exchange {
    link: Arc<Link>,
    id: u64,
    inbox: Inbox,
    stream: Option<JoinHandle<()>>,
    /// The server must be told of a cancel in so many words.
    needs_notice: bool,
}

impl Link {
    pub(super) fn start(
        self: &Arc<Self>,
        method: &str,
        mut params: Value,
        mut mirrored: Vec<(String, String)>,
    ) -> Result<Exchange, Error> {
        let is_call = method == "tools/call";
        let is_modern = params["_meta"].get(protocol::VERSION).is_some();
        let (id, inbox) = self.board.open(is_call)?;
        if is_call {
            params["_meta"]["progressToken"] = id.into();
        }
        let mut trace = axum::http::HeaderMap::new();
        parlor_net::trace::add_to(&mut trace);
        if let Some(Ok(parent)) = trace.get(TRACE).map(|parent| parent.to_str()) {
            params["_meta"][TRACE] = parent.into();
            mirrored.push((TRACE.to_owned(), parent.to_owned()));
        }
        let message = Message::Request { id: id.into(), method: method.to_owned(), params };
        let (stream, needs_notice) = match &self.wire {
            Wire::Stdio(outbox) => {
                if outbox.try_send(message).is_err() {
                    self.board.is_stale.store(true, Ordering::Relaxed);
                    self.board.end(id, Err(deaf()));
                }
                (None, is_call)
            }
            Wire::Http(http) => {
                let http = http.clone();
                let stream =
                    tokio::spawn(async move { http.exchange(id, message, mirrored).await });
                (Some(stream), is_call && !is_modern)
            }
        };
        Ok(Exchange { link: self.clone(), id, inbox, stream, needs_notice })
    }

    pub(super) async fn tell(&self, message: Message) -> Result<(), Error> {
        match &self.wire {
            Wire::Stdio(outbox) => outbox.try_send(message).map_err(|_| deaf()),
            Wire::Http(http) => http.tell(message).await,
        }
    }

    pub(super) fn http_side(&self) -> Option<&Arc<Http>> {
        match &self.wire {
            Wire::Http(http) => Some(http),
            Wire::Stdio(_) => None,
        }
    }

    /// Opens a legacy session's own stream before any call is made, so that no question is missed.
    pub(super) async fn listen(&self) {
        let Some(http) = self.http_side().filter(|http| http.session.get().is_some()).cloned()
        else {
            return;
        };
        let (opened, opening) = tokio::sync::oneshot::channel::<()>();
        let listener = tokio::spawn(async move {
            let stream = http.open_stream(None).await;
            drop(opened);
            if let Some(stream) = stream {
                http.listen(stream).await;
            }
        });
        *self.listener.lock().unwrap_or_else(PoisonError::into_inner) = Some(listener);
        let _ = tokio::time::timeout(STREAM_OPENING, opening).await;
    }
}

fn deaf() -> Error {
    Error::Unsent("it does not read its input".to_owned())
}

impl Drop for Link {
    fn drop(&mut self) {
        let listener = self.listener.get_mut().unwrap_or_else(PoisonError::into_inner);
        listener.iter().for_each(JoinHandle::abort);
        if let (Some(http), Ok(runtime)) = (self.http_side().cloned(), Handle::try_current()) {
            runtime.spawn(async move { http.end_session().await });
        }
    }
}

impl Exchange {
    /// It may be cancelled without loss.
    pub async fn next(&mut self) -> Result<Heard, Error> {
        self.inbox.recv().await.unwrap_or_else(|| Err(Error::Lost("the call is over".to_owned())))
    }

    pub(super) async fn result(&mut self) -> Result<Value, Error> {
        loop {
            if let Heard::Result(result) = self.next().await? {
                return Ok(result);
            }
        }
    }

    /// A server that hangs is replaced, as a dead one is.
    pub(super) fn give_up(&self) {
        self.link.board.is_stale.store(true, Ordering::Relaxed);
    }

    /// False if the server no longer waits for it.
    pub async fn answer(&self, question: &Question, result: Value) -> Result<bool, Error> {
        // One that was meant for another call still waits when this call has ended.
        if !self.link.board.settle(&question.id) && question.is_certain {
            return Ok(false);
        }
        match self
            .link
            .tell(Message::Response { id: question.id.clone(), outcome: Ok(result) })
            .await
        {
            Err(Error::Unsent(_)) => Ok(false),
            sent => sent.map(|()| true),
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.stream.iter().for_each(JoinHandle::abort);
        if let Some(questions) = self.link.board.forget(self.id)
            && let (true, Ok(runtime)) = (self.needs_notice, Handle::try_current())
        {
            let cancel =
                Message::notification("notifications/cancelled", json!({"requestId": self.id}));
            let dismiss = |id| Message::Response { id, outcome: Ok(json!({"action": "cancel"})) };
            let link = self.link.clone();
            runtime.spawn(async move {
                for message in [cancel].into_iter().chain(questions.into_iter().map(dismiss)) {
                    let _ = link.tell(message).await;
                }
            });
        }
    }
}
