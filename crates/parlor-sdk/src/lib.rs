//! Write Parlor agents in Rust, and send them work.
//!
//! An agent is an async function of a [`Task`], which a [`Worker`] runs:
//!
//! ```no_run
#![doc = include_str!("../examples/painter.rs")]
//! ```
//!
//! A [`Client`] starts, follows and answers tasks from outside.

#![warn(missing_docs)]

#[cfg_attr(feature = "nats", path = "bus/nats.rs")]
#[cfg_attr(not(feature = "nats"), path = "bus/without_nats.rs")]
mod bus;
pub mod client;
mod endpoint;
mod error;
mod file;
mod locator;
mod message;
pub mod worker;

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use client::Client;
pub use error::{Error, Refusal};
pub use file::File;
pub use message::Message;
#[doc(inline)]
pub use worker::{Agent, Failure, Task, Worker};

/// What the hub says about tasks. A later release may add fields to any of these but `Blob`.
pub mod model {
    pub use parlor_wire::frames::Said;
    pub use parlor_wire::{
        Actor, Answer, Artifact, Blob, Cause, Content, Event, Fault, Part, Question, Reason, State,
        Task, Usage, Why, Work, Worker,
    };
}

type Boxed<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
