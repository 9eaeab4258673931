//! The configuration as the hub needs it. It is replaced whole on a reload.

use std::collections::BTreeMap;
use std::sync::Arc;

use parlor_board::Rules;
use parlor_net::outbound::Guard;

use crate::{Courier, Notifier, Retention, Settings, Timing};

#[derive(Clone, Default)]
pub struct Fleet {
    pub rules: Rules,
    pub roles: BTreeMap<String, Role>,
    pub schedules: BTreeMap<String, Schedule>,
    pub notifiers: BTreeMap<String, Arc<dyn Notifier>>,
    pub couriers: BTreeMap<String, Arc<dyn Courier>>,
    pub edge: Edge,
    /// For calling addresses that strangers supply.
    pub guard: Guard,
    pub retention: Retention,
    /// What each door has been told for the whole hub.
    pub settings: Settings,
}

/// How the hub meets the network.
#[derive(Clone, Debug, Default)]
pub struct Edge {
    /// Where a process on this machine reaches it, with no final slash.
    pub local_url: String,
    /// Where everyone else does, with no final slash.
    pub public_url: Option<String>,
    /// It listens on loopback alone.
    pub is_loopback: bool,
    /// Who answers on routes that name no agent.
    pub front: Option<String>,
    pub max_body: usize,
}

/// An agent's role card, and who may reach it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Role {
    pub name: String,
    pub kind: String,
    pub description: String,
    pub skills: Vec<Skill>,
    /// The media types that it takes and gives.
    pub accepts: Vec<String>,
    pub produces: Vec<String>,
    /// For each of its doors, the path at which it answers.
    pub doors: BTreeMap<String, String>,
    /// Its doors take callers with no key from anywhere.
    pub anonymous: bool,
    /// Workers may connect to serve it.
    pub takes_workers: bool,
    /// Where the output of a worker that Parlor keeps running goes.
    pub log: Option<String>,
    /// Its callers may see its children and its tool calls.
    pub show_work: bool,
    /// What each door has been told about this agent.
    pub settings: Settings,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub tags: Vec<String>,
    pub examples: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub timing: Timing,
    pub overlap: bool,
    pub agent: String,
    pub text: String,
}
