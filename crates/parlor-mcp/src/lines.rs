//! One message to a line, as the stdio transport has them.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;

use crate::rpc::Message;

/// The most bytes in one message from a server, or on standard input.
pub const LARGEST_MESSAGE: usize = 32 << 20;

pub enum Line {
    Whole(Vec<u8>),
    /// It was past the limit, and has been skipped.
    TooLong,
}

pub struct Lines<R> {
    reader: BufReader<R>,
    limit: u64,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R, limit: usize) -> Self {
        Self { reader: BufReader::new(reader), limit: limit as u64 }
    }

    /// The next line that is not blank. If this is cancelled, part of a line is lost.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        let mut is_too_long = false;
        loop {
            let mut line = Vec::new();
            let read = (&mut self.reader).take(self.limit).read_until(b'\n', &mut line).await?;
            if read as u64 == self.limit && !line.ends_with(b"\n") {
                is_too_long = true;
            } else if is_too_long {
                return Ok(Some(Line::TooLong));
            } else if read == 0 {
                return Ok(None);
            } else if !line.trim_ascii().is_empty() {
                return Ok(Some(Line::Whole(line)));
            }
        }
    }
}

/// Until every sender has gone.
pub async fn write_all(
    mut messages: mpsc::Receiver<Message>,
    mut writer: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    while let Some(message) = messages.recv().await {
        writer.write_all(format!("{}\n", message.into_json()).as_bytes()).await?;
        writer.flush().await?;
    }
    Ok(())
}
