//! The OpenAI API, in both directions. Internal to Parlor.

pub mod caller;
mod data_url;
mod door;

pub use door::{NAME, path, routes};
