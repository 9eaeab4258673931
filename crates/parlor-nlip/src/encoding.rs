//! The two ways in which a message is written.

use parlor_hub::board::words::clip;
use parlor_net::{json, media};

use crate::cbor;
use crate::wire::{Message, Received};

/// In CBOR and AMQP a value can take one byte or none, and far more once it is read.
pub const MOST_VALUES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Json,
    Cbor,
}

impl Encoding {
    pub fn named(media_type: &str) -> Option<Self> {
        let name = media::essence(media_type);
        [Self::Json, Self::Cbor].into_iter().find(|it| it.media_type() == name)
    }

    /// For a body that does not say. No JSON begins as a CBOR map or tag does.
    pub fn guess(body: &[u8]) -> Self {
        if matches!(body.first(), Some(0xa0..=0xdb)) { Self::Cbor } else { Self::Json }
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Cbor => "application/cbor",
        }
    }

    pub fn read(self, body: &[u8]) -> Result<Received, String> {
        match self {
            Self::Json => json::parse(body).map_err(|error| error.to_string()),
            Self::Cbor => cbor::parse(body),
        }
        .map_err(|words| clip(&words, 500))
    }

    pub fn write(self, message: &Message) -> Vec<u8> {
        match self {
            Self::Json => serde_json::to_vec(message).unwrap_or_default(),
            Self::Cbor => cbor::write(message),
        }
    }
}
