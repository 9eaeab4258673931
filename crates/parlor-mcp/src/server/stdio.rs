//! Serving over this process's standard streams.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parlor_net::body::size;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

use super::{Error, Peer, Service, respond};
use crate::lines::{LARGEST_MESSAGE, Line, Lines, write_all};
use crate::rpc::{INVALID_REQUEST, Message};

const AT_ONCE: usize = 256;
/// How long open requests have once the input ends, so that a piped request gets its reply.
const LAST_REPLIES: Duration = Duration::from_secs(1);

/// Returns when standard input ends.
pub async fn serve_stdio(service: impl Service) -> io::Result<()> {
    let (service, mut session) = (Arc::new(service), Peer::default());
    serve(|message, outbox| {
        let Message::Request { id, method, params } = message else { return None };
        let (service, peer) = (service.clone(), session.of_request(&method, &params));
        if let (Ok(peer), "initialize") = (&peer, method.as_str()) {
            session = *peer;
        }
        Some(async move {
            let work = async { respond(&*service, &method, params, peer?, outbox.clone()).await };
            let outcome = work.await;
            let _ = outbox.send(Message::Response { id, outcome }).await;
        })
    })
    .await
}

/// Runs what `begin` makes of each message, side by side, until the client cancels it.
pub(crate) async fn serve<F: Future<Output = ()> + Send + 'static>(
    mut begin: impl FnMut(Message, mpsc::Sender<Message>) -> Option<F>,
) -> io::Result<()> {
    let (outbox, outgoing) = mpsc::channel(AT_ONCE);
    let writer = tokio::spawn(write_all(outgoing, tokio::io::stdout()));
    let mut lines = Lines::new(tokio::io::stdin(), LARGEST_MESSAGE);
    let (mut running, mut by_id) = (JoinSet::new(), HashMap::<String, AbortHandle>::new());
    while let Some(line) = lines.next().await? {
        while running.try_join_next().is_some() {}
        by_id.retain(|_, request| !request.is_finished());
        match read(line, running.len()) {
            Ok(Message::Notification { method, params }) if method == "notifications/cancelled" => {
                by_id.remove(&params["requestId"].to_string()).inspect(|request| request.abort());
            }
            Ok(message) => {
                let id = match &message {
                    Message::Request { id, .. } => Some(id.to_string()),
                    _ => None,
                };
                let work = begin(message, outbox.clone()).map(|work| running.spawn(work));
                by_id.extend(id.zip(work));
            }
            Err((id, error)) => drop(outbox.send(Message::refusal(id, error)).await),
        }
    }
    let _ = tokio::time::timeout(LAST_REPLIES, running.join_all()).await;
    drop(outbox);
    match tokio::time::timeout(LAST_REPLIES, writer).await {
        Ok(Ok(Err(error))) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
        _ => Ok(()),
    }
}

fn read(line: Line, open: usize) -> Result<Message, (Value, Error)> {
    let Line::Whole(bytes) = line else {
        let words = format!("The message is larger than the limit of {}.", size(LARGEST_MESSAGE));
        return Err((Value::Null, Error::new(INVALID_REQUEST, words)));
    };
    match Message::parse(&bytes)? {
        Message::Request { id, .. } if open >= AT_ONCE => {
            Err((id, Error::internal(format!("At most {AT_ONCE} requests may be open at once."))))
        }
        message => Ok(message),
    }
}
