//! The changes to a task, as its caller may see them.

use std::sync::Arc;

use parlor_board::{Change, Chunk, Event, Refusal, State, Timestamp, What};

use crate::View;
use crate::access::{Pass, Seat};
use crate::door::screen;
use crate::feeds::Follower;

#[derive(Clone, Debug)]
pub struct Update {
    pub seq: u64,
    pub at: Timestamp,
    pub change: Change,
}

pub struct Updates {
    follower: Follower,
    /// The artifacts whose last chunk has not come.
    drafts: Vec<String>,
    /// The task's completion, while those are being closed.
    held: Option<Arc<Event>>,
    pass: Pass,
    _seat: Seat,
}

impl Updates {
    pub(crate) fn after(follower: Follower, past: &[Event], pass: &Pass, seat: Seat) -> Self {
        let pass = pass.clone();
        let mut updates = Self { follower, drafts: Vec::new(), held: None, pass, _seat: seat };
        past.iter().for_each(|event| updates.track(event));
        updates
    }

    /// Waits for the next change. It may be cancelled without loss.
    pub async fn next(&mut self) -> Result<Update, Refusal> {
        loop {
            let event = self.event().await?;
            let (seq, at) = (event.seq, event.at);
            // An agent that streams never says which chunk is its last, so completing says it.
            if matches!(&event.what, What::Ended(end) if end.state == State::Completed)
                && let Some(name) = self.drafts.pop()
            {
                self.held = Some(event);
                let chunk = Chunk { name, parts: Vec::new(), append: true, last: true };
                return Ok(Update { seq, at, change: Change::Artifact(chunk) });
            }
            if let Some(change) = Change::of(&event) {
                return Ok(Update { seq, at, change });
            }
        }
    }

    /// Folds changes into `view` until the task ends or asks. It may be cancelled without loss.
    pub async fn settle(&mut self, view: &mut View) -> Result<(), Refusal> {
        while !view.transcript.status.is_settled() {
            view.transcript.apply(&*self.event().await?);
        }
        Ok(())
    }

    async fn event(&mut self) -> Result<Arc<Event>, Refusal> {
        let event = match self.held.take() {
            Some(held) => held,
            None => self.pass.during(self.follower.next()).await.map_err(screen)?,
        };
        self.track(&event);
        Ok(event)
    }

    fn track(&mut self, event: &Event) {
        if let What::Artifact(chunk) = &event.what {
            self.drafts.retain(|name| *name != chunk.name);
            self.drafts.extend((!chunk.last).then(|| chunk.name.clone()));
        }
    }
}
