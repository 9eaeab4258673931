//! Frames over a byte stream.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::Poll;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use fe2o3_amqp_types::definitions::AmqpError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::io::{poll_read_buf, poll_write_buf};

use super::{Fault, shape};

/// The largest frame that is sent or taken.
pub const FRAME_BYTES: usize = 64 << 10;
pub const HEAD_BYTES: usize = 8;

/// The two protocols that a connection speaks in turn.
#[derive(Clone, Copy, PartialEq)]
pub enum Layer {
    Amqp = 0,
    Sasl = 1,
}

impl Layer {
    fn header(self) -> &'static [u8] {
        match self {
            Self::Amqp => b"AMQP\0\x01\0\0",
            Self::Sasl => b"AMQP\x03\x01\0\0",
        }
    }
}

trait Stream: AsyncRead + AsyncWrite + Send {}
impl<T: AsyncRead + AsyncWrite + Send> Stream for T {}

pub struct Transport {
    stream: Pin<Box<dyn Stream>>,
    input: BytesMut,
    output: BytesMut,
    is_flushed: bool,
}

pub struct Frame {
    pub channel: u16,
    /// Empty in a heartbeat.
    pub body: Bytes,
}

impl Frame {
    /// Leaves a transfer's payload in `body`.
    pub fn decode<T: DeserializeOwned>(&mut self) -> Result<T, Fault> {
        let length = shape::split(&mut &self.body[..]).map_err(Fault::undecodable)?.len();
        serde_amqp::from_slice(&self.body.split_to(length)).map_err(Fault::undecodable)
    }
}

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>, Fault> {
    serde_amqp::to_vec(value)
        .map_err(|error| Fault::new(AmqpError::InternalError, error.to_string()))
}

impl Transport {
    pub fn new(stream: impl AsyncRead + AsyncWrite + Send + 'static) -> Self {
        let (input, output) = (BytesMut::new(), BytesMut::new());
        Self { stream: Box::pin(stream), input, output, is_flushed: true }
    }

    pub fn announce(&mut self, layer: Layer) {
        self.output.put(layer.header());
    }

    /// The protocol that the peer announces. None if it is not one of ours.
    pub async fn announced(&mut self) -> Result<Option<Layer>, Fault> {
        while self.input.len() < HEAD_BYTES {
            self.pump(true).await?;
        }
        let header = self.input.split_to(HEAD_BYTES);
        Ok([Layer::Amqp, Layer::Sasl].into_iter().find(|layer| layer.header() == header))
    }

    pub fn put(&mut self, layer: Layer, channel: u16, pieces: &[&[u8]]) {
        let size = HEAD_BYTES + pieces.iter().map(|piece| piece.len()).sum::<usize>();
        self.output.put_u32(size as u32);
        self.output.put(&[2, layer as u8][..]);
        self.output.put_u16(channel);
        pieces.iter().for_each(|piece| self.output.put(*piece));
    }

    pub fn say(&mut self, channel: u16, performative: &impl Serialize) -> Result<(), Fault> {
        self.put(Layer::Amqp, channel, &[&encode(performative)?]);
        Ok(())
    }

    pub fn unsent(&self) -> usize {
        self.output.len()
    }

    /// A frame that has already arrived whole.
    pub fn take(&mut self, layer: Layer) -> Result<Option<Frame>, Fault> {
        let Some(mut head) = self.input.get(..HEAD_BYTES) else { return Ok(None) };
        let (size, offset) = (head.get_u32() as usize, usize::from(head.get_u8()) * 4);
        let (kind, channel) = (head.get_u8(), head.get_u16());
        if size > FRAME_BYTES {
            return Err(Fault::undecodable(format!("the limit is {FRAME_BYTES} bytes")));
        }
        if !(HEAD_BYTES..=size).contains(&offset) || kind != layer as u8 {
            return Err(Fault::undecodable("its header is wrong"));
        }
        let frame = (self.input.len() >= size).then(|| self.input.split_to(size).split_off(offset));
        Ok(frame.map(|body| Frame { channel, body: body.freeze() }))
    }

    /// Waits for a frame that is not a heartbeat.
    pub async fn expect<T: DeserializeOwned>(&mut self, layer: Layer) -> Result<T, Fault> {
        loop {
            match self.take(layer)? {
                Some(frame) if frame.body.is_empty() => {}
                Some(mut frame) => return frame.decode(),
                None => drop(self.pump(true).await?),
            }
        }
    }

    /// Waits until some bytes have moved either way, and tells whether any came in. It may be
    /// cancelled without loss.
    pub async fn pump(&mut self, may_read: bool) -> io::Result<bool> {
        poll_fn(|context| {
            let mut has_written = false;
            if !self.output.is_empty()
                && let Poll::Ready(count) =
                    poll_write_buf(self.stream.as_mut(), context, &mut self.output)?
            {
                if count == 0 {
                    return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
                }
                (has_written, self.is_flushed) = (true, false);
            }
            if !self.is_flushed {
                self.is_flushed = self.stream.as_mut().poll_flush(context)?.is_ready();
            }
            self.input.reserve(16 << 10);
            match may_read.then(|| poll_read_buf(self.stream.as_mut(), context, &mut self.input)) {
                Some(Poll::Ready(Ok(0))) => {
                    Poll::Ready(Err(io::Error::other("the connection was closed")))
                }
                Some(Poll::Ready(read)) => Poll::Ready(read.map(|_| true)),
                _ if has_written => Poll::Ready(Ok(false)),
                _ => Poll::Pending,
            }
        })
        .await
    }

    /// Sends what is left, and waits for the peer to go, so that a reset does not lose it.
    pub async fn finish(&mut self) {
        let parting = async {
            self.stream.write_all_buf(&mut self.output).await?;
            self.stream.shutdown().await?;
            tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await
        };
        let _ = tokio::time::timeout(std::time::Duration::from_secs(2), parting).await;
    }
}
