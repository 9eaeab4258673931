//! The two halves that a pipe's owner holds.

use std::fmt::Display;
use std::mem;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use tokio::sync::{mpsc, watch};

/// Why a pipe carries no more.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Broken {
    #[error("it closed the connection")]
    Closed,
    #[error("no hub answers on the bus")]
    NoPeer,
    /// The bus failed, and the other end may well be alive.
    #[error("{0}")]
    Cut(String),
    #[error("a frame was too large")]
    TooLarge,
}

impl Broken {
    pub(crate) fn cut(why: impl Display) -> Self {
        Self::Cut(why.to_string().replace(char::is_control, " "))
    }

    pub(crate) fn disconnected() -> Self {
        Self::cut("the connection to NATS was lost")
    }
}

/// Set by the driver before it lets go of either half.
#[derive(Clone, Default)]
pub(crate) struct Verdict(pub Arc<OnceLock<Broken>>);

impl Verdict {
    fn get(&self) -> Broken {
        self.0.get().cloned().unwrap_or(Broken::Closed)
    }
}

pub(crate) struct Piece {
    pub bytes: Bytes,
    pub is_last: bool,
}

/// Dropping it closes the pipe both ways, after the frames that it was given.
pub struct Sender {
    pub(crate) frames: mpsc::Sender<Bytes>,
    pub(crate) verdict: Verdict,
}

impl Sender {
    /// Waits while the other end is behind.
    pub async fn send(&self, frame: impl Into<Bytes>) -> Result<(), Broken> {
        self.frames.send(frame.into()).await.map_err(|_| self.verdict.get())
    }
}

pub struct Receiver {
    pub(crate) pieces: mpsc::Receiver<Piece>,
    pub(crate) taken: watch::Sender<u64>,
    pub(crate) partial: Vec<u8>,
    pub(crate) verdict: Verdict,
}

impl Receiver {
    /// The next frame. What arrived before the pipe broke comes first. It may be cancelled
    /// without loss.
    pub async fn receive(&mut self, limit: usize) -> Result<Bytes, Broken> {
        loop {
            let piece = self.pieces.recv().await.ok_or_else(|| self.verdict.get())?;
            self.taken.send_modify(|taken| *taken += 1);
            if self.partial.len() + piece.bytes.len() > limit {
                return Err(Broken::TooLarge);
            }
            if piece.is_last && self.partial.is_empty() {
                return Ok(piece.bytes);
            }
            self.partial.extend_from_slice(&piece.bytes);
            if piece.is_last {
                return Ok(mem::take(&mut self.partial).into());
            }
        }
    }
}
