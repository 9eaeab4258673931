//! The worker protocol over a WebSocket.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::response::Response;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use parlor_hub::{Ending, Incoming, Outgoing};
use tokio::time::timeout;

use crate::Api;
use crate::extract::Known;
use crate::problem::Problem;

const CLOSE_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) async fn connect(
    Known(principal): Known,
    State(Api { hub, .. }): State<Api>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, Problem> {
    principal.check_may_work()?;
    let upgrade = upgrade.map_err(|error| {
        Problem::invalid(format!("This is a WebSocket: {}.", error.body_text()))
    })?;
    let limit = hub.fleet().edge.max_body;
    let upgrade = upgrade.max_message_size(limit).max_frame_size(limit).read_buffer_size(16 << 10);
    Ok(upgrade.on_upgrade(async move |socket| {
        let (sink, stream) = socket.split();
        let (mut writer, mut reader) = (Writer(sink), Reader { stream, limit });
        hub.serve_worker(&principal, &mut reader, &mut writer).await;
        let close = async {
            writer.0.close().await.ok()?;
            // Closing with unread input would reset the connection, and could lose the last frame.
            while let Some(Ok(_)) = reader.stream.next().await {}
            std::future::pending::<Option<()>>().await
        };
        let _ = timeout(CLOSE_PATIENCE, close).await;
    }))
}

struct Reader {
    stream: SplitStream<WebSocket>,
    limit: usize,
}

impl Incoming for Reader {
    async fn next(&mut self) -> Result<Bytes, Ending> {
        loop {
            match self.stream.next().await {
                Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
                Some(Ok(Message::Close(_))) | None => return Err(Ending::Gone),
                Some(Ok(frame)) => return Ok(frame.into_data()),
                // The library's own error type is hidden behind axum's.
                Some(Err(error)) if error.to_string().contains("too long") => {
                    return Err(Ending::too_large(self.limit));
                }
                Some(Err(error)) => {
                    return Err(Ending::invalid(format!("A frame was broken: {error}.")));
                }
            }
        }
    }
}

struct Writer(SplitSink<WebSocket, Message>);

impl Outgoing for Writer {
    async fn feed(&mut self, frame: String) -> Result<(), Ending> {
        self.0.feed(Message::text(frame)).await.map_err(|_| Ending::Gone)
    }

    async fn flush(&mut self) -> Result<(), Ending> {
        self.0.flush().await.map_err(|_| Ending::Gone)
    }
}
