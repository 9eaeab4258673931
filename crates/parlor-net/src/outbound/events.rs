//! Reading server-sent events.

use std::mem::take;
use std::time::Duration;

use bytes::{Buf, Bytes};

/// One that carries only an `id` or a `retry` is given too, with empty `data`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    /// Empty if it has none.
    pub name: String,
    pub data: String,
    pub id: Option<String>,
    pub retry: Option<Duration>,
}

#[derive(Default)]
pub(super) struct Parser {
    line: Vec<u8>,
    event: Event,
    /// The last line ended in a carriage return, so a line feed next is part of that ending.
    after_return: bool,
}

impl Parser {
    /// Consumes `unread` up to the end of the next event, or all of it.
    pub fn next(&mut self, unread: &mut Bytes) -> Option<Event> {
        while let Some(first) = unread.first() {
            if take(&mut self.after_return) && *first == b'\n' {
                unread.advance(1);
                continue;
            }
            let end = unread.iter().position(|byte| b"\r\n".contains(byte));
            self.line.extend_from_slice(&unread.split_to(end.unwrap_or(unread.len())));
            self.after_return = end.and_then(|_| unread.try_get_u8().ok())? == b'\r';
            if let Some(event) = self.end_line() {
                return Some(event);
            }
        }
        None
    }

    /// The size of the event that is not yet complete.
    pub fn held(&self) -> usize {
        (self.line.len() + self.event.data.len()).saturating_sub("data: ".len())
    }

    fn end_line(&mut self) -> Option<Event> {
        let line = take(&mut self.line);
        let line = String::from_utf8_lossy(&line);
        let line = line.trim_start_matches('\u{feff}');
        if line.is_empty() {
            let mut event = take(&mut self.event);
            let has_data = event.data.pop().is_some();
            return (has_data || event.id.is_some() || event.retry.is_some()).then_some(event);
        }
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "event" => self.event.name = value.to_owned(),
            "data" => self.event.data.extend([value, "\n"]),
            "id" if !value.contains('\0') => self.event.id = Some(value.to_owned()),
            "retry" => self.event.retry = value.parse().ok().map(Duration::from_millis),
            _ => {}
        }
        None
    }
}
