//! Reading server-sent events.

use std::collections::VecDeque;
use std::mem;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Record {
    pub name: String,
    pub id: Option<u64>,
    pub data: String,
}

#[derive(Debug, Default)]
pub(super) struct Parser {
    line: Vec<u8>,
    record: Record,
    pub ready: VecDeque<Record>,
}

impl Parser {
    pub fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                let line = mem::take(&mut self.line);
                self.take_line(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']));
            }
        }
    }

    fn take_line(&mut self, line: &str) {
        if line.is_empty() && self.record != Record::default() {
            self.ready.push_back(mem::take(&mut self.record));
        }
        match line.split_once(':') {
            Some(("event", name)) => self.record.name = name.trim().to_owned(),
            Some(("id", id)) => self.record.id = id.trim().parse().ok(),
            // The data is JSON, so the space before it and the breaks between its lines mean nothing.
            Some(("data", data)) => self.record.data.push_str(data.trim_start()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_the_same_wherever_the_bytes_are_split() {
        let bytes = ":\n\nevent: event\r\nid: 4\ndata: \"é: à\"\n\nid: 9\n\ndata: cut".as_bytes();
        for at in 0..bytes.len() {
            let mut parser = Parser::default();
            parser.feed(&bytes[..at]);
            parser.feed(&bytes[at..]);
            let first = Record { name: "event".into(), id: Some(4), data: "\"é: à\"".into() };
            assert_eq!(parser.ready, [first, Record { id: Some(9), ..Record::default() }]);
        }
    }
}
