//! Sharing a board with other nodes.
//!
//! Nothing here is needed for safety, since every commit checks its versions. It is how a node
//! learns soon that it has something to do.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parlor_board::{Command, Key, Nodes, Refusal, Serving, State, TaskId, Timestamp};
use parlor_store::{Cursor, Peers};
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::{Hub, lock, refusal, time};

/// How often a node asks for news when no wake-up comes.
const POLL: Duration = Duration::from_secs(1);
/// The least time between two questions, so that a busy peer does not keep this node asking.
const QUIET: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(crate) struct Sharing {
    rung: Notify,
    /// This node's runners changed, or the store came back.
    pub changed: Notify,
    is_first: AtomicBool,
    pub is_cut_off: AtomicBool,
    pub hints: std::sync::Mutex<Hints>,
}

/// What the commit loop has yet to hear.
#[derive(Default)]
pub(crate) struct Hints {
    pub changed: Vec<TaskId>,
    pub ready: Vec<String>,
    pub next_due: Option<Timestamp>,
}

impl Hub {
    /// None on a board that only one hub can use.
    pub fn node(&self) -> Option<String> {
        self.fleet().rules.node.clone()
    }

    /// True on one live node, except for a moment as nodes come and go.
    pub fn is_first_node(&self) -> bool {
        self.node().is_none() || self.0.sharing.is_first.load(Ordering::Relaxed)
    }

    /// A bus says that another node has committed.
    pub fn hear_of_commit(&self) {
        self.0.sharing.rung.notify_one();
    }

    /// The runners that take turns, on every node.
    pub(crate) async fn serving(&self) -> Result<Vec<Serving>, Refusal> {
        let mut runners = self.0.runners.serving();
        if let Some(own) = self.node() {
            let nodes = self.record::<Nodes>(Key::Nodes).await?.unwrap_or_default();
            let others = nodes.alive(time::now()).filter(|(name, _)| **name != own);
            runners.extend(others.flat_map(|(_, presence)| presence.runners.iter().cloned()));
        }
        Ok(runners)
    }

    /// Gives where to go on from, and whether there is more already.
    pub(crate) async fn take_news(
        &self,
        peers: &dyn Peers,
        after: Option<Cursor>,
    ) -> Result<(Cursor, bool), Refusal> {
        let asked_at = time::now();
        let news = peers.news(after).await.map_err(refusal)?;
        time::follow_store(asked_at, news.now);

        let outdated = news.tasks.iter().map(|latest| {
            let is_running = latest.state == State::Running;
            (latest.task, latest.turn - u32::from(is_running))
        });
        self.0.runners.stop_up_to(&outdated.collect(), "another node ended the turn");
        let changed: Vec<TaskId> = news.tasks.iter().map(|latest| latest.task).collect();
        self.0.feeds.catch_up(Some(&changed));
        let mut hints = lock(&self.0.sharing.hints);
        hints.changed.extend(changed);
        (hints.ready, hints.next_due) = (news.agents_with_ready_tasks, news.next_due);
        self.0.wake.notify_one();
        Ok((news.cursor, news.is_cut_short))
    }

    pub(crate) async fn announce(&self) -> Result<(), Refusal> {
        let is_draining = self.0.draining.is_cancelled();
        let runners = if is_draining { Vec::new() } else { self.0.runners.serving() };
        self.enqueue(Command::Present(Some(runners))).await.await?;
        let nodes = self.record::<Nodes>(Key::Nodes).await?.unwrap_or_default();
        let first = nodes.alive(time::now()).next().map(|(name, _)| name.clone());
        self.0.sharing.is_first.store(first == self.node(), Ordering::Relaxed);
        Ok(())
    }
}

pub(crate) async fn listen(hub: Hub, peers: Arc<dyn Peers>, mut cursor: Cursor) {
    let (sharing, mut has_more) = (&hub.0.sharing, false);
    loop {
        tokio::select! {
            () = peers.rung() => {}
            () = sharing.rung.notified() => {}
            () = sleep(if has_more { Duration::ZERO } else { POLL }) => {}
        }
        let news = hub.take_news(&*peers, Some(cursor)).await;
        if sharing.is_cut_off.swap(news.is_err(), Ordering::Relaxed) != news.is_err() {
            sharing.changed.notify_one();
        }
        (cursor, has_more) = news.unwrap_or((cursor, false));
        sleep(QUIET).await;
    }
}

pub(crate) async fn stay_present(hub: Hub) {
    loop {
        let _ =
            tokio::time::timeout(hub.heartbeat_interval(), hub.0.sharing.changed.notified()).await;
        // The commit loop has said what is wrong with the store.
        let _ = hub.announce().await;
        sleep(QUIET).await;
    }
}
