//! The board: Parlor's model and its rules. Internal to Parlor; `parlor-sdk` is the public API.
//!
//! Nothing here does I/O, reads a clock or draws a random number. A driver works in this order:
//!
//! 1. Call [`decide`] with a [`Command`], the time, a source of ids and the [`Records`] at hand.
//! 2. On [`Halt::Load`], fetch those records and call again. On [`Halt::Refused`], nothing changed.
//! 3. Store the [`Decision`]'s writes and events in one transaction. A key that it writes without
//!    having asked for it is new.
//! 4. Only then reply, and carry out its [`Effect`]s.
//! 5. When a record's [`Record::due_at`] comes, send [`Command::Tick`] for it. A record may be
//!    due as soon as it is written, by a tick too.

mod command;
pub mod limits;
mod model;
mod policy;
mod refusal;
mod rules;
mod transcript;
pub mod words;

pub use command::*;
pub use model::*;
pub use policy::*;
pub use refusal::{Refusal, RefusalKind};
pub use rules::{Context, Decision, Effect, Halt, Lookup, Records, decide, kept_on_retry};
pub use transcript::*;
