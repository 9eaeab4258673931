//! Deleting finished trees and old lines of the audit trail, as time passes.

use std::collections::HashSet;
use std::time::Duration;

use parlor_board::words::count;
use parlor_board::{Deed, Key, Refusal, State, Task, TaskId, Timestamp};
use parlor_store::{Shelf, TaskQuery};

use super::{Activity, Pages};
use crate::{Hub, refusal, time};

const LONGEST_GAP: Duration = Duration::from_secs(3_600);

/// None keeps them for ever.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Retention {
    /// From the end of a tree's root.
    pub tasks: Option<Duration>,
    pub audit: Option<Duration>,
}

pub(crate) async fn run(hub: Hub) {
    let mut fleet = hub.0.fleet.subscribe();
    loop {
        let retention = fleet.borrow_and_update().retention;
        if hub.is_first_node()
            && let Err(refusal) = hub.sweep(retention).await
            && !hub.0.draining.is_cancelled()
        {
            tracing::warn!("Old tasks could not be deleted this time. {refusal}");
        }
        let periods = [retention.tasks, retention.audit].into_iter().flatten();
        let gap = periods.map(|period| period / 4).fold(LONGEST_GAP, Duration::min);
        let _ = tokio::time::timeout(gap, fleet.changed()).await;
    }
}

fn ago(period: Duration) -> Timestamp {
    Timestamp(time::now().0 - (Timestamp(0) + period).0)
}

impl Hub {
    async fn sweep(&self, retention: Retention) -> Result<(), Refusal> {
        if let Some(period) = retention.audit {
            self.delete_notes(Deed::PREFIX, &Deed::key_at(ago(period))).await?;
        }
        let trees = match retention.tasks {
            Some(period) => self.delete_ended_before(ago(period)).await?,
            None => 0,
        };
        if trees > 0 {
            // Receipts stay until they expire, so that a late repeat is not run a second time.
            self.delete_leftovers(Shelf::Notes).await?;
            self.0.reader.scrub().await.map_err(refusal)?;
            tracing::debug!("Retention deleted {}.", count(trees, "finished tree"));
        }
        // With no retention too, since an erasure may have been cut short.
        self.delete_loose_blobs().await.map(drop)
    }

    async fn delete_ended_before(&self, cutoff: Timestamp) -> Result<u64, Refusal> {
        let oldest = TaskQuery { roots_only: true, oldest_first: true, ..TaskQuery::default() };
        let (mut pages, mut awaited, mut trees) = (Pages(oldest), None, 0);
        while let Some(roots) = pages.next(self).await? {
            let is_last = roots.last().is_some_and(|root| root.created_at > cutoff);
            let mut old = Vec::new();
            for root in roots.into_iter().filter(|root| !root.is_live() && root.since <= cutoff) {
                if awaited.is_none() {
                    awaited = Some(self.awaited_roots().await?);
                }
                // A retry reads the children and the answers of the task that it repeats.
                let retry = self.records::<Task>(root.links.retried_as.map(Key::Task)).await?;
                let is_needed = retry.iter().any(Option::is_some)
                    || awaited.as_ref().is_some_and(|awaited| awaited.contains(&root.id));
                if !is_needed && self.activity(&root).await? == Activity::None {
                    old.push(root);
                }
            }
            self.delete_trees(&old).await?;
            trees += old.len() as u64;
            if is_last {
                break;
            }
        }
        Ok(trees)
    }

    /// The trees whose results some live task is to be given.
    async fn awaited_roots(&self) -> Result<HashSet<TaskId>, Refusal> {
        let states = State::ALL.into_iter().filter(|state| state.is_live()).collect();
        let mut pages = Pages(TaskQuery { states, roots_only: true, ..TaskQuery::default() });
        let mut roots = HashSet::new();
        while let Some(live) = pages.next(self).await? {
            let after: Vec<Key> =
                live.into_iter().flat_map(|task| task.links.after).map(Key::Task).collect();
            roots.extend(self.records::<Task>(after).await?.iter().flatten().map(Task::root));
        }
        Ok(roots)
    }
}
