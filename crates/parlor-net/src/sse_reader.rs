//! Reading server-sent events, as the HTML standard defines them.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};

/// Every event gets a copy of the last id, so a long one would fill the memory.
const LONGEST_ID: usize = 1 << 10;

#[derive(Debug, Default, PartialEq)]
pub struct Received {
    /// Empty if the event has no name.
    pub name: String,
    /// The last id that the stream gave, in this event or before it.
    pub id: Option<String>,
    pub data: String,
    /// How long the stream last said to wait before connecting again.
    pub retry: Option<Duration>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError<E> {
    #[error("an event is larger than the limit of {}", crate::body::size(*.0))]
    TooLarge(usize),
    #[error(transparent)]
    Source(E),
}

/// The events in `bytes`, each of at most `limit` bytes. The stream ends after an error. An event
/// that is cut off is dropped, so the caller must know its protocol's last event.
pub fn read<E>(
    bytes: impl Stream<Item = Result<Bytes, E>>,
    limit: usize,
) -> impl Stream<Item = Result<Received, ReadError<E>>> {
    let start = (Box::pin(bytes), Parser::default());
    stream::try_unfold(start, move |(mut bytes, mut parser)| async move {
        loop {
            if let Some(event) = parser.ready.pop_front() {
                return Ok(Some((event, (bytes, parser))));
            }
            if parser.is_over {
                return Err(ReadError::TooLarge(limit));
            }
            match bytes.next().await {
                Some(chunk) => parser.feed(&chunk.map_err(ReadError::Source)?, limit),
                None => return Ok(None),
            }
        }
    })
}

#[derive(Default)]
struct Parser {
    line: Vec<u8>,
    name: String,
    id: Option<String>,
    data: String,
    retry: Option<Duration>,
    /// A line feed that comes next belongs to the line that just ended.
    after_return: bool,
    is_over: bool,
    ready: VecDeque<Received>,
}

impl Parser {
    fn feed(&mut self, bytes: &[u8], limit: usize) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            if mem::replace(&mut self.after_return, piece.ends_with(b"\r")) && piece == b"\n" {
                continue;
            }
            if self.data.len() + self.line.len() + piece.len() > limit {
                self.is_over = true;
                return;
            }
            self.line.extend_from_slice(piece);
            if self.line.pop_if(|byte| matches!(byte, b'\r' | b'\n')).is_some() {
                let line = mem::take(&mut self.line);
                self.take(String::from_utf8_lossy(&line).trim_start_matches('\u{feff}'));
            }
        }
    }

    fn take(&mut self, line: &str) {
        if line.is_empty() {
            let (name, mut data) = (mem::take(&mut self.name), mem::take(&mut self.data));
            if data.pop().is_some() {
                self.ready.push_back(Received {
                    name,
                    id: self.id.clone(),
                    data,
                    retry: self.retry,
                });
            }
            return;
        }
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "event" => self.name = value.to_owned(),
            "id" if !value.contains('\0') => {
                self.id = (value.len() <= LONGEST_ID).then(|| value.to_owned());
            }
            "retry" => self.retry = value.parse().ok().map(Duration::from_millis).or(self.retry),
            "data" => self.data.extend([value, "\n"]),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_wherever_the_bytes_are_split() {
        let text = "\u{feff}event: a\r\nid: 4\rdata: é\ndata:  b\r\n\r\n:\n\ndata\n\ndata: cut\n";
        let bytes = text.as_bytes();
        for at in 0..bytes.len() {
            let mut parser = Parser::default();
            parser.feed(&bytes[..at], 100);
            parser.feed(&bytes[at..], 100);
            let id = Some("4".to_owned());
            let first =
                Received { name: "a".into(), id: id.clone(), data: "é\n b".into(), retry: None };
            assert_eq!(parser.ready, [first, Received { id, ..Received::default() }]);
        }
    }

    #[test]
    fn a_long_id_is_not_copied_into_every_event() {
        let mut parser = Parser::default();
        let long = "x".repeat(LONGEST_ID + 1);
        parser.feed(format!("id: 1\nid: {long}\ndata:\n\ndata:\n\n").as_bytes(), 1 << 20);
        assert_eq!(parser.ready, [Received::default(), Received::default()]);
    }

    #[test]
    fn an_event_past_the_limit_stops_the_reading_after_those_before_it() {
        let mut parser = Parser::default();
        parser.feed(b"data: ok\n\ndata: 12345\ndata: 67890\n\ndata: late\n\n", 16);
        assert!(parser.is_over);
        assert_eq!(parser.ready.len(), 1);
    }
}
