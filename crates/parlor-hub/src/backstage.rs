//! What a caller sees of the work behind its task, where the agent sets `show_work`.
//!
//! That is the task's tool calls, and what the task itself may see of each child: its agent, its
//! progress and its result. A child's own calls and children show only if its agent sets `show_work`
//! too. Model calls, logs, steps and faults never do.

use std::collections::{HashMap, HashSet};
use std::future::pending;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream, SelectAll};
use parlor_board::words::clip;
use parlor_board::{Event, Key, Refusal, State, Task, TaskId, What, Work, limits};

use crate::door::screen;
use crate::feeds::Follower;
use crate::{Hub, Visit};

/// Tasks that are followed at once. Of any more, only the start and the end are seen.
const MOST_WATCHED: usize = 256;

#[derive(Debug)]
pub struct Glimpse {
    pub task: TaskId,
    pub sight: Sight,
}

#[derive(Debug)]
pub enum Sight {
    /// A tool call as it begins, which may not be seen, or as it ends.
    Call(Work),
    /// The rest are of children only.
    Started {
        parent: TaskId,
        agent: String,
    },
    Progress(String),
    /// With the start of its result or, if it did not complete, its last words.
    Ended {
        state: State,
        text: String,
    },
}

/// Gives each task's glimpses in order, from its beginning.
pub struct Backstage {
    visit: Visit,
    root: TaskId,
    events: SelectAll<BoxStream<'static, Result<Heard, Refusal>>>,
    /// The last event that has been seen of each task that is followed.
    watched: HashMap<TaskId, u64>,
    unwatched: HashSet<TaskId>,
    /// For [`Self::next_marked`]: the event to reach in each task.
    marks: HashMap<TaskId, u64>,
}

struct Heard {
    task: TaskId,
    seq: u64,
    has_ended: bool,
    glimpse: Option<Glimpse>,
}

impl Visit {
    /// It shows nothing unless the agent sets `show_work`.
    pub async fn backstage(&self, task: TaskId) -> Result<Backstage, Refusal> {
        let (events, watched, unwatched, marks) = Default::default();
        let mut backstage =
            Backstage { visit: self.clone(), root: task, events, watched, unwatched, marks };
        if shows_work(&self.hub, &self.agent) {
            self.own(&task.to_string()).await.map_err(screen)?;
            backstage.watch(task, &self.agent);
        }
        Ok(backstage)
    }
}

impl Backstage {
    /// Waits for ever once there is no more to see. It may be cancelled without loss.
    pub async fn next(&mut self) -> Result<Glimpse, Refusal> {
        loop {
            if let Some(glimpse) = self.hear().await?.glimpse {
                return Ok(glimpse);
            }
        }
    }

    /// Marks the present, so that the work can be shown before whatever came of it.
    pub async fn mark(&mut self) -> Result<(), Refusal> {
        self.mark_tasks(self.watched.keys().copied().collect()).await
    }

    /// None once all that came before the mark has been given.
    pub async fn next_marked(&mut self) -> Result<Option<Glimpse>, Refusal> {
        while !self.marks.is_empty() {
            let Heard { task, seq, has_ended, glimpse } = self.hear().await?;
            let mark = self.marks.get(&task).copied();
            if has_ended || mark.is_some_and(|mark| mark <= seq) {
                self.marks.remove(&task);
            }
            let Some(glimpse) = glimpse else { continue };
            if mark.is_some() && matches!(glimpse.sight, Sight::Started { .. }) {
                self.mark_tasks(vec![glimpse.task]).await?;
            }
            return Ok(Some(glimpse));
        }
        Ok(None)
    }

    async fn mark_tasks(&mut self, ids: Vec<TaskId>) -> Result<(), Refusal> {
        let tasks = self.visit.hub.records::<Task>(ids.into_iter().map(Key::Task)).await;
        for task in tasks.map_err(screen)?.into_iter().flatten() {
            if self.watched.get(&task.id).is_some_and(|seen| *seen < task.seq) {
                self.marks.insert(task.id, task.seq);
            }
        }
        Ok(())
    }

    async fn hear(&mut self) -> Result<Heard, Refusal> {
        let next = async {
            let Some(heard) = self.events.next().await else { return pending().await };
            heard
        };
        let mut heard = self.visit.pass.during(next).await.map_err(screen)?;
        match heard.has_ended {
            true => self.watched.remove(&heard.task),
            false => self.watched.insert(heard.task, heard.seq),
        };
        match &heard.glimpse {
            Some(Glimpse { task, sight: Sight::Started { agent, .. } }) => self.watch(*task, agent),
            // A child that is followed tells of its own end, after all else that it did.
            Some(Glimpse { task, sight: Sight::Ended { .. } })
                if *task != heard.task && !self.unwatched.remove(task) =>
            {
                heard.glimpse = None;
            }
            _ => {}
        }
        Ok(heard)
    }

    fn watch(&mut self, task: TaskId, agent: &str) {
        if self.watched.len() >= MOST_WATCHED {
            self.unwatched.insert(task);
            return;
        }
        let hub = self.visit.hub.clone();
        let follower = Follower::new(&hub, task, 0);
        let lens = Lens { is_child: task != self.root, shows_work: shows_work(&hub, agent), hub };
        let events = stream::try_unfold(Some((follower, lens)), async |state| {
            let Some((mut follower, lens)) = state else { return Ok(None) };
            let event = follower.next().await?;
            let (glimpse, has_ended) =
                (lens.look(&event).await?, matches!(event.what, What::Ended(_)));
            let heard = Heard { task: event.task, seq: event.seq, has_ended, glimpse };
            Ok(Some((heard, (!has_ended).then_some((follower, lens)))))
        });
        self.watched.insert(task, 0);
        self.events.push(events.boxed());
    }
}

fn shows_work(hub: &Hub, agent: &str) -> bool {
    hub.fleet().roles.get(agent).is_some_and(|role| role.show_work)
}

/// Decides what may be seen of one task's events.
struct Lens {
    hub: Hub,
    is_child: bool,
    shows_work: bool,
}

impl Lens {
    async fn look(&self, event: &Event) -> Result<Option<Glimpse>, Refusal> {
        let (task, sight) = match &event.what {
            What::Work(work) if self.shows_work && work.kind == "tool" => {
                (event.task, Sight::Call(Work::clone(work)))
            }
            What::ChildStarted { child, agent, .. } if self.shows_work => {
                (*child, Sight::Started { parent: event.task, agent: agent.clone() })
            }
            What::ChildEnded { child, state, .. } if self.shows_work => {
                (*child, Sight::Ended { state: *state, text: String::new() })
            }
            What::Progress(text) if self.is_child => (event.task, Sight::Progress(text.clone())),
            What::Ended(end) if self.is_child => {
                let text = match end.state {
                    State::Completed => {
                        self.hub.results(&[event.task]).await?.pop().map(|it| it.text)
                    }
                    _ => end.message.clone(),
                };
                let text = clip(&text.unwrap_or_default(), limits::WORK_CHARS);
                (event.task, Sight::Ended { state: end.state, text })
            }
            _ => return Ok(None),
        };
        Ok(Some(Glimpse { task, sight }))
    }
}
