//! The door on standard streams, for hosts that cannot reach it over HTTP.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::StreamExt;
use parlor_net::outbound::{Remote, Response, StatusCode};
use serde_json::Value;
use tokio::sync::mpsc::Sender;
use tokio::time::Instant;

use crate::headers;
use crate::rpc::{Error, Message};

/// A resource of 64 MiB, in base64.
const LARGEST_REPLY: usize = 96 << 20;
/// How long a hub that has gone away has to come back.
const RESTART: Duration = Duration::from_secs(10);

struct Relay<L> {
    locate: L,
    has_met_hub: AtomicBool,
    /// What a legacy handshake gave.
    version: OnceLock<String>,
    session: OnceLock<String>,
}

/// `locate` gives the door, or a sentence on why not. It is asked each time, since a hub may
/// come back on another port.
pub async fn relay(
    locate: impl Fn() -> Result<Remote, String> + Send + Sync + 'static,
) -> io::Result<()> {
    let (has_met_hub, version, session) = Default::default();
    let relay = Arc::new(Relay { locate, has_met_hub, version, session });
    crate::server::serve(|message, outbox| {
        let relay = relay.clone();
        Some(async move {
            let id = match &message {
                Message::Request { id, .. } => Some(id.clone()),
                _ => None,
            };
            if let (Err(error), Some(id)) = (relay.pass(message, &outbox).await, id) {
                let _ = outbox.send(Message::refusal(id, error)).await;
            }
        })
    })
    .await
}

impl<L: Fn() -> Result<Remote, String>> Relay<L> {
    async fn pass(&self, message: Message, outbox: &Sender<Message>) -> Result<(), Error> {
        let response = self.post(message).await.map_err(Error::internal)?;
        self.has_met_hub.store(true, Ordering::Relaxed);
        if let Some(Ok(session)) = response.headers().get(headers::SESSION).map(|id| id.to_str()) {
            let _ = self.session.set(session.to_owned());
        }
        let status = response.status();
        if response.media_type() == "text/event-stream" {
            let mut events = response.events(LARGEST_REPLY);
            while let Some(Ok(event)) = events.next().await {
                if self.deliver(event.data.as_bytes(), status, outbox).await? {
                    return Ok(());
                }
            }
        } else if let Ok(bytes) = response.bytes(LARGEST_REPLY).await {
            return self.deliver(&bytes, status, outbox).await.map(drop);
        }
        Err(Error::internal("The connection to the hub broke. Make the same call again to go on."))
    }

    async fn post(&self, message: Message) -> Result<Response, String> {
        let patience =
            if self.has_met_hub.load(Ordering::Relaxed) { RESTART } else { Duration::ZERO };
        let deadline = Instant::now() + patience;
        loop {
            let why = match (self.locate)() {
                Ok(door) => {
                    let mut request = door.post(door.url().clone());
                    for (name, known) in
                        [(headers::VERSION, &self.version), (headers::SESSION, &self.session)]
                    {
                        if let Some(value) = known.get() {
                            request = request.header(name, value.as_str());
                        }
                    }
                    match headers::carry(request, message.clone()).send().await {
                        Ok(response) => return Ok(response),
                        Err(error) if error.never_sent() => {
                            format!("The hub cannot be reached: {error}. Is `parlor up` running?")
                        }
                        Err(error) => {
                            return Err(format!("The connection to the hub broke: {error}."));
                        }
                    }
                }
                Err(why) => why,
            };
            if Instant::now() >= deadline {
                return Err(why);
            }
            tokio::time::sleep(RESTART / 50).await;
        }
    }

    /// Says whether that was the response.
    async fn deliver(
        &self,
        bytes: &[u8],
        status: StatusCode,
        outbox: &Sender<Message>,
    ) -> Result<bool, Error> {
        let message = match Message::parse(bytes) {
            Ok(Message::Response { id: Value::Null, outcome: Err(mut error) }) => {
                if status == StatusCode::UNAUTHORIZED {
                    error.message += " Give `parlor mcp` a key in PARLOR_TOKEN.";
                }
                return Err(error);
            }
            Ok(message) => message,
            Err(_) => {
                return Err(Error::internal(format!(
                    "The hub answered {status}, and not in MCP. Check PARLOR_URL."
                )));
            }
        };
        let is_response = matches!(message, Message::Response { .. });
        if let Message::Response { outcome: Ok(result), .. } = &message
            && let Some(version) = result["protocolVersion"].as_str()
        {
            let _ = self.version.set(version.to_owned());
        }
        let _ = outbox.send(message).await;
        Ok(is_response)
    }
}
