//! Cuts frames into numbered messages, and keeps the two ends in step.

use std::convert::Infallible;
use std::future::ready;
use std::time::Duration;

use async_nats::{Client, HeaderMap, Message, StatusCode, Subject, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{mpsc, watch};
use tokio::time::{MissedTickBehavior, interval, timeout};

use crate::ends::{Broken, Piece, Receiver, Sender, Verdict};

const SEQ: &str = "Parlor-Seq";
const MORE: &str = "Parlor-More";
const SENT: &str = "Parlor-Sent";
const TAKEN: &str = "Parlor-Taken";
const CLOSE: &str = "Parlor-Close";

/// How many pieces may be sent that the other end has not taken.
const WINDOW: u64 = 64;
const PIECE_BYTES: usize = 64 << 10;
/// Headers count towards the server's `max_payload`.
const HEADER_BYTES: usize = 128;
/// A status is also a probe: NATS answers it with "no responders" once the other end is dead.
const STATUS_PERIOD: Duration = Duration::from_secs(1);
/// Counted in our own statuses, so that a pause of this process is not blamed on the other.
const MOST_UNANSWERED: u32 = 30;

pub(crate) struct Driver {
    client: Client,
    inbox: Subject,
    /// A worker learns it from the first answer.
    peer: Option<Subject>,
    messages: Subscriber,
    frames: mpsc::Receiver<Bytes>,
    pieces: mpsc::Sender<Piece>,
    taken: watch::Receiver<u64>,
    verdict: Verdict,
    sent: u64,
    received: u64,
    taken_by_peer: u64,
    told_taken: u64,
    unanswered: u32,
}

impl Driver {
    pub async fn new(
        client: Client,
        inbox: String,
        peer: Option<Subject>,
    ) -> Result<(Self, (Sender, Receiver)), Broken> {
        let messages = client.subscribe(inbox.clone()).await.map_err(Broken::cut)?;
        let (outgoing, frames) = mpsc::channel(8);
        let (pieces, incoming) = mpsc::channel(WINDOW as usize);
        let ((count, taken), verdict) = (watch::channel(0), Verdict::default());
        let sender = Sender { frames: outgoing, verdict: verdict.clone() };
        let receiver = Receiver {
            pieces: incoming,
            taken: count,
            partial: Vec::new(),
            verdict: verdict.clone(),
        };
        let driver = Self {
            client,
            inbox: inbox.into(),
            peer,
            messages,
            frames,
            pieces,
            taken,
            verdict,
            sent: 0,
            received: 0,
            taken_by_peer: 0,
            told_taken: 0,
            unanswered: 0,
        };
        Ok((driver, (sender, receiver)))
    }

    pub async fn run(mut self, cut: impl Future<Output = Broken>) {
        let Err(broken) = tokio::select! {
            biased;
            broken = cut => Err(broken),
            ended = self.pump() => ended,
        };
        let _ = self.verdict.0.set(broken);
        let _ = timeout(STATUS_PERIOD, self.publish(&[(CLOSE, 1)], Bytes::new())).await;
    }

    async fn pump(&mut self) -> Result<Infallible, Broken> {
        let mut statuses = interval(STATUS_PERIOD);
        statuses.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // The first tick is at once, and tells a worker who has answered.
        let mut unsent: Option<Bytes> = None;
        loop {
            let may_send = self.peer.is_some() && self.sent - self.taken_by_peer < WINDOW;
            tokio::select! {
                message = self.messages.next() => self.take(message.ok_or_else(Broken::disconnected)?)?,
                _ = statuses.tick() => {
                    self.unanswered += 1;
                    if self.unanswered > MOST_UNANSWERED {
                        return Err(Broken::cut("it has stopped answering"));
                    }
                    self.send_status().await?;
                }
                Ok(()) = self.taken.changed() => {
                    if *self.taken.borrow() - self.told_taken >= WINDOW / 4 {
                        self.send_status().await?;
                    }
                }
                frame = self.frames.recv(), if unsent.is_none() => {
                    unsent = Some(frame.ok_or(Broken::Closed)?);
                }
                () = ready(()), if may_send && unsent.is_some() => {
                    unsent = self.send_piece(unsent.unwrap_or_default()).await?;
                }
            }
        }
    }

    fn take(&mut self, message: Message) -> Result<(), Broken> {
        if message.status == Some(StatusCode::NO_RESPONDERS) {
            return Err(Broken::NoPeer);
        }
        let (Some(from), Some(headers)) = (message.reply, message.headers) else { return Ok(()) };
        if *self.peer.get_or_insert_with(|| from.clone()) != from {
            return Ok(());
        }
        self.unanswered = 0;
        let number = |name| headers.get(name).and_then(|value| value.as_str().parse::<u64>().ok());
        if number(CLOSE).is_some() {
            return Err(Broken::Closed);
        }
        let seq = number(SEQ);
        self.received += u64::from(seq.is_some());
        if seq.or(number(SENT)).is_some_and(|count| count != self.received) {
            return Err(Broken::cut("NATS lost a message"));
        }
        if let Some(taken) = number(TAKEN) {
            self.taken_by_peer = taken.min(self.sent);
        }
        if seq.is_some() {
            let piece = Piece { bytes: message.payload, is_last: number(MORE).is_none() };
            if let Err(mpsc::error::TrySendError::Full(_)) = self.pieces.try_send(piece) {
                return Err(Broken::cut("it sent more than its window"));
            }
        }
        Ok(())
    }

    /// Gives what is left of the frame.
    async fn send_piece(&mut self, mut frame: Bytes) -> Result<Option<Bytes>, Broken> {
        let room = self.client.max_payload().saturating_sub(HEADER_BYTES).clamp(1, PIECE_BYTES);
        let piece = frame.split_to(room.min(frame.len()));
        self.sent += 1;
        let headers = [(SEQ, self.sent), (MORE, 1)];
        self.publish(&headers[..if frame.is_empty() { 1 } else { 2 }], piece).await?;
        Ok(Some(frame).filter(|rest| !rest.is_empty()))
    }

    async fn send_status(&mut self) -> Result<(), Broken> {
        self.told_taken = *self.taken.borrow();
        self.publish(&[(SENT, self.sent), (TAKEN, self.told_taken)], Bytes::new()).await
    }

    async fn publish(&self, numbers: &[(&str, u64)], payload: Bytes) -> Result<(), Broken> {
        let Some(peer) = self.peer.clone() else { return Ok(()) };
        let mut headers = HeaderMap::new();
        for (name, number) in numbers {
            headers.insert(*name, number.to_string());
        }
        let sent =
            self.client.publish_with_reply_and_headers(peer, self.inbox.clone(), headers, payload);
        sent.await.map_err(Broken::cut)
    }
}
