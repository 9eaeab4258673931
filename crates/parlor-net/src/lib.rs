//! What every door needs from the network, written once. Internal to Parlor.

mod arrival;
pub mod base64;
pub mod body;
mod download;
pub mod json;
pub mod listen;
pub mod outbound;
pub mod probe;
pub mod sse;
pub mod sse_reader;
pub mod text;
pub mod tls;
pub mod trace;

pub use arrival::{Arrival, Peer};
pub use download::download;
