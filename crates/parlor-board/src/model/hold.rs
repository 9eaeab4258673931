use serde::{Deserialize, Serialize};

use super::TaskId;

/// A named lock. The record exists only while somebody has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    /// The owner, then each descendant that has borrowed it from the one before.
    pub holders: Vec<Claim>,
    /// In the order in which they will have it. That order never changes, so a wait that closed
    /// no cycle when it began cannot close one later.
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

    /// Puts a claim in line. One that will borrow from an ancestor goes behind that ancestor's
    /// other borrowers, and any other goes last.
    pub(crate) fn enqueue(&mut self, claim: Claim) {
        let line = || self.holders.iter().chain(&self.waiters);
        let behind = |lender: &TaskId| {
            let next = line().position(|other| other.task == *lender)? + 1;
            Some(next + line().skip(next).take_while(|other| other.descends_from(*lender)).count())
        };
        let place = claim.ancestors.iter().rev().find_map(behind);
        let at = place.map_or(self.waiters.len(), |place| place.saturating_sub(self.holders.len()));
        self.waiters.insert(at, claim);
    }

    /// The waiters that cannot have the hold until `task` has had it and let go.
    pub(crate) fn blocked_by(&self, task: TaskId) -> Vec<TaskId> {
        let behind = if self.is_held_by(task) {
            Some(0)
        } else {
            self.waiters.iter().position(|claim| claim.task == task).map(|at| at + 1)
        };
        let waiters = behind.map_or(&[][..], |at| &self.waiters[at..]).iter();
        waiters.filter(|waiter| !waiter.descends_from(task)).map(|waiter| waiter.task).collect()
    }
}
