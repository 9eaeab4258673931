//! The Model Context Protocol, in both its eras. Internal to Parlor.
//!
//! The legacy era opens with `initialize`, and a server may send requests of its own. In the modern
//! era every request stands alone, and a server that needs something says so in its result.

pub mod client;
pub mod content;
mod door;
pub mod form;
#[doc(hidden)]
pub mod fuzz;
mod headers;
pub mod lines;
mod probe;
mod protocol;
mod relay;
pub mod rpc;
pub mod server;

pub use door::{NAME, OWN_TOOLS, path, routes};
pub use probe::probe;
pub use relay::relay;
