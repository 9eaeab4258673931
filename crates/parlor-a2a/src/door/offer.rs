//! What the operator has configured for an agent's A2A door.

use std::sync::LazyLock;

use parlor_hub::{Role, Skill};
use serde_json::{Map, Value};

use crate::{SigningKey, Version};

#[derive(Clone, PartialEq)]
pub struct Offer {
    pub versions: Vec<Version>,
    /// The agent's own.
    pub version: Option<String>,
    /// An organization and its URL.
    pub provider: Option<(String, String)>,
    pub documentation: Option<String>,
    pub icon: Option<String>,
    /// Media types. Where there are any, requests are held to them.
    pub accepts: Vec<String>,
    pub produces: Vec<String>,
    /// Callers may have webhooks called.
    pub push: bool,
    pub extensions: Vec<Extension>,
    pub extended: Option<Extended>,
    /// With none, the board's own key signs.
    pub signing_keys: Vec<SigningKey>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Extension {
    pub uri: String,
    pub description: String,
    pub required: bool,
    pub params: Map<String, Value>,
}

/// What only a caller with a key is told.
#[derive(Clone, PartialEq)]
pub struct Extended {
    pub description: Option<String>,
    pub skills: Vec<Skill>,
}

impl Default for Offer {
    fn default() -> Self {
        Self {
            versions: Version::ALL.into(),
            version: None,
            provider: None,
            documentation: None,
            icon: None,
            accepts: Vec::new(),
            produces: Vec::new(),
            push: true,
            extensions: Vec::new(),
            extended: None,
            signing_keys: Vec::new(),
        }
    }
}

impl Offer {
    pub(super) fn of(role: &Role) -> &Self {
        static USUAL: LazyLock<Offer> = LazyLock::new(Offer::default);
        role.settings.get().unwrap_or(&USUAL)
    }
}
