use serde::{Deserialize, Serialize};

use super::{Actor, Day, Fingerprint, Key, Trace, is_default};
use crate::DailyCap;

/// What comes with a message, from the hub and not from its sender's own words.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    /// None for a caller that has no limits, and so needs no account.
    pub allowance: Option<Allowance>,
    pub trace: Option<Trace>,
}

/// The limits on one caller.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Allowance {
    #[serde(skip_serializing_if = "is_default")]
    pub open_tasks: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub daily: DailyCap,
}

impl Allowance {
    #[must_use]
    pub fn or(&self, usual: &Self) -> Self {
        let daily = DailyCap {
            tasks: self.daily.tasks.or(usual.daily.tasks),
            tokens: self.daily.tokens.or(usual.daily.tokens),
            cost: self.daily.cost.or(usual.daily.cost),
        };
        Self { open_tasks: self.open_tasks.or(usual.open_tasks), daily }
    }
}

/// What one caller is using. With no daily cap, it is deleted as its last task ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    pub open_tasks: u64,
    /// As it was when the caller last started a task.
    #[serde(skip_serializing_if = "is_default")]
    pub cap: DailyCap,
    #[serde(skip_serializing_if = "is_default")]
    pub today: Day,
}

impl Account {
    pub fn key(caller: &Actor) -> Key {
        Key::Account(Fingerprint::of(caller))
    }
}

/// Where a root task is counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counted {
    /// Among its caller's open tasks.
    #[serde(skip_serializing_if = "is_default")]
    pub open: bool,
    /// In its agent's queue, until its first turn.
    #[serde(skip_serializing_if = "is_default")]
    pub queued: bool,
    /// What its tree spends comes out of its caller's day.
    #[serde(skip_serializing_if = "is_default")]
    pub capped: bool,
}
