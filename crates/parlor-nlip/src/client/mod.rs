//! Talking to somebody else's agent, over whichever binding its URL names.

mod amqp;
mod heard;
mod http;
mod memory;
mod socket;
mod upload;

use std::time::Duration;

use parlor_hub::board;
use parlor_net::outbound::{Error, ErrorKind, Remote, Url};

pub use self::heard::{Heard, Standing};
pub use self::memory::Memory;
use crate::compose;
use crate::contents::Contents;
use crate::wire::{Message, Part};

pub const SCHEMES: &[&str] = &["https", "http", "wss", "ws", "amqps", "amqp"];

/// Room for 64 MiB of files in base64.
const REPLY_BYTES: usize = 96 << 20;
/// Most servers say nothing until the work is done.
const PATIENCE: Duration = Duration::from_secs(3_600);
/// A server that can say "still working" is asked to, so that we soon know that it has the message.
const PREFERENCE: &str = "wait=2";

pub struct Client {
    remote: Remote,
    url: Url,
    /// Kept open, since some servers know a conversation by its socket.
    socket: Option<socket::Socket>,
}

/// What came back, before it is understood.
pub(crate) struct Response {
    /// Only HTTP has one.
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    /// Or else what it holds in place of a message.
    pub contents: Result<Contents, String>,
}

impl Client {
    /// It connects when there is something to say. A URL with no path gets the standard one.
    pub fn new(remote: Remote) -> Self {
        let url = match (remote.url().path(), remote.url().scheme()) {
            ("" | "/", "ws" | "wss") => remote.join("nlip/ws"),
            ("" | "/", _) => remote.join("nlip"),
            _ => remote.url().clone(),
        };
        Self::at(remote, url)
    }

    pub(crate) fn at(remote: Remote, url: Url) -> Self {
        Self { remote, url, socket: None }
    }

    pub(crate) fn url(&self) -> &Url {
        &self.url
    }

    /// Files must be bytes, not blobs.
    pub async fn say(
        &mut self,
        memory: &mut Memory,
        mut parts: Vec<board::Part>,
    ) -> Result<Heard, Error> {
        upload::send_ahead(self, memory, &mut parts).await?;
        let message = compose::request(parts, memory.question.as_deref());
        self.ask(memory, message).await
    }

    /// Follows [`Standing::Working`]. It is safe to repeat.
    pub async fn look(&mut self, memory: &mut Memory) -> Result<Heard, Error> {
        self.ask(memory, Message::new(Part::text(""), Vec::new())).await
    }

    /// Ends the task in hand, and tells whether there was one. Only a Parlor hub names its tasks.
    pub async fn cancel(&mut self, memory: &mut Memory) -> Result<bool, Error> {
        let Some(task) = &memory.task else { return Ok(false) };
        let heard = self.ask(memory, Message::control(&format!("cancel {task}"))).await?;
        if let Standing::Busy(_) | Standing::Unsure = heard.standing {
            return Err(Error::new(ErrorKind::Unreachable, heard.words));
        }
        (memory.task, memory.question) = (None, None);
        Ok(true)
    }

    async fn ask(&mut self, memory: &mut Memory, mut message: Message) -> Result<Heard, Error> {
        message.submessages.extend(memory.tokens());
        let response = self.exchange(memory, &message).await?;
        Heard::of(response, memory, &self.remote)
    }

    pub(crate) async fn exchange(
        &mut self,
        memory: &mut Memory,
        message: &Message,
    ) -> Result<Response, Error> {
        let Self { remote, url, socket } = self;
        let received = match url.scheme() {
            "ws" | "wss" => socket::exchange(socket, remote, url, message).await?,
            "amqp" | "amqps" => amqp::exchange(remote, url, message).await?,
            _ => return http::exchange(remote, url, memory, message).await,
        };
        Ok(Response { status: None, retry_after: None, contents: received.map(Contents::from) })
    }
}

/// For what went wrong before the message left.
fn unreachable(remote: &Remote, why: impl std::fmt::Display) -> Error {
    let words = format!("{} cannot be reached: {why}", remote.name());
    Error::new(ErrorKind::Unreachable, remote.redact(&words))
}

fn cut(remote: &Remote, why: impl std::fmt::Display) -> Error {
    let words = format!("the connection to {} broke: {why}", remote.name());
    Error::new(ErrorKind::Cut, remote.redact(&words))
}

async fn patiently<T>(
    remote: &Remote,
    reply: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let silent = || Error::new(ErrorKind::Timeout, format!("{} sent no reply", remote.name()));
    tokio::time::timeout(PATIENCE, reply).await.unwrap_or_else(|_| Err(silent()))
}

async fn promptly<T>(
    remote: &Remote,
    handshake: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let outcome = tokio::time::timeout(Duration::from_secs(30), handshake).await;
    outcome.unwrap_or_else(|_| Err(unreachable(remote, "it did not finish the handshake")))
}
