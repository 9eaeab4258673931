//! Which published events are safe, so that the bookmark may pass them.
//!
//! Each event is sent as a request. A JetStream stream answers once it has stored it, NATS
//! answers if nobody listens, and a plain subscriber leaves it unanswered.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

/// How long a stream has to answer.
const SILENCE: Duration = Duration::from_secs(5);
/// How long events wait for a stream that has stopped keeping them. It may have been deleted.
const STREAM_PATIENCE: Duration = Duration::from_secs(60);
const MOST_PENDING: usize = 65_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Receipt {
    Stored,
    /// A stream wants it, but cannot store it now.
    Refused,
    /// A stream wants it, but never could store it.
    TooLarge,
    /// The server had it, and no stream kept it.
    Passed,
}

/// A stream missed an event, so publishing must go back to it.
pub(crate) struct Missed;

struct Pending {
    cursor: u64,
    subject: String,
    sent: Instant,
    receipt: Option<Receipt>,
}

#[derive(Default)]
pub(crate) struct Receipts {
    /// Everything up to this cursor is safe.
    pub safe: u64,
    pending: VecDeque<Pending>,
    /// The subjects that a stream is known to keep.
    kept: HashSet<String>,
    /// When the stream first missed an event, with none stored since.
    missing_since: Option<Instant>,
    has_given_up: bool,
}

impl Receipts {
    pub fn restart(&mut self, bookmark: u64) {
        self.safe = self.safe.max(bookmark);
        self.pending.clear();
    }

    /// Time without NATS is not held against a stream.
    pub fn note_outage(&mut self) {
        self.missing_since = None;
    }

    pub fn has_room(&self) -> bool {
        self.pending.len() < MOST_PENDING
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn expect(&mut self, cursor: u64, subject: String, sent: Instant) {
        self.pending.push_back(Pending { cursor, subject, sent, receipt: None });
    }

    pub fn note(&mut self, cursor: u64, receipt: Receipt) {
        if let Ok(index) = self.pending.binary_search_by_key(&cursor, |event| event.cursor) {
            self.pending[index].receipt = Some(receipt);
        }
    }

    /// The last event that has waited too long for an answer.
    pub fn overdue(&self, now: Instant) -> Option<u64> {
        let old = self.pending.iter().take_while(|event| now - event.sent >= SILENCE);
        old.last().map(|event| event.cursor)
    }

    /// The server has had everything up to `cursor`, and no more answers are expected.
    pub fn note_silence(&mut self, cursor: u64) {
        for event in self.pending.iter_mut().take_while(|event| event.cursor <= cursor) {
            event.receipt.get_or_insert(Receipt::Passed);
        }
    }

    pub fn settle(&mut self, now: Instant) -> Result<(), Missed> {
        while let Some(event) = self.pending.pop_front_if(|event| event.receipt.is_some()) {
            let is_missed = match event.receipt {
                Some(Receipt::Refused) => !self.has_given_up,
                Some(Receipt::Passed) => self.kept.contains(&event.subject),
                _ => false,
            };
            if is_missed {
                if now - *self.missing_since.get_or_insert(now) < STREAM_PATIENCE {
                    return Err(Missed);
                }
                tracing::warn!(
                    "The JetStream stream for {} has stored nothing for a minute. Events go on \
                     without it; check that it exists and has room.",
                    event.subject
                );
                (self.missing_since, self.has_given_up) = (None, true);
                self.kept.clear();
            } else if event.receipt == Some(Receipt::Stored) {
                (self.missing_since, self.has_given_up) = (None, false);
                self.kept.insert(event.subject);
            }
            self.safe = event.cursor;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn publish(receipts: &mut Receipts, cursor: u64, receipt: Receipt, now: Instant) -> bool {
        receipts.expect(cursor, "events.a".into(), now);
        receipts.note(cursor, receipt);
        receipts.settle(now).is_ok()
    }

    #[test]
    fn the_bookmark_never_passes_an_event_with_no_receipt() {
        let (mut receipts, now) = (Receipts::default(), Instant::now());
        receipts.expect(3, "events.b".into(), now);
        assert!(publish(&mut receipts, 5, Receipt::Stored, now));
        assert_eq!((receipts.safe, receipts.overdue(now)), (0, None));
        assert_eq!(receipts.overdue(now + SILENCE), Some(5));
        receipts.note_silence(5);
        assert!(receipts.settle(now).is_ok());
        assert_eq!(receipts.safe, 5);
    }

    #[test]
    fn a_stream_that_stops_is_waited_for_but_not_for_ever() {
        let (mut receipts, now) = (Receipts::default(), Instant::now());
        assert!(publish(&mut receipts, 1, Receipt::Passed, now));
        assert!(publish(&mut receipts, 2, Receipt::Stored, now));
        assert!(!publish(&mut receipts, 3, Receipt::Passed, now));
        assert_eq!(receipts.safe, 2);
        assert!(publish(&mut receipts, 3, Receipt::Passed, now + STREAM_PATIENCE));
        assert!(publish(&mut receipts, 4, Receipt::Refused, now + STREAM_PATIENCE));
        assert_eq!(receipts.safe, 4);
    }
}
