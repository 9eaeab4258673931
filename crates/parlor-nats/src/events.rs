//! Publishing the board's events, each at least once, from the first node.

use std::pin::pin;
use std::time::Duration;

use async_nats::{HeaderMap, Message, StatusCode};
use bytes::Bytes;
use futures_util::StreamExt;
use parlor_hub::Hub;
use parlor_hub::board::Refusal;
use parlor_hub::board::words::{clip, headline};
use parlor_wire::Event;
use serde_json::Value;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};

use crate::Node;
use crate::receipts::{Receipt, Receipts};

const BOOKMARK: &str = "nats";
const PERIOD: Duration = Duration::from_secs(1);
/// Headers count towards the server's `max_payload`.
const HEADER_BYTES: usize = 128;
/// JetStream's code for a message past a stream's `max_msg_size`.
const TOO_LARGE_FOR_STREAM: u64 = 10_054;
/// The body of a message to ourselves. Once it is back, the server has all that came before it.
const ECHO: &[u8] = b"echo";

/// On a board that has never had a bus, it is placed at the present.
pub(crate) async fn bookmark(hub: &Hub) -> Result<u64, Refusal> {
    if let Some(cursor) = hub.bookmark(BOOKMARK).await? {
        return Ok(cursor);
    }
    let (now, _) = hub.events_after(None).await?;
    hub.set_bookmark(BOOKMARK, now).await;
    Ok(now)
}

pub(crate) async fn run(node: Node) {
    let (stopping, receipts) = (node.stopping.clone(), Receipts::default());
    let mut publisher = Publisher { node, receipts, saved: 0, complained: None };
    stopping.run_until_cancelled(publisher.keep_publishing()).await;
    publisher.save().await;
}

struct Publisher {
    node: Node,
    receipts: Receipts,
    saved: u64,
    complained: Option<Instant>,
}

impl Publisher {
    async fn keep_publishing(&mut self) {
        loop {
            let lost = self.node.nats.lost();
            if !self.node.nats.is_up() {
                self.receipts.note_outage();
                sleep(PERIOD / 20).await;
                continue;
            }
            if self.node.hub.is_first_node() {
                tokio::select! {
                    _ = self.publish() => {}
                    () = lost => {}
                }
                self.save().await;
            }
            sleep(PERIOD).await;
        }
    }

    /// Goes on from the bookmark, until anything is amiss.
    async fn publish(&mut self) -> Option<()> {
        let Node { hub, nats, prefix, .. } = self.node.clone();
        let generation = nats.generation();
        let bookmark = bookmark(&hub).await.ok()?;
        self.saved = bookmark;
        self.receipts.restart(bookmark);
        let inbox = prefix.unique("receipts");
        let mut answers = nats.client.subscribe(format!("{inbox}.*")).await.ok()?;
        let (_, events) = hub.events_after(Some(self.receipts.safe)).await.ok()?;
        let mut events = pin!(events);
        let mut ticks = interval(PERIOD);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                _ = ticks.tick() => {
                    hub.is_first_node().then_some(())?;
                    self.save().await;
                    if let Some(cursor) = self.receipts.overdue(Instant::now()) {
                        nats.client.publish(format!("{inbox}.{cursor}"), ECHO.into()).await.ok()?;
                    }
                }
                answer = answers.next() => {
                    // An echo on a new connection proves nothing about the old one.
                    (nats.generation() == generation).then_some(())?;
                    self.take(&answer?)?;
                }
                event = events.next(), if self.receipts.has_room() => {
                    let Some((cursor, event)) = event else { break };
                    self.send(cursor, event, &inbox).await?;
                }
            }
        }
        // Hearing the last receipts spares the next publisher from repeating those events.
        while !self.receipts.is_empty() {
            let answer = timeout(PERIOD, answers.next()).await.ok()??;
            (nats.generation() == generation).then_some(())?;
            self.take(&answer)?;
        }
        Some(())
    }

    async fn send(&mut self, cursor: u64, event: Event, inbox: &str) -> Option<()> {
        let Node { nats, prefix, .. } = &self.node;
        let (agent, kind) = (event.agent.as_deref().unwrap_or("_"), &event.kind);
        let subject = prefix.subject(format_args!("events.{agent}.{kind}"));
        let (headers, body) = encode(event, nats.client.max_payload().saturating_sub(HEADER_BYTES));
        self.receipts.expect(cursor, subject.clone(), Instant::now());
        let reply = format!("{inbox}.{cursor}");
        nats.client.publish_with_reply_and_headers(subject, reply, headers, body).await.ok()
    }

    fn take(&mut self, answer: &Message) -> Option<()> {
        let Some(Ok(cursor)) = answer.subject.rsplit('.').next().map(str::parse) else {
            return Some(());
        };
        let body: Value = serde_json::from_slice(&answer.payload).unwrap_or_default();
        if answer.payload == ECHO {
            self.receipts.note_silence(cursor);
        } else if answer.status == Some(StatusCode::NO_RESPONDERS) {
            self.receipts.note(cursor, Receipt::Passed);
        } else if let Some(why) = body["error"]["description"].as_str() {
            if self.complained.is_none_or(|when| when.elapsed() >= PERIOD * 60) {
                self.complained = Some(Instant::now());
                let why = headline(why, 200);
                tracing::warn!("A JetStream stream refused an event ({why}). Check its limits.");
            }
            let is_too_large = body["error"]["err_code"] == TOO_LARGE_FOR_STREAM;
            let receipt = if is_too_large { Receipt::TooLarge } else { Receipt::Refused };
            self.receipts.note(cursor, receipt);
        } else if body["stream"].is_string() {
            self.receipts.note(cursor, Receipt::Stored);
        }
        self.receipts.settle(Instant::now()).ok()
    }

    async fn save(&mut self) {
        let safe = self.receipts.safe;
        if safe > self.saved {
            self.node.hub.set_bookmark(BOOKMARK, safe).await;
            self.saved = safe;
        }
    }
}

/// An event that does not fit loses its parts, then its long texts, and at last its whole body.
fn encode(mut event: Event, room: usize) -> (HeaderMap, Bytes) {
    let mut headers = HeaderMap::new();
    headers.insert("Nats-Msg-Id", format!("{}:{}", event.task, event.seq));
    let fit = |event: &Event| serde_json::to_vec(event).ok().filter(|body| body.len() <= room);
    let body = fit(&event).or_else(|| {
        headers.insert("Parlor-Truncated", "1");
        event.parts.clear();
        fit(&event).or_else(|| {
            (event.text, event.error) = (clip(&event.text, 200).to_string(), None);
            fit(&event)
        })
    });
    (headers, body.unwrap_or_default().into())
}
