//! A2A as it travels, for both directions.
//!
//! Inside this crate everything is in one form: version 1.0's JSON, as [`protojson::read`] leaves
//! it. Version 0.3 and protobuf are translated to and from that at the very edge.

pub mod error;
pub mod grpc;
pub mod legacy;
pub mod method;
pub mod model;
pub mod protobuf;
pub mod protojson;
pub mod schema;

use serde::{Deserialize, Serialize};

pub const VERSION_HEADER: &str = "a2a-version";
pub const MEDIA_TYPE: &str = "application/a2a+json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Version {
    #[serde(rename = "1.0")]
    Current,
    #[serde(rename = "0.3")]
    Legacy,
}

impl Version {
    pub const ALL: [Self; 2] = [Self::Current, Self::Legacy];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Current => "1.0",
            Self::Legacy => "0.3",
        }
    }

    /// A patch number does not matter.
    pub fn parse(text: &str) -> Option<Self> {
        let is_it = |it: &Self| text.trim().split('.').take(2).eq(it.as_str().split('.'));
        Self::ALL.into_iter().find(is_it)
    }

    pub fn extensions_header(self) -> &'static str {
        match self {
            Self::Current => "a2a-extensions",
            Self::Legacy => "x-a2a-extensions",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Binding {
    JsonRpc,
    Rest,
    Grpc,
}

impl Binding {
    pub const ALL: [Self; 3] = [Self::JsonRpc, Self::Rest, Self::Grpc];

    /// As a card spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::JsonRpc => "JSONRPC",
            Self::Rest => "HTTP+JSON",
            Self::Grpc => "GRPC",
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.as_str().eq_ignore_ascii_case(text))
    }
}
