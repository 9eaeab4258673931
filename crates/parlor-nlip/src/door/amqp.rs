//! The AMQP 1.0 binding. Replies go only to links on the connection that the request came by.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use fe2o3_amqp_types::definitions::AmqpError;
use fe2o3_amqp_types::messaging::Properties;
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use parlor_hub::Hub;
use parlor_hub::board::words::clip;
use parlor_net::{Arrival, Peer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::presence::Presence;
use super::reply::Reply;
use super::{Answer, Binding, Caller, patience};
use crate::NAME;
use crate::amqp::{Body, Connection, Delivery, Event, Fault, Letter, Receipt, Transport, sasl};
use crate::encoding::Encoding;

const HANDSHAKE: Duration = Duration::from_secs(30);
const MOST_ROUTES: usize = 8;

/// Serves until the hub closes.
pub async fn serve_amqp(hub: Hub, listener: TcpListener) {
    let most = hub.fleet().edge.limits.connections.min(1 << 24);
    let places = Arc::new(Semaphore::new(most));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = hub.closed() => break,
        };
        let Ok((stream, address)) = accepted else {
            // Most likely the process is out of file descriptors.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let Ok(place) = places.clone().try_acquire_owned() else {
            tracing::warn!("The AMQP port has its limit of {most} connections.");
            continue;
        };
        let hub = hub.clone();
        tokio::spawn(async move {
            match timeout(HANDSHAKE, Line::open(hub, stream, address)).await {
                Ok(Ok(line)) => line.serve().await,
                Ok(Err(fault)) => tracing::debug!("An AMQP handshake failed: {fault}."),
                Err(_) => {}
            }
            drop(place);
        });
    }
    let _ = places.acquire_many(most as u32).await;
}

struct Line {
    hub: Hub,
    connection: Connection,
    arrival: Arrival,
    /// The name that it gave with its key.
    user: Option<String>,
    presence: Presence,
    limit: usize,
    answering: FuturesUnordered<BoxFuture<'static, (Errand, Answer)>>,
    /// The bytes of the messages that are being answered.
    held: usize,
}

/// What is needed to answer a message.
struct Errand {
    receipt: Receipt,
    size: usize,
    request: Properties,
    routes: Vec<(String, Encoding)>,
}

impl Line {
    async fn open(hub: Hub, stream: TcpStream, address: SocketAddr) -> Result<Self, Fault> {
        stream.set_nodelay(true)?;
        let fleet = hub.fleet();
        let (mut transport, peer) = match &fleet.edge.tls {
            Some(acceptor) => {
                let (stream, peer) = acceptor.accept(stream, &[]).await?;
                (Transport::new(stream), peer)
            }
            None => (Transport::new(stream), Peer { address: Some(address), ..Peer::default() }),
        };
        let has_certificate = peer.certificate.is_some();
        let mut arrival = Arrival { peer, ..Arrival::default() };
        let mut user = None;
        if let Some(login) = sasl::offer(&mut transport, has_certificate).await? {
            let mut status = None;
            if let sasl::Login::Plain { name, password } = login {
                (arrival, user) = (arrival.with_token(&password), Some(name));
                status = hub.authenticate(&arrival).await.err().map(|denied| denied.status);
            }
            sasl::conclude(&mut transport, status).await?;
        }
        // Which agent it wants is not known yet, and any will do to count the connection.
        let visit = hub.visits(NAME, &arrival).await.unwrap_or_default().pop();
        let limit = fleet.edge.max_body;
        let connection = Connection::open(transport, None, limit).await?;
        let presence = match Presence::new(&hub, visit) {
            Ok(presence) => presence,
            Err(refusal) => {
                let fault = Fault::new(AmqpError::ResourceLimitExceeded, refusal.message);
                connection.close(Some(&fault)).await;
                return Err(fault);
            }
        };
        let answering = FuturesUnordered::new();
        Ok(Self { hub, connection, arrival, user, presence, limit, answering, held: 0 })
    }

    async fn serve(mut self) {
        let fault = loop {
            let is_answering = !self.answering.is_empty();
            let outcome = tokio::select! {
                event = self.connection.next(self.held <= self.limit) => event.map(|event| {
                    if let Event::Delivery(delivery) = event {
                        self.take(delivery);
                    }
                }),
                Some((errand, answer)) = self.answering.next() => self.reply(errand, answer),
                reply = self.presence.ended(is_answering) => Err(complaint(reply.status, reply.words())),
            };
            if let Err(fault) = outcome {
                break fault;
            }
        };
        drop(self.answering);
        self.connection.close(Some(&fault)).await;
    }

    fn take(&mut self, Delivery { receipt, address, bytes, is_cut }: Delivery) {
        let letter = Letter::read(&bytes);
        let routes = match self.routes(&letter) {
            Ok(routes) => routes,
            Err(fault) => return self.connection.settle(receipt, Some(&fault)),
        };
        let Letter { properties: request, extras, body } = letter;
        let agent = self.agent(address.as_deref().or(request.to.as_deref()).unwrap_or_default());
        let mut caller = Caller::new(self.hub.clone(), agent, self.arrival.clone(), Binding::Amqp);
        let wishes = extras.iter().filter(|(name, _)| name == "prefer");
        caller.patience = match routes.is_empty() {
            true => Duration::ZERO,
            false => patience(wishes.map(|(_, wish)| wish.as_str())),
        };
        let user = self.user.as_deref().unwrap_or("anonymous").as_bytes();
        let received =
            if request.user_id.as_ref().is_some_and(|id| !id.is_empty() && id[..] != *user) {
                let words = "`user-id` is not the name with which this connection logged in.";
                Err(Reply::error(StatusCode::FORBIDDEN, words))
            } else if is_cut || matches!(&body, Ok(Body::Bytes(body)) if body.len() > self.limit) {
                Err(Reply::too_large(self.limit))
            } else {
                body.and_then(|body| body.read(&request)).map_err(Reply::invalid)
            };
        self.held += bytes.len();
        let errand = Errand { receipt, size: bytes.len(), request, routes };
        self.answering.push(Box::pin(async move { (errand, caller.answer(received).await) }));
    }

    /// An agent's name or its HTTP path. `nlip` is the front agent, as `/nlip` is.
    fn agent(&self, address: &str) -> Option<String> {
        let address = address.trim_matches('/');
        let path = address.strip_prefix("agents/").map(|rest| rest.trim_end_matches("/nlip"));
        let is_front = address.is_empty() || address == NAME;
        let is_named = !is_front || self.hub.fleet().roles.contains_key(address);
        is_named.then(|| path.unwrap_or(address).to_owned())
    }

    /// Where the replies go, and in which encoding.
    fn routes(&self, letter: &Letter) -> Result<Vec<(String, Encoding)>, Fault> {
        let mut routes = Vec::new();
        for (name, address) in &letter.extras {
            let Some(media_type) = name.strip_prefix("nlip-reply-") else { continue };
            let encoding = Encoding::named(media_type).filter(|_| routes.len() < MOST_ROUTES);
            let encoding = encoding.ok_or_else(|| {
                let words = format!(
                    "`{}` cannot be served: a reply is application/json or application/cbor.",
                    clip(name, 80)
                );
                Fault::new(AmqpError::NotImplemented, words)
            })?;
            routes.push((name.as_str(), address, encoding));
        }
        if let (Some(address), true) = (&letter.properties.reply_to, routes.is_empty()) {
            routes.push(("reply-to", address, letter.encoding()));
        }
        let check = |(field, address, encoding): (&str, &String, _)| {
            if self.connection.sends_to(address) {
                return Ok((address.clone(), encoding));
            }
            let (field, address) = (clip(field, 80), clip(address, 100));
            let words = format!(
                "`{field}` is `{address}`, but this connection has no receiver with that source."
            );
            Err(Fault::new(AmqpError::NotFound, words))
        };
        routes.into_iter().map(check).collect()
    }

    /// The message is settled only now, when whatever it did is stored.
    fn reply(&mut self, errand: Errand, answer: Answer) -> Result<(), Fault> {
        let Errand { receipt, size, request, routes } = errand;
        self.held -= size;
        let Answer { status, message, visit, .. } = answer;
        let is_unheard = routes.is_empty() && !status.is_success();
        let words = message.first.content.as_str().unwrap_or_default();
        self.connection.settle(receipt, is_unheard.then(|| complaint(status, words)).as_ref());
        for (address, encoding) in routes {
            let properties = Properties {
                to: Some(address.clone()),
                correlation_id: request.correlation_id.clone().or(request.message_id.clone()),
                ..Properties::default()
            };
            let mut bytes = Letter::write(properties.clone(), None, encoding, &message)?;
            if let Some(most) = self.connection.refuses(&address, bytes.len()) {
                let words =
                    format!("The reply is larger than the receiver's limit of {most} bytes.");
                let error = Reply::error(StatusCode::PAYLOAD_TOO_LARGE, words);
                let tokens = message.submessages.iter().filter(|part| part.format == "token");
                let error = error.into_message(tokens.cloned().collect(), false);
                bytes = Letter::write(properties, None, encoding, &error)?;
            }
            self.connection.send(&address, bytes)?;
        }
        let limit = |words| Fault::new(AmqpError::ResourceLimitExceeded, words);
        self.presence.seat(visit).map_err(|refusal| limit(refusal.message))
    }
}

fn complaint(status: StatusCode, words: &str) -> Fault {
    let condition = match status.as_u16() {
        400 => AmqpError::InvalidField,
        401 | 403 => AmqpError::UnauthorizedAccess,
        404 => AmqpError::NotFound,
        413 | 429 => AmqpError::ResourceLimitExceeded,
        500.. => AmqpError::InternalError,
        _ => AmqpError::PreconditionFailed,
    };
    Fault::new(condition, words)
}
