//! The OpenAI API, in both directions. Internal to Parlor.

pub mod caller;
mod data_url;
mod door;
#[doc(hidden)]
pub mod fuzz;

pub use door::{NAME, path, routes};
