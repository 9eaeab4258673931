//! NLIP, Ecma's Natural Language Interaction Protocol: the door, and calls to other agents.
//! Internal to Parlor.

mod agent;
mod amqp;
mod cbor;
mod client;
mod compose;
mod contents;
mod door;
mod encoding;
#[doc(hidden)]
pub mod fuzz;
mod media;
mod probe;
#[cfg(test)]
mod round_trips;
mod wire;

pub use agent::Stranger;
pub use client::{Client, Heard, Memory, SCHEMES, Standing};
pub use door::{routes, see_sockets_off, serve_amqp};
pub use probe::probe;

pub const NAME: &str = "nlip";

pub fn path(agent: &str) -> String {
    format!("/agents/{agent}/nlip")
}
