//! Workers that dial the bus, and their files.

use std::io;

use async_nats::Subject;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parlor_hub::board::{Refusal, RefusalKind};
use parlor_hub::{Ending, Hub, Incoming, Outgoing, Principal, wire_error};
use parlor_net::Arrival;
use parlor_net::json;
use parlor_pipe::{Broken, Opening, Purpose, Receiver, Sender, Transfer};
use parlor_wire as wire;

use crate::Node;

/// The largest frame of an upload.
const UPLOAD_FRAME_BYTES: usize = 1 << 20;

pub(crate) async fn run(node: Node) -> Option<()> {
    let requests = node.nats.client.queue_subscribe(node.prefix.connect(), "hubs".to_owned());
    let requests = requests.await.ok()?.take_until(node.hub.closed());
    let mut requests = std::pin::pin!(requests);
    loop {
        let request = requests.next().await?;
        // Otherwise a worker could have the hub publish where the worker itself may not.
        if let Some(peer) = request.reply.filter(|peer| node.prefix.is_worker_inbox(peer)) {
            node.jobs.spawn(answer(node.clone(), peer, request.payload));
        }
    }
}

async fn answer(Node { hub, nats, prefix, .. }: Node, peer: Subject, request: Bytes) {
    let accepted = parlor_pipe::accept(nats.client.clone(), &prefix, peer, nats.lost()).await;
    let Ok((driver, (sender, receiver))) = accepted else { return };
    let serve = async move {
        let (mut writer, mut reader) =
            (Writer(sender), Reader { receiver, limit: hub.fleet().edge.max_body });
        let _ = match admit(&hub, &request).await {
            Ok((principal, Purpose::Work)) => {
                return hub.serve_worker(&principal, &mut reader, &mut writer).await;
            }
            Ok((_, Purpose::Upload)) => upload(&hub, reader.receiver, &writer.0).await,
            Ok((_, Purpose::Download { blob })) => download(&hub, blob, &writer.0).await,
            Err(error) => say(&writer.0, Transfer::Error { error }).await,
        };
    };
    tokio::join!(driver, serve);
}

async fn admit(hub: &Hub, request: &[u8]) -> Result<(Principal, Purpose), wire::Error> {
    // The parser's own message might quote the token.
    let Opening { token, purpose } = json::parse(request).map_err(|_| {
        let message = "The request must be JSON with a `token`, and with an `open` of `work`, \
                       `upload` or `download`.";
        wire_error(&RefusalKind::Invalid.because(message))
    })?;
    let arrival = Arrival::default().with_token(&token);
    let principal = hub.authenticate(&arrival).await.map_err(|denied| wire::Error {
        code: "unauthorized".to_owned(),
        message: denied.message,
        hint: Some("Set PARLOR_TOKEN to a token that this hub accepts.".to_owned()),
    })?;
    principal.check_may_work().map_err(|refusal| wire_error(&refusal))?;
    Ok((principal, purpose))
}

async fn say(sender: &Sender, frame: Transfer) -> Result<(), Broken> {
    // It has only strings and numbers, so it cannot fail.
    sender.send(serde_json::to_vec(&frame).unwrap_or_default()).await
}

fn refused(refusal: Refusal) -> Transfer {
    Transfer::Error { error: wire_error(&refusal) }
}

/// An empty frame ends a file, so one that is cut short is never kept.
async fn upload(hub: &Hub, receiver: Receiver, sender: &Sender) -> Result<(), Broken> {
    let chunks = stream::try_unfold(receiver, |mut receiver| async move {
        let chunk = receiver.receive(UPLOAD_FRAME_BYTES).await.map_err(io::Error::other)?;
        Ok((!chunk.is_empty()).then_some((chunk, receiver)))
    });
    let stored = hub.put_blob(chunks.boxed()).await;
    say(sender, stored.map_or_else(refused, |blob| Transfer::Blob { blob })).await
}

async fn download(hub: &Hub, id: String, sender: &Sender) -> Result<(), Broken> {
    let (size, mut chunks) = match hub.blob(&id).await {
        Ok(found) => found,
        Err(refusal) => return say(sender, refused(refusal)).await,
    };
    say(sender, Transfer::Blob { blob: wire::Blob { id, size } }).await?;
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| Broken::Closed)?;
        if !chunk.is_empty() {
            sender.send(chunk).await?;
        }
    }
    sender.send(Bytes::new()).await
}

struct Reader {
    receiver: Receiver,
    limit: usize,
}

impl Incoming for Reader {
    async fn next(&mut self) -> Result<Bytes, Ending> {
        self.receiver.receive(self.limit).await.map_err(|broken| match broken {
            Broken::TooLarge => Ending::too_large(self.limit),
            broken => ending(broken),
        })
    }
}

struct Writer(Sender);

impl Outgoing for Writer {
    async fn feed(&mut self, frame: String) -> Result<(), Ending> {
        self.0.send(frame).await.map_err(ending)
    }

    /// A pipe holds nothing back.
    async fn flush(&mut self) -> Result<(), Ending> {
        Ok(())
    }
}

fn ending(broken: Broken) -> Ending {
    if matches!(broken, Broken::Cut(_)) { Ending::Cut } else { Ending::Gone }
}
