//! Calling over a WebSocket: CBOR, or JSON where the path ends in `/text`.

use futures_util::{FutureExt, SinkExt, StreamExt};
use parlor_net::outbound::header::HeaderValue;
use parlor_net::outbound::{Connection, Error, Remote, StatusCode, Url};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error as Failure, Message as Frame};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::{PREFERENCE, REPLY_BYTES, cut, patiently, promptly, unreachable};
use crate::encoding::Encoding;
use crate::wire::{Message, Received};

pub type Socket = WebSocketStream<Connection>;

/// The socket is kept only if its reply was read, so no reply is ever taken for a later one.
pub async fn exchange(
    kept: &mut Option<Socket>,
    remote: &Remote,
    url: &Url,
    message: &Message,
) -> Result<Result<Received, String>, Error> {
    let mut socket = match kept.take().and_then(still_open) {
        Some(socket) => socket,
        None => promptly(remote, connect(remote, url)).await?,
    };
    let frame = match url.path().trim_end_matches('/').ends_with("/text") {
        true => Frame::text(String::from_utf8_lossy(&Encoding::Json.write(message)).as_ref()),
        false => Frame::binary(Encoding::Cbor.write(message)),
    };
    let reply = async {
        socket.send(frame).await.map_err(|error| cut(remote, error))?;
        loop {
            match socket.next().await.transpose().map_err(|error| cut(remote, error))? {
                Some(Frame::Text(text)) => return Ok(Encoding::Json.read(text.as_bytes())),
                Some(Frame::Binary(bytes)) => return Ok(Encoding::Cbor.read(&bytes)),
                Some(Frame::Close(_)) | None => return Err(cut(remote, "it was closed")),
                Some(_) => {}
            }
        }
    };
    let reply = patiently(remote, reply).await?;
    *kept = Some(socket);
    Ok(reply)
}

/// Only pings may have come since the last reply. Anything else is a farewell, or out of turn.
fn still_open(mut socket: Socket) -> Option<Socket> {
    while let Some(frame) = socket.next().now_or_never() {
        frame?.ok().filter(|frame| frame.is_ping() || frame.is_pong())?;
    }
    Some(socket)
}

async fn connect(remote: &Remote, url: &Url) -> Result<Socket, Error> {
    let mut request = url.as_str().into_client_request().map_err(|why| unreachable(remote, why))?;
    request.headers_mut().insert("prefer", HeaderValue::from_static(PREFERENCE));
    request.headers_mut().extend(remote.headers(url).await?);
    let most = Some(REPLY_BYTES);
    let config = WebSocketConfig::default().max_message_size(most).max_frame_size(most);
    let connection = remote.connect(url, &["http/1.1"]).await?;
    match client_async_with_config(request, connection, Some(config)).await {
        Ok((socket, _)) => Ok(socket),
        Err(Failure::Http(response)) => {
            let status = response.status();
            if status == StatusCode::UNAUTHORIZED {
                remote.forget_token().await;
            }
            Err(unreachable(remote, format!("it answered {status} to a WebSocket")))
        }
        Err(other) => Err(unreachable(remote, other)),
    }
}
