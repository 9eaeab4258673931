//! Write Parlor agents in Rust, and send them work.

#![warn(missing_docs)]

pub mod client;
mod endpoint;
mod error;
mod file;
mod message;

pub use client::Client;
pub use error::{Error, Refusal};
pub use file::File;
pub use message::Message;

/// What the hub says about tasks. A later release may add fields to any of these.
pub mod model {
    pub use parlor_wire::frames::Said;
    pub use parlor_wire::{
        Actor, Answer, Artifact, Blob, Cause, Content, Event, Fault, Part, Question, Reason, State,
        Task, Usage, Why, Worker,
    };
}
