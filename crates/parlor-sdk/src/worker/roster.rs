//! The turns that a link is running, with the reports that the hub has not yet answered.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parlor_wire::frames::{Reply, TurnRef, Welcome};
use tokio::task::AbortHandle;
use tokio_tungstenite::tungstenite::Message;

use super::say;
use super::turn::{Outgoing, Turn, too_large};

#[derive(Default)]
pub(super) struct Roster {
    running: HashMap<TurnRef, Running>,
    /// Counts reports across all turns, which gives the order in which they were sent.
    filed: u64,
}

struct Running {
    turn: Arc<Turn>,
    handler: Option<AbortHandle>,
    /// By `seq`, each with its place in the order of sending.
    unanswered: BTreeMap<u64, (u64, Outgoing)>,
    was_seen_blocking: bool,
}

impl Running {
    fn cancel_handler(&self) {
        self.handler.iter().for_each(AbortHandle::abort);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.turn.close();
        self.cancel_handler();
    }
}

impl Roster {
    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    pub fn turns(&self) -> Vec<TurnRef> {
        self.running.keys().cloned().collect()
    }

    pub fn add(&mut self, turn: Arc<Turn>, handler: Option<AbortHandle>) {
        let (id, unanswered) = (turn.id.clone(), BTreeMap::new());
        self.running.insert(id, Running { turn, handler, unanswered, was_seen_blocking: false });
    }

    pub fn stop(&mut self, id: &TurnRef, reason: &str) {
        // A turn whose ending reached the hub just before the connection broke is no news.
        if self.running.remove(id).is_some_and(|running| !running.turn.has_ended()) {
            say(format_args!("Turn {} of task {} was stopped: {reason}", id.turn, id.task));
        }
    }

    pub fn abandon_all(&self) {
        for running in self.running.values() {
            running.turn.abandon();
            running.cancel_handler();
        }
    }

    /// Keeps a report until it is answered, and gives its frame if that is to be sent.
    pub fn file(&mut self, report: Outgoing, max_frame_bytes: u64) -> Option<Message> {
        let running = self.running.get_mut(&report.turn)?;
        // The hub may have come back with a lower limit than the turn began under.
        if let Some(why) = too_large(report.frame.len(), max_frame_bytes) {
            let message = format!("A report cannot be sent: {why}.");
            let error = parlor_wire::Error { code: "limit".into(), message, hint: None };
            report.awaited.settle(&running.turn, Reply::Refused { error });
            return None;
        }
        let frame = report.frame.clone();
        self.filed += 1;
        running.unanswered.insert(report.seq, (self.filed, report));
        Some(frame)
    }

    pub fn unanswered(&self, id: &TurnRef, seq: u64) -> Option<Message> {
        let (_, report) = self.running.get(id)?.unanswered.get(&seq)?;
        Some(report.frame.clone())
    }

    pub fn answer(&mut self, id: &TurnRef, seq: u64, reply: Reply) {
        let Some(running) = self.running.get_mut(id) else { return };
        let Some((_, report)) = running.unanswered.remove(&seq) else { return };
        match reply {
            Reply::Refused { error } if error.code == "stale" => self.stop(id, &error.message),
            Reply::Ok if report.is_ending => {
                report.awaited.settle(&running.turn, Reply::Ok);
                self.running.remove(id);
            }
            // With its handler gone, nobody is left to end the turn in another way.
            _ if report.is_ending && report.awaited.is_forgotten() => drop(self.running.remove(id)),
            reply => report.awaited.settle(&running.turn, reply),
        }
    }

    /// The hub does not say which frame it could not read. It answers in order, so the oldest that
    /// is left is the best guess.
    pub fn refuse_oldest(&mut self, error: parlor_wire::Error) {
        let firsts = self.running.values().filter_map(|turn| turn.unanswered.values().next());
        if let Some((_, report)) = firsts.min_by_key(|(place, _)| *place) {
            let (id, seq) = (report.turn.clone(), report.seq);
            self.answer(&id, seq, Reply::Refused { error });
        }
    }

    /// Stops the turns that are no longer ours, and gives the frames to send again for the rest.
    pub fn reclaim(&mut self, welcome: &Welcome) -> Vec<Message> {
        for id in self.turns().iter().filter(|id| !welcome.reclaimed.contains(id)) {
            self.stop(id, "the hub did not keep it while the connection was down.");
        }
        let unanswered = self.running.values_mut().map(|turn| std::mem::take(&mut turn.unanswered));
        let in_order: BTreeMap<u64, Outgoing> =
            unanswered.flat_map(BTreeMap::into_values).collect();
        in_order.into_values().filter_map(|sent| self.file(sent, welcome.max_frame_bytes)).collect()
    }

    pub fn warn_of_blocking(&mut self, limit: Duration) {
        for running in self.running.values_mut().filter(|running| !running.was_seen_blocking) {
            if running.turn.blocked_for() >= limit {
                running.was_seen_blocking = true;
                say(format_args!(
                    "The handler of task {} is blocking its thread. It keeps its lease, but cannot \
                     be cancelled. Move blocking work to `tokio::task::spawn_blocking`.",
                    running.turn.id.task
                ));
            }
        }
    }
}
