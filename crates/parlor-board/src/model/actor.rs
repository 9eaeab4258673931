use std::fmt;

use serde::{Deserialize, Serialize};

/// Whoever does something on the board.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    /// An operator, who may see and answer everything.
    Person(String),
    Stranger(String),
    Agent(String),
    Schedule(String),
    Hub,
}

impl Actor {
    pub fn is_operator(&self) -> bool {
        matches!(self, Self::Person(_))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Person(name)
            | Self::Stranger(name)
            | Self::Agent(name)
            | Self::Schedule(name) => name,
            Self::Hub => "parlor",
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Person(_) => "person",
            Self::Stranger(_) => "stranger",
            Self::Agent(_) => "agent",
            Self::Schedule(_) => "schedule",
            Self::Hub => "hub",
        }
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// An actor, and the way by which it came in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct By {
    pub actor: Actor,
    /// A door's name, or `api`. None for what begins on the board itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
}

impl By {
    pub const HUB: Self = Self { actor: Actor::Hub, via: None };

    pub fn agent(name: &str) -> Self {
        Self { actor: Actor::Agent(name.to_owned()), via: None }
    }
}
