//! What every door needs from the network, written once. Internal to Parlor.

mod arrival;
pub mod base64;
pub mod body;
pub mod choices;
#[doc(hidden)]
pub mod dice;
mod download;
#[doc(hidden)]
pub mod fuzz;
pub mod json;
pub mod listen;
pub mod media;
pub mod outbound;
pub mod probe;
pub mod sse;
mod sse_reader;
pub mod text;
pub mod tls;
pub mod trace;

pub use arrival::{Arrival, Peer};
pub use download::download;
