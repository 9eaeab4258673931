//! A server that speaks streamable HTTP.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::StreamExt;
use parlor_net::outbound::{self, Method, Remote, Request, Response, StatusCode};
use serde_json::Value;
use tokio::time::Instant;

use super::switchboard::Switchboard;
use super::{Error, Link, Wire};
use crate::headers;
use crate::lines::LARGEST_MESSAGE;
use crate::rpc::{self, Message};

/// A call may be silent for as long as a person takes to answer. Its caller keeps the time.
const NO_HURRY: Duration = Duration::from_secs(30 * 86_400);
const SOON: Duration = Duration::from_secs(1);
const BRIEFLY: Duration = Duration::from_secs(10);
/// How often in a row a broken stream is asked for again without bringing anything.
const RESUMES: u32 = 3;

pub(super) struct Http {
    pub remote: Remote,
    board: Arc<Switchboard>,
    /// Both are known after a legacy handshake.
    pub version: OnceLock<&'static str>,
    pub session: OnceLock<String>,
}

/// How far a stream was read.
#[derive(Default)]
struct Place {
    event: Option<String>,
    pause: Option<Duration>,
    fruitless: u32,
}

impl Link {
    pub fn http(remote: Remote) -> Self {
        let board = Arc::new(Switchboard::default());
        let (version, session) = (OnceLock::new(), OnceLock::new());
        let http = Http { remote, board: board.clone(), version, session };
        Self { wire: Wire::Http(Arc::new(http)), board, listener: std::sync::Mutex::default() }
    }
}

impl Http {
    fn request(&self, method: Method) -> Request {
        let mut request = self.remote.request(method, self.remote.url().clone());
        if let Some(version) = self.version.get() {
            request = request.header(headers::VERSION, *version);
        }
        match self.session.get() {
            Some(session) => request.header(headers::SESSION, session.as_str()),
            None => request,
        }
    }

    fn post(&self, message: Message) -> Request {
        headers::carry(self.request(Method::POST), message)
    }

    /// Sends a notification, or a reply to the server's own request.
    pub async fn tell(&self, message: Message) -> Result<(), Error> {
        let response = self.post(message).timeout(BRIEFLY).send().await.map_err(failure)?;
        if response.status().is_success() { Ok(()) } else { Err(self.refusal(response).await) }
    }

    /// Sends a request, and passes on all that comes back until it is answered.
    pub async fn exchange(&self, id: u64, message: Message, mirrored: Vec<(String, String)>) {
        let opens = matches!(&message, Message::Request { method, .. } if method == "initialize");
        let add = |request: Request, (name, value): &(String, String)| {
            request.header(name.as_str(), value.as_str())
        };
        let request = mirrored.iter().fold(self.post(message), add).timeout(NO_HURRY);
        let error = self.follow(id, request, opens).await.err();
        let silence = || Error::Lost(format!("{} sent no reply", self.remote.name()));
        self.board.end(id, Err(error.unwrap_or_else(silence)));
    }

    async fn follow(&self, id: u64, request: Request, opens_session: bool) -> Result<(), Error> {
        let response = request.send().await.map_err(failure)?;
        if !response.status().is_success() {
            return Err(self.refusal(response).await);
        }
        if let Some(Ok(session)) = response.headers().get(headers::SESSION).map(|id| id.to_str())
            && opens_session
        {
            let _ = self.session.set(session.to_owned());
        }
        if response.media_type() != "text/event-stream" {
            let bytes = response.bytes(LARGEST_MESSAGE).await.map_err(lost)?;
            let message = Message::parse(&bytes).map_err(|_| {
                Error::Lost(format!(
                    "{} answered with something that is not MCP",
                    self.remote.name()
                ))
            })?;
            self.board.deliver(message, Some(id));
            return Ok(());
        }
        let mut place = Place::default();
        let mut outcome = self.read(response, Some(id), &mut place).await;
        while self.board.is_open(id) && place.event.is_some() && self.version.get().is_some() {
            let Some(response) = self.resume(&mut place).await else { break };
            outcome = self.read(response, Some(id), &mut place).await;
        }
        outcome.map_err(lost)
    }

    /// A legacy server sends here what belongs to no request, and often its questions too. The
    /// stream is kept open for as long as the link lives.
    pub async fn listen(&self, first: Response) {
        let (mut place, mut response, mut pause) = (Place::default(), Some(first), SOON);
        loop {
            let opened = Instant::now();
            if let Some(stream) = response {
                let _ = self.read(stream, None, &mut place).await;
            }
            pause = if opened.elapsed() > BRIEFLY { SOON } else { (pause * 2).min(SOON * 60) };
            tokio::time::sleep(place.pause.unwrap_or_default().max(pause / 2)).await;
            response = self.open_stream(place.event.as_deref()).await;
        }
    }

    pub async fn open_stream(&self, after: Option<&str>) -> Option<Response> {
        let mut request = self.request(Method::GET).header("accept", "text/event-stream");
        if let Some(event) = after {
            request = request.header("last-event-id", event);
        }
        let response = request.timeout(NO_HURRY).send().await.ok()?;
        let is_stream =
            response.status().is_success() && response.media_type() == "text/event-stream";
        is_stream.then_some(response)
    }

    async fn resume(&self, place: &mut Place) -> Option<Response> {
        while place.fruitless < RESUMES {
            place.fruitless += 1;
            tokio::time::sleep(place.pause.unwrap_or(SOON)).await;
            if let Some(response) = self.open_stream(place.event.as_deref()).await {
                return Some(response);
            }
        }
        None
    }

    async fn read(
        &self,
        response: Response,
        origin: Option<u64>,
        place: &mut Place,
    ) -> Result<(), outbound::Error> {
        let mut events = response.events(LARGEST_MESSAGE);
        while let Some(event) = events.next().await.transpose()? {
            let pause = event.retry.map(|pause| pause.clamp(BRIEFLY / 100, BRIEFLY));
            *place = Place {
                event: event.id.or(place.event.take()),
                pause: pause.or(place.pause),
                fruitless: 0,
            };
            if let Ok(message) = Message::parse(event.data.as_bytes())
                && let Some(reply) = self.board.deliver(message, origin)
            {
                let _ = self.tell(reply).await;
            }
        }
        Ok(())
    }

    async fn refusal(&self, response: Response) -> Error {
        let status = response.status();
        let body = response.bytes(64 << 10).await.unwrap_or_default();
        let body = self.remote.redact(&String::from_utf8_lossy(&body));
        let said = match Message::parse(body.as_bytes()) {
            Ok(Message::Response { id, outcome: Err(error) }) => Some((id, error)),
            _ => None,
        };
        let is_shut_out = [401, 403, 408, 429, 503].contains(&status.as_u16());
        // A server that has forgotten the session says either.
        let is_forgotten = self.session.get().is_some() && [400, 404].contains(&status.as_u16());
        let has_changed = said
            .as_ref()
            .is_none_or(|(id, error)| *id == Value::Null || error.code == rpc::UNSUPPORTED_VERSION);
        if is_forgotten || (has_changed && status == StatusCode::BAD_REQUEST) {
            self.board.is_stale.store(true, Ordering::Relaxed);
        }
        let detail = match said {
            Some((id, error))
                if !is_shut_out && !is_forgotten && (id.is_number() || error.is_modern()) =>
            {
                return Error::Refused(error);
            }
            Some((_, error)) => error.message,
            None => body,
        };
        let hint = match status.as_u16() {
            401 | 403 => "; check `api_key`, `headers` or `oauth`",
            404 | 405 if !is_forgotten => "; check `url`, which often ends in /mcp",
            _ => "",
        };
        let detail = match parlor_hub::board::words::headline(&detail, 200) {
            detail if detail.is_empty() || detail.starts_with('<') => String::new(),
            detail => format!(" ({detail})"),
        };
        let words = format!("{} answered {status}{detail}{hint}", self.remote.name());
        if status.is_server_error() && !is_shut_out {
            Error::Lost(words)
        } else {
            Error::Unsent(words)
        }
    }

    pub async fn end_session(&self) {
        if self.session.get().is_some() {
            let _ = self.request(Method::DELETE).timeout(BRIEFLY).send().await;
        }
    }
}

fn failure(error: outbound::Error) -> Error {
    if error.never_sent() { Error::Unsent(error.to_string()) } else { lost(error) }
}

fn lost(error: outbound::Error) -> Error {
    Error::Lost(error.to_string())
}
