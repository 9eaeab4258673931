//! Serving HTTP/1 and HTTP/2 on one port, with or without TLS, to a bounded number of peers.

mod activity;
mod relay;
mod socket;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use activity::Activity;
use axum::Router;
use axum::body::Body;
use axum::http::{HeaderValue, Request, Version, header};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use socket::Socket;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tower::ServiceExt;

use crate::Peer;
use crate::tls::Acceptor;

/// The most that is read of a request's head. A smaller limit can then be refused in words.
const HEAD_BYTES: u32 = 128 << 10;
const STREAMS_ON_A_CONNECTION: u32 = 1_000;
/// Connections past the limit that are kept for a moment, to be told so.
const OVERFLOW: usize = 128;
const MOMENT: Duration = Duration::from_secs(2);

/// What holds for a connection that is accepted now.
pub struct Terms {
    pub tls: Option<Acceptor>,
    pub max_connections: usize,
    /// How long a peer may take over a handshake or a request's head, or leave a reply unread.
    pub patience: Duration,
}

/// Marks a request whose connection is past the limit. It is to be refused.
#[derive(Clone, Copy)]
pub struct Surplus;

/// Returns once `closing` has resolved and the open requests have finished.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    terms: impl Fn() -> Terms,
    closing: impl Future<Output = ()>,
) {
    let (mut closing, closed) = (pin!(closing), CancellationToken::new());
    // A WebSocket outlives the task that served its handshake, so sockets are counted apart.
    let (tasks, sockets, overflow) = (TaskTracker::new(), TaskTracker::new(), TaskTracker::new());
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut closing => break,
        };
        let Ok((stream, address)) = accepted else {
            // Out of file descriptors, most likely, until some connection closes.
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        let Terms { tls, max_connections, patience } = terms();
        let is_surplus = sockets.len() >= max_connections;
        let (place, patience) = match is_surplus {
            false => (sockets.token(), patience),
            true if overflow.len() < OVERFLOW => (overflow.token(), patience.min(MOMENT)),
            true => continue,
        };
        let (router, closed) = (router.clone(), closed.clone());
        let connection = Connection { router, closed, patience, is_surplus, place };
        let peer = Peer { address: Some(address), ..Peer::default() };
        tasks.spawn(connection.open(stream, peer, tls));
    }
    drop(listener);
    closed.cancel();
    tasks.close();
    tasks.wait().await;
}

struct Connection {
    router: Router,
    closed: CancellationToken,
    patience: Duration,
    is_surplus: bool,
    place: TaskTrackerToken,
}

impl Connection {
    async fn open(self, stream: TcpStream, peer: Peer, tls: Option<Acceptor>) {
        // Streams are many small writes, each of which somebody is waiting for.
        let _ = stream.set_nodelay(true);
        let Some(tls) = tls else { return Box::pin(self.serve(stream, peer)).await };
        let handshake = Box::pin(timeout(self.patience, tls.accept(stream, &["h2", "http/1.1"])));
        match self.closed.run_until_cancelled(handshake).await {
            Some(Ok(Ok((stream, peer)))) => Box::pin(self.serve(stream, peer)).await,
            Some(Ok(Err(error))) => tracing::debug!("A TLS handshake failed: {error}."),
            _ => {}
        }
    }

    async fn serve(self, stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, peer: Peer) {
        let Self { router, closed, patience, is_surplus, place } = self;
        let activity = Arc::new(Activity::new());
        let socket = Socket::new(stream, patience, activity.clone(), place);
        let service = service_fn(|request: Request<Incoming>| {
            let (is_shared, busy) = (request.version() == Version::HTTP_2, activity.begin());
            let response = router.clone().oneshot(label(request, &peer, is_surplus));
            let send = move |body| {
                busy.until_sent(if is_shared { relay::relayed(body, patience) } else { body })
            };
            async move { Ok::<_, Infallible>(response.await?.map(send)) }
        });
        let mut builder = auto::Builder::new(TokioExecutor::new());
        builder.http1().max_buf_size(HEAD_BYTES as usize).keep_alive(!is_surplus);
        builder
            .http2()
            .timer(TokioTimer::new())
            .max_header_list_size(HEAD_BYTES)
            .max_concurrent_streams(STREAMS_ON_A_CONNECTION)
            .keep_alive_interval(patience * 2);
        let mut serving =
            pin!(builder.serve_connection_with_upgrades(TokioIo::new(socket), service));
        tokio::select! {
            _ = serving.as_mut() => return,
            () = closed.cancelled() => {}
            () = activity.idle_for(patience) => {}
        }
        serving.as_mut().graceful_shutdown();
        tokio::select! {
            _ = serving => {}
            () = async {
                sleep(MOMENT).await;
                activity.idle_for(MOMENT).await;
            } => {}
        }
    }
}

fn label(request: Request<Incoming>, peer: &Peer, is_surplus: bool) -> Request<Body> {
    let mut request = request.map(Body::new);
    // HTTP/2 has no `Host`, and in HTTP/1 a whole URL takes its place.
    let host = request.uri().authority().and_then(|it| HeaderValue::from_str(it.as_str()).ok());
    if let Some(host) = host {
        request.headers_mut().insert(header::HOST, host);
    }
    request.extensions_mut().insert(peer.clone());
    if is_surplus {
        request.extensions_mut().insert(Surplus);
    }
    request
}
