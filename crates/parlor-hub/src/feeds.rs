//! Following a task's events. The live feed is only a short cut: the store has them all.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use futures_util::{Stream, stream};
use parlor_board::{Bookmark, Command, Event, Key, Refusal, TaskId};
use parlor_wire as wire;
use tokio::sync::{mpsc, watch};

use crate::{Hub, lock, refusal, show, shutting_down};

/// A subscriber that is this far behind is cut off, and catches up from the store.
const BUFFER: usize = 256;
const PAGE: usize = 500;

type Subscribers = HashMap<TaskId, Vec<mpsc::Sender<Arc<Event>>>>;

#[derive(Default)]
pub(crate) struct Feeds {
    subscribers: Arc<Mutex<Subscribers>>,
    /// These change when this node, and when any node, has added events.
    own_commits: watch::Sender<()>,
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
        self.own_commits.send_replace(());
        self.commits.send_replace(());
    }

    /// Sends the followers of these tasks, or of all, to the store for events that were not
    /// published here.
    pub fn catch_up(&self, tasks: Option<&[TaskId]>) {
        let mut subscribers = lock(&self.subscribers);
        match tasks {
            Some([]) => return,
            Some(tasks) => tasks.iter().for_each(|task| drop(subscribers.remove(task))),
            None => subscribers.clear(),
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

impl Hub {
    /// Changes after each commit by this node that added events.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.0.feeds.own_commits.subscribe()
    }

    /// Every task's events after `cursor`, or from now, each with its own cursor. Also gives where
    /// it begins. It ends if the store fails or the hub closes.
    pub async fn events_after(
        &self,
        cursor: Option<u64>,
    ) -> Result<(u64, impl Stream<Item = (u64, wire::Event)> + use<>), Refusal> {
        let (hub, commits) = (self.clone(), self.0.feeds.commits());
        let end = hub.0.reader.feed_end().await.map_err(refusal)?;
        let start = cursor.map_or(end, |cursor| cursor.min(end));
        let state = (hub, commits, start, VecDeque::new());
        let events = stream::unfold(state, async |(hub, mut commits, after, mut page)| {
            while page.is_empty() {
                commits.mark_unchanged();
                page = hub.0.reader.feed(after, PAGE).await.ok()?.into();
                if page.is_empty() {
                    hub.0.closing.run_until_cancelled(commits.changed()).await?.ok()?;
                }
            }
            let (cursor, agent, event) = page.pop_front()?;
            let mut shown = show::event(&event);
            shown.agent = Some(agent);
            Some(((cursor, shown), (hub, commits, cursor, page)))
        });
        Ok((start, events))
    }

    pub async fn bookmark(&self, name: &str) -> Result<Option<u64>, Refusal> {
        Ok(self.record(Key::Bookmark(name.to_owned())).await?.map(|Bookmark(place)| place))
    }

    pub async fn set_bookmark(&self, name: &str, place: u64) {
        self.tell(Command::Bookmark { name: name.to_owned(), place }).await;
    }
}
