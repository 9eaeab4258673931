//! The configuration as the hub needs it. It is replaced whole on a reload.

use std::collections::BTreeMap;
use std::sync::Arc;

use ipnet::IpNet;
use parlor_board::Rules;
use parlor_net::outbound::Guard;
use parlor_net::tls::Acceptor;

use crate::{Authority, Courier, Limits, Notifier, Observer, Retention, Settings, Timing, Traces};

#[derive(Clone, Default)]
pub struct Fleet {
    pub rules: Rules,
    pub roles: BTreeMap<String, Role>,
    pub schedules: BTreeMap<String, Schedule>,
    pub notifiers: BTreeMap<String, Arc<dyn Notifier>>,
    pub couriers: BTreeMap<String, Arc<dyn Courier>>,
    pub edge: Edge,
    pub observer: Option<Observer>,
    pub traces: Option<Traces>,
    /// For calling addresses that strangers supply.
    pub guard: Guard,
    pub retention: Retention,
    /// What each door has been told for the whole hub.
    pub settings: Settings,
}

/// How the hub meets the network.
#[derive(Clone, Debug, Default)]
pub struct Edge {
    /// Where it listens. None of these URLs has a final slash.
    pub url: String,
    /// Where the API and the console listen, if not with the doors.
    pub api_url: Option<String>,
    /// Where a process on this machine reaches the API, with no need of a certificate.
    pub local_url: String,
    /// What callers elsewhere write in place of `url`.
    pub public_url: Option<String>,
    /// It listens on loopback alone.
    pub is_loopback: bool,
    /// Who answers on routes that name no agent.
    pub front: Option<String>,
    pub max_body: usize,
    pub tls: Option<Acceptor>,
    /// Other sites whose pages may call it.
    pub origins: Vec<String>,
    /// Those whose word on a caller's address, or name, is believed.
    pub proxies: Vec<IpNet>,
    pub limits: Limits,
    pub authorities: Vec<Authority>,
}

impl Edge {
    pub fn doors_url(&self) -> &str {
        self.public_url.as_ref().unwrap_or(&self.url)
    }

    pub fn console_url(&self) -> &str {
        self.api_url.as_deref().unwrap_or(self.doors_url())
    }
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
