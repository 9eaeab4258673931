//! Opening a connection to the hub, over a WebSocket or the bus.

use std::pin::Pin;
use std::{env, fs, process};

use futures_util::stream::BoxStream;
use futures_util::{Sink, SinkExt, Stream, StreamExt};
use parlor_wire::frames::{Hello, HubFrame, PROTOCOL, TurnRef, Welcome, WorkerFrame};
use reqwest::header::{CONNECTION, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use reqwest::{Method, StatusCode};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message};

use super::Agent;
use crate::Error;
use crate::endpoint::Endpoint;

pub(crate) struct Socket {
    pub sink: Pin<Box<dyn Sink<Message, Error = tungstenite::Error> + Send>>,
    pub source: BoxStream<'static, tungstenite::Result<Message>>,
}

pub(super) async fn dial(
    hub: &Endpoint,
    agent: &Agent,
    reclaim: Vec<TurnRef>,
) -> Result<(Socket, Welcome), Error> {
    let mut socket = match hub.bus() {
        Some(bus) => bus.socket().await?,
        None => upgrade(hub).await?,
    };
    let hello = Hello {
        protocol: PROTOCOL,
        agent: agent.name.clone(),
        slots: agent.slots,
        name: process_name(),
        version: agent.version.clone(),
        reclaim,
    };
    socket
        .sink
        .send(message(&WorkerFrame::Hello(hello)))
        .await
        .map_err(|error| hub.broken(&error))?;
    loop {
        match receive(hub, &mut socket.source).await? {
            HubFrame::Welcome(welcome) => return Ok((socket, welcome)),
            HubFrame::Error { error } => return Err(Error::refused(error)),
            _ => {}
        }
    }
}

/// It goes through the HTTP client, and so shares its TLS and proxies.
async fn upgrade(hub: &Endpoint) -> Result<Socket, Error> {
    let request = hub
        .request(Method::GET, &["work"])
        .header(CONNECTION, "upgrade")
        .header(UPGRADE, "websocket")
        .header(SEC_WEBSOCKET_VERSION, "13")
        .header(SEC_WEBSOCKET_KEY, generate_key());
    let response = request.send().await.map_err(|error| hub.broken(&error))?;
    let status = response.status();
    if status != StatusCode::SWITCHING_PROTOCOLS {
        let error = hub.failure(response).await;
        let is_token = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        return Err(if is_token { blame_token(error) } else { error });
    }
    let stream = response.upgrade().await.map_err(|error| hub.broken(&error))?;
    // A turn carries its saved steps and its history, which the hub bounds.
    let config = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
    let (sink, source) =
        WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await.split();
    Ok(Socket { sink: Box::pin(sink), source: source.boxed() })
}

fn blame_token(error: Error) -> Error {
    let (code, message) = match error {
        Error::Refused(refusal) => (refusal.code, refusal.message),
        _ => ("unauthorized".to_owned(), "The token was refused.".to_owned()),
    };
    let hint = "Set PARLOR_TOKEN to a token that may serve this agent.".to_owned();
    Error::refused(parlor_wire::Error { code, message, hint: Some(hint) })
}

pub(super) fn message(frame: &WorkerFrame) -> Message {
    // Frames serialise without fail: every map has string keys.
    Message::text(serde_json::to_string(frame).unwrap_or_default())
}

pub(super) async fn receive(
    hub: &Endpoint,
    socket: &mut (impl Stream<Item = tungstenite::Result<Message>> + Unpin),
) -> Result<HubFrame, Error> {
    loop {
        match socket.next().await {
            Some(Ok(Message::Text(text))) => {
                return serde_json::from_str(&text).map_err(|error| hub.strange(error));
            }
            Some(Ok(Message::Close(_))) | None => {
                return Err(hub.unreachable("it closed the connection"));
            }
            Some(Ok(_)) => {}
            Some(Err(error)) => return Err(hub.broken(&error)),
        }
    }
}

fn process_name() -> String {
    let host = fs::read_to_string("/etc/hostname").ok().or_else(|| env::var("HOSTNAME").ok());
    format!("{}:{}", host.as_deref().unwrap_or("worker").trim(), process::id())
}
