//! Following a task's events. The live feed is only a short cut: the store has them all.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use parlor_board::{Event, Refusal, TaskId};
use tokio::sync::{mpsc, watch};

use crate::{Hub, lock, refusal, shutting_down};

/// A subscriber that is this far behind is cut off, and catches up from the store.
const BUFFER: usize = 256;
const PAGE: usize = 500;

type Subscribers = HashMap<TaskId, Vec<mpsc::Sender<Arc<Event>>>>;

#[derive(Default)]
pub(crate) struct Feeds {
    subscribers: Arc<Mutex<Subscribers>>,
    commits: watch::Sender<()>,
}

pub(crate) struct Subscription {
    task: TaskId,
    events: mpsc::Receiver<Arc<Event>>,
    subscribers: Arc<Mutex<Subscribers>>,
}

impl Feeds {
    pub fn subscribe(&self, task: TaskId) -> Subscription {
        let (sender, events) = mpsc::channel(BUFFER);
        lock(&self.subscribers).entry(task).or_default().push(sender);
        Subscription { task, events, subscribers: self.subscribers.clone() }
    }

    /// Changes after each commit that added events.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.commits.subscribe()
    }

    pub fn publish(&self, events: Vec<Event>) {
        if events.is_empty() {
            return;
        }
        let mut subscribers = lock(&self.subscribers);
        for event in events {
            if let Some(senders) = subscribers.get_mut(&event.task) {
                let event = Arc::new(event);
                senders.retain(|sender| sender.try_send(event.clone()).is_ok());
            }
        }
        self.commits.send_replace(());
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.events.close();
        let mut subscribers = lock(&self.subscribers);
        if let Some(senders) = subscribers.get_mut(&self.task) {
            senders.retain(|sender| !sender.is_closed());
            if senders.is_empty() {
                subscribers.remove(&self.task);
            }
        }
    }
}

/// Gives each of a task's events once, in order.
pub(crate) struct Follower {
    hub: Hub,
    live: Subscription,
    seen: u64,
    /// The store may hold events that the live feed will not bring.
    is_behind: bool,
    read: VecDeque<Event>,
}

impl Follower {
    pub fn new(hub: &Hub, task: TaskId, after: u64) -> Self {
        Self { is_behind: true, ..Self::joined(hub, hub.0.feeds.subscribe(task), after) }
    }

    /// For a subscription that is known to bring everything after `after`.
    pub fn joined(hub: &Hub, live: Subscription, after: u64) -> Self {
        Self { hub: hub.clone(), live, seen: after, is_behind: false, read: VecDeque::new() }
    }

    pub fn seen(&self) -> u64 {
        self.seen
    }

    /// It may be cancelled without loss.
    pub async fn next(&mut self) -> Result<Arc<Event>, Refusal> {
        loop {
            if let Some(event) = self.read.pop_front() {
                self.seen = event.seq;
                return Ok(Arc::new(event));
            }
            if self.is_behind {
                let page = self.hub.0.reader.events(self.live.task, self.seen, PAGE);
                self.read = page.await.map_err(refusal)?.into();
                self.is_behind = !self.read.is_empty();
                continue;
            }
            let event = tokio::select! {
                biased;
                event = self.live.events.recv() => event,
                () = self.hub.closed() => return Err(shutting_down()),
            };
            match event {
                Some(event) if event.seq <= self.seen => {}
                Some(event) if event.seq == self.seen + 1 => {
                    self.seen = event.seq;
                    return Ok(event);
                }
                Some(_) => self.is_behind = true,
                None => *self = Self::new(&self.hub, self.live.task, self.seen),
            }
        }
    }
}
