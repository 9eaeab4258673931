//! As much of AMQP 1.0 as requests and replies need, for both ends of a connection.
//!
//! The types and their encoding are fe2o3's. Its engine is not used, because it decodes what a peer
//! sends, to any depth, before its user can look at it.

mod connection;
mod letter;
mod link;
pub mod sasl;
mod session;
mod shape;
mod transport;

use std::{fmt, io};

use fe2o3_amqp_types::definitions::{self, AmqpError};
use parlor_hub::board::words::clip;

pub use self::connection::Connection;
pub use self::letter::{Body, Letter};
pub use self::transport::Transport;

pub enum Event {
    /// The peer has answered an attach of ours, or made one.
    Attached,
    /// The peer has ended a link or a session.
    Detached(Option<String>),
    Delivery(Delivery),
    /// The peer did not take a message of ours.
    Declined(Option<String>),
}

pub struct Delivery {
    pub receipt: Receipt,
    /// That of the link's target.
    pub address: Option<String>,
    pub bytes: Vec<u8>,
    /// It was past the limit, and only its beginning was kept.
    pub is_cut: bool,
}

/// Every delivery must be settled, which gives its sender credit for another.
pub struct Receipt {
    link: u64,
    delivery: u32,
    is_settled: bool,
}

/// Why a connection ends, or a message is refused.
#[derive(Debug)]
pub struct Fault {
    /// None if the peer knows already.
    condition: Option<AmqpError>,
    words: String,
}

impl Fault {
    pub fn new(condition: AmqpError, words: impl Into<String>) -> Self {
        Self { condition: Some(condition), words: words.into() }
    }

    pub fn ended(words: impl Into<String>) -> Self {
        Self { condition: None, words: words.into() }
    }

    fn misuse(words: impl Into<String>) -> Self {
        Self::new(AmqpError::NotAllowed, words)
    }

    fn undecodable(why: impl fmt::Display) -> Self {
        Self::new(AmqpError::DecodeError, clip(&format!("a frame cannot be read: {why}"), 300))
    }

    fn error(&self) -> Option<definitions::Error> {
        Some(definitions::Error::new(self.condition.clone()?, self.words.clone(), None))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::ended(error.to_string())
    }
}

fn describe(error: Option<definitions::Error>) -> Option<String> {
    let error = error?;
    Some(clip(&error.description.unwrap_or_else(|| format!("{:?}", error.condition)), 500))
}
