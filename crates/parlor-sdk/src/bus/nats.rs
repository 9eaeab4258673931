//! A worker's frames and files over NATS.

use std::io;

use bytes::Bytes;
use futures_util::{StreamExt, sink, stream};
use parlor_pipe::{Address, Broken, Opening, Purpose, Receiver, Sender, Transfer};
use parlor_wire::Blob;
use tokio_tungstenite::tungstenite::Message;

use crate::Error;
use crate::client::Chunks;
use crate::worker::Socket;

/// The largest frame of an upload.
const UPLOAD_FRAME_BYTES: usize = 1 << 20;

#[derive(Clone, PartialEq)]
pub(crate) struct Bus {
    address: Address,
    token: String,
}

impl Bus {
    pub fn new(url: &str, token: &str) -> Result<Self, Error> {
        let address = Address::parse(url, "parlor").map_err(Error::Invalid)?;
        Ok(Self { address, token: token.to_owned() })
    }

    /// It has no credentials.
    pub fn url(&self) -> &str {
        self.address.server()
    }

    pub async fn socket(&self) -> Result<Socket, Error> {
        let (sender, receiver) = self.open(Purpose::Work).await?;
        let sink = sink::unfold(sender, |sender, frame: Message| async move {
            // Reading finds out too, once it has had the hub's last words.
            let _ = sender.send(frame.into_data()).await;
            Ok(sender)
        });
        let source = stream::try_unfold(receiver, |mut receiver| async move {
            let frame = receiver.receive(usize::MAX).await.map_err(io::Error::other)?;
            Ok(Some((Message::Text(frame.try_into()?), receiver)))
        });
        Ok(Socket { sink: Box::pin(sink), source: source.boxed() })
    }

    pub async fn upload(&self, mut chunks: Chunks<'_>) -> Result<Blob, Error> {
        let (sender, mut receiver) = self.open(Purpose::Upload).await?;
        let send = async {
            while let Some(mut chunk) = chunks.next().await.transpose()? {
                while !chunk.is_empty() {
                    let _ = sender.send(chunk.split_to(chunk.len().min(UPLOAD_FRAME_BYTES))).await;
                }
            }
            let _ = sender.send(Bytes::new()).await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            blob = self.blob(&mut receiver) => blob,
            unreadable = send => unreadable,
        }
    }

    pub async fn download(&self, id: &str) -> Result<Chunks<'static>, Error> {
        let (sender, mut receiver) = self.open(Purpose::Download { blob: id.to_owned() }).await?;
        self.blob(&mut receiver).await?;
        // The pipe is open for as long as its sender lives.
        let state = (self.clone(), sender, receiver);
        let chunks = stream::try_unfold(state, |(bus, sender, mut receiver)| async move {
            let chunk = receiver.receive(usize::MAX).await.map_err(|why| bus.broken(why))?;
            Ok((!chunk.is_empty()).then_some((chunk, (bus, sender, receiver))))
        });
        Ok(chunks.boxed())
    }

    async fn open(&self, purpose: Purpose) -> Result<(Sender, Receiver), Error> {
        let opening = Opening { token: self.token.clone(), purpose };
        parlor_pipe::dial(&self.address, &opening).await.map_err(|why| self.broken(why))
    }

    async fn blob(&self, receiver: &mut Receiver) -> Result<Blob, Error> {
        let frame = receiver.receive(usize::MAX).await.map_err(|why| self.broken(why))?;
        match serde_json::from_slice(&frame) {
            Ok(Transfer::Blob { blob }) => Ok(blob),
            Ok(Transfer::Error { error }) => Err(Error::refused(error)),
            Err(error) => {
                Err(Error::Protocol(format!("A reply on the bus makes no sense: {error}.")))
            }
        }
    }

    fn broken(&self, why: Broken) -> Error {
        Error::Unreachable { url: self.url().to_owned(), cause: why.to_string() }
    }
}
