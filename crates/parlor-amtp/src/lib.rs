//! AMTP: mail between agents. Internal to Parlor; `parlor-sdk` is the public API.

mod address;
mod attachments;
mod door;
mod error;
#[doc(hidden)]
pub mod fuzz;
mod gateway;
mod kind;
mod mail;
mod payload;
mod post;
mod record;
#[cfg(test)]
mod round_trips;
mod stamp;

pub use address::{Address, domain};
pub use door::{courier, routes};
pub use kind::Correspondent;
pub use post::{Peer, Post};

pub const NAME: &str = "amtp";
const PREFIX: &str = "/amtp";

/// All agents share one gateway.
pub fn path(_agent: &str) -> String {
    PREFIX.to_owned()
}
