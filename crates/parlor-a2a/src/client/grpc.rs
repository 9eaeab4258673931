//! Calls over gRPC, each on a connection of its own.

use std::time::Duration;

use axum::http::{Request, header};
use bytes::BytesMut;
use futures_util::{StreamExt, stream};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parlor_net::outbound::{self, ErrorKind, Remote, Url};
use serde_json::Value;
use tokio::time::timeout;

use super::{LARGEST_REPLY, Replies, Trouble};
use crate::wire::error::Code;
use crate::wire::grpc::{self, MEDIA_TYPE, SERVICE};
use crate::wire::method::Method;
use crate::wire::{VERSION_HEADER, Version, protobuf};

pub async fn call(
    remote: &Remote,
    mut url: Url,
    method: Method,
    params: &Value,
    patience: Duration,
) -> Result<Replies, Trouble> {
    url.set_path(&format!("{SERVICE}/{}", method.name(Version::Current)));
    let request = Request::post(url.as_str())
        .header(header::CONTENT_TYPE, MEDIA_TYPE)
        .header(header::TE, "trailers")
        .header(VERSION_HEADER, Version::Current.as_str())
        .body(Full::new(grpc::frame(method.request(), params)));
    let mut request = request.map_err(|why| Trouble::Nonsense(why.to_string()))?;
    request.headers_mut().extend(remote.headers(&url).await?);

    let reader =
        Reader { place: outbound::name(&url), patience, method, received: BytesMut::new() };
    let io = TokioIo::new(remote.connect(&url, &["h2"]).await?);
    let handshake = hyper::client::conn::http2::handshake(TokioExecutor::new(), io);
    let (mut sender, connection) = reader.wait(handshake).await?;
    // It ends once the response has been dropped.
    tokio::spawn(connection);
    let (head, body) = reader.wait(sender.send_request(request)).await?.into_parts();
    if let Some(Err(error)) = grpc::read_trailers(&head.headers) {
        if error.code == Code::Unauthenticated {
            remote.forget_token().await;
        }
        return Err(Trouble::Refused(error));
    }
    if !head.status.is_success() {
        return Err(Trouble::Http {
            status: head.status,
            excerpt: String::new(),
            retry_after: None,
        });
    }
    let replies = stream::try_unfold((reader, body), |(mut reader, mut body)| async move {
        Ok(reader.next(&mut body).await?.map(|reply| (reply, (reader, body))))
    });
    Ok(replies.boxed())
}

struct Reader {
    place: String,
    patience: Duration,
    method: Method,
    received: BytesMut,
}

impl Reader {
    async fn wait<T>(&self, step: impl Future<Output = hyper::Result<T>>) -> Result<T, Trouble> {
        let (kind, words) = match timeout(self.patience, step).await {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(why)) => {
                (ErrorKind::Cut, format!("the connection to {} broke: {why}", self.place))
            }
            Err(_) => (ErrorKind::Timeout, format!("{} sent nothing in time", self.place)),
        };
        Err(outbound::Error::new(kind, words).into())
    }

    async fn next(&mut self, body: &mut Incoming) -> Result<Option<Value>, Trouble> {
        loop {
            let message = grpc::unframe(&mut self.received, LARGEST_REPLY);
            if let Some(message) = message.map_err(|error| Trouble::Nonsense(error.message))? {
                let reply = protobuf::decode(self.method.response(), &message);
                return reply.map(Some).map_err(|why| Trouble::Nonsense(why.to_owned()));
            }
            let frame = self.wait(async { body.frame().await.transpose() }).await?;
            let Some(frame) = frame else { return Ok(None) };
            self.received.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
            if let Some(Err(error)) = frame.trailers_ref().and_then(grpc::read_trailers) {
                return Err(Trouble::Refused(error));
            }
        }
    }
}
