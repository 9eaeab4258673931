//! A2A, the Agent2Agent protocol: the door, and the caller of other agents. Internal to Parlor.

mod caller;
mod client;
mod door;
#[doc(hidden)]
pub mod fuzz;
mod probe;
#[cfg(test)]
mod round_trips;
mod signing;
mod wire;

pub use caller::Caller;
pub use client::{Chat, Heard};
pub use door::{Extended, Extension, Offer, courier, path, routes};
pub use probe::probe;
pub use signing::{PublicKey, SigningKey};
pub use wire::{Binding, Version};

pub const NAME: &str = "a2a";
