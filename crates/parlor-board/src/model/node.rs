use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Timestamp, is_default};

/// The hubs that share the board, by name. A board with one hub has no such record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Nodes(pub BTreeMap<String, Presence>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Presence {
    /// The node is taken for dead after this.
    pub until: Timestamp,
    pub runners: Vec<Serving>,
}

/// A runner that is connected to a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Serving {
    pub agent: String,
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<String>,
    pub slots: u32,
    pub busy: u32,
}

impl Nodes {
    pub fn alive(&self, now: Timestamp) -> impl Iterator<Item = (&String, &Presence)> {
        self.0.iter().filter(move |(_, presence)| presence.until > now)
    }
}

/// How far something that reads the board's events in order has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bookmark(pub u64);
