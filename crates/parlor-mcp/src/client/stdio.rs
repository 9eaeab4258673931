//! A server at the other end of two pipes.

use std::sync::Arc;

use parlor_net::body::size;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;

use super::switchboard::Switchboard;
use super::{Link, Wire};
use crate::lines::{LARGEST_MESSAGE, Line, Lines, write_all};
use crate::rpc::Message;

const OUTBOX: usize = 1_024;

impl Link {
    /// The server's input is closed when the link is dropped. `last_words` is awaited once its
    /// output has ended, and says why, as a clause.
    pub fn stdio(
        input: impl AsyncWrite + Unpin + Send + 'static,
        output: impl AsyncRead + Unpin + Send + 'static,
        last_words: impl Future<Output = String> + Send + 'static,
    ) -> Self {
        let (outbox, outgoing) = mpsc::channel(OUTBOX);
        let board = Arc::new(Switchboard::default());
        let (replies, ours) = (outbox.downgrade(), board.clone());
        tokio::spawn(write_all(outgoing, input));
        let reader = tokio::spawn(async move {
            let mut lines = Lines::new(output, LARGEST_MESSAGE);
            let why = loop {
                let bytes = match lines.next().await {
                    Ok(Some(Line::Whole(bytes))) => bytes,
                    // Whose reply it was cannot be known, so no call can be left waiting.
                    Ok(Some(Line::TooLong)) => {
                        break format!("it sent a message of over {}", size(LARGEST_MESSAGE));
                    }
                    Ok(None) | Err(_) => {
                        ours.is_stale.store(true, std::sync::atomic::Ordering::Relaxed);
                        break last_words.await;
                    }
                };
                // Servers do print banners and logs here, though they should not.
                let reply = Message::parse(&bytes).ok().and_then(|heard| ours.deliver(heard, None));
                if let Some((reply, outbox)) = reply.zip(replies.upgrade()) {
                    let _ = outbox.try_send(reply);
                }
            };
            ours.close(&why);
        });
        Self { wire: Wire::Stdio(outbox), board, listener: std::sync::Mutex::new(Some(reader)) }
    }
}
