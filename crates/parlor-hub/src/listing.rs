//! A caller's own tasks, a page at a time.

use parlor_board::words::clip;
use parlor_board::{Refusal, RefusalKind, Stage, Task, TaskId, Timestamp, Transcript, stored_size};
use parlor_store::{ByStatus, TaskQuery};

use crate::door::screen;
use crate::{View, Visit, refusal};

/// A page ends early once it holds this much.
const PAGE_BYTES: u64 = 16 << 20;

#[derive(Debug, Default)]
pub struct Listing {
    pub thread: Option<String>,
    pub stage: Option<Stage>,
    /// The earliest time of a task's status.
    pub since: Option<Timestamp>,
    /// What the page before gave as `next`.
    pub after: Option<String>,
    pub limit: usize,
}

pub struct Listed {
    /// The latest status first.
    pub views: Vec<View>,
    pub next: Option<String>,
    /// On all pages.
    pub total: u64,
}

impl Visit {
    /// The tasks that the caller began at any of this agent's doors. `trim` takes out of each what
    /// is not wanted, before its size is counted.
    pub async fn list(
        &self,
        listing: Listing,
        trim: impl Fn(&mut Transcript),
    ) -> Result<Listed, Refusal> {
        self.try_list(listing, trim).await.map_err(screen)
    }

    async fn try_list(
        &self,
        Listing { thread, stage, since, after, limit }: Listing,
        trim: impl Fn(&mut Transcript),
    ) -> Result<Listed, Refusal> {
        let thread = match thread {
            Some(name) => Some(self.thread_id(&name).await?),
            // They are all one caller, so a full list would show each the others' tasks.
            None if self.is_anonymous() => {
                let words = "A caller with no key can list only a conversation that it names.";
                return Err(RefusalKind::Invalid.because(words));
            }
            None => None,
        };
        let query = |after, limit| TaskQuery {
            agent: Some(self.agent.clone()),
            lane: Some(Task::lane_of(&self.by.actor, &self.by.actor)),
            thread,
            shown: Some(ByStatus { stage, since, after }),
            limit,
            ..TaskQuery::default()
        };
        let (reader, after) = (&self.hub.0.reader, after.as_deref().map(read_place).transpose()?);
        let (page, all) = (query(after, limit + 1), query(None, usize::MAX));
        let (found, total) =
            tokio::try_join!(reader.tasks(page), reader.count(all)).map_err(refusal)?;

        let (mut views, mut bytes, mut place) = (Vec::new(), 0, None);
        for (_, task) in found {
            if views.len() == limit || bytes > PAGE_BYTES {
                return Ok(Listed { views, next: place, total });
            }
            let mut view = View::of(&task, &self.past(&task, task.seq).await?);
            trim(&mut view.transcript);
            bytes += size(&view.transcript);
            place = task.shown.map(|shown| format!("{}.{}", shown.at.0, task.id));
            views.push(view);
        }
        Ok(Listed { views, next: None, total })
    }
}

fn read_place(token: &str) -> Result<(Timestamp, TaskId), Refusal> {
    let read = |(at, id): (&str, &str)| Some((Timestamp(at.parse().ok()?), TaskId::parse(id)?));
    token.split_once('.').and_then(read).ok_or_else(|| {
        let token = clip(token, 60);
        RefusalKind::Invalid.because(format!("`{token}` is not a page token from an earlier list."))
    })
}

fn size(transcript: &Transcript) -> u64 {
    let said = transcript.history.iter().map(|said| stored_size(&said.message));
    said.chain(transcript.artifacts.iter().map(|artifact| stored_size(&artifact.parts))).sum()
}
