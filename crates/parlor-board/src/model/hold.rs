use serde::{Deserialize, Serialize};

use super::TaskId;

/// A named lock. The record exists only while somebody has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// The owner, then each descendant that has borrowed it from the one before.
    pub holders: Vec<Claim>,
    pub waiters: Vec<Claim>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub task: TaskId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ancestors: Vec<TaskId>,
}

impl Claim {
    fn descends_from(&self, task: TaskId) -> bool {
        self.ancestors.contains(&task)
    }
}

impl Hold {
    /// The task that has the use of it now.
    pub fn user(&self) -> Option<TaskId> {
        self.holders.last().map(|claim| claim.task)
    }

    pub fn is_held_by(&self, task: TaskId) -> bool {
        self.holders.iter().any(|claim| claim.task == task)
    }

    pub(crate) fn is_free_for(&self, claim: &Claim) -> bool {
        self.user().is_none_or(|user| claim.descends_from(user))
    }

    /// The waiters that cannot have the hold until `task` has had it and let go.
    ///
    /// A waiter whose ancestor is ahead of it will borrow, and so passes all but that ancestor's
    /// other descendants.
    pub(crate) fn blocked_by(&self, task: TaskId) -> Vec<TaskId> {
        let line = || self.holders.iter().chain(&self.waiters);
        let Some((place, blocker)) = line().enumerate().find(|(_, claim)| claim.task == task)
        else {
            return Vec::new();
        };
        let is_holder = place < self.holders.len();
        let is_blocked = |at: usize, waiter: &Claim| {
            let lender = || {
                let ahead = |id: &&TaskId| line().take(at).any(|claim| claim.task == **id);
                waiter.ancestors.iter().rev().find(ahead)
            };
            let passes = || lender().is_some_and(|lender| !blocker.descends_from(*lender));
            !waiter.descends_from(task) && (is_holder || !passes())
        };
        line()
            .enumerate()
            .skip(self.holders.len().max(place + 1))
            .filter(|(at, waiter)| is_blocked(*at, waiter))
            .map(|(_, waiter)| waiter.task)
            .collect()
    }
}
