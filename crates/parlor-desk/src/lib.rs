//! The board's tools, for coding harnesses. Internal to Parlor.
//!
//! A harness is not a function that runs again from the top. It goes on where it left off, so what
//! it has done on the board is kept in a [`Journal`], and told back to it as a [`Story`].

mod acts;
mod in_turn;
mod journal;
mod overview;
mod seat;
mod shelf;
mod story;
mod terminal;
mod tools;

use std::io;
use std::path::Path;

use async_trait::async_trait;
use parlor_wire::Part;
use parlor_wire::frames::{Reply, Report};

pub use in_turn::serve_in_turn;
pub use journal::Journal;
pub use shelf::{Shelf, Shelved, file_name};
pub use story::{Chapter, Story, briefing};
pub use terminal::serve_as;
pub use tools::IN_TURN as TOOLS_IN_TURN;

/// One turn's line to the hub.
#[async_trait]
pub trait Line: Send + Sync {
    /// A refusal is an error.
    async fn report(&self, report: Report) -> Result<Reply, Error>;

    /// Writes a part that is a file to `path`.
    async fn save(&self, part: &Part, path: &Path) -> io::Result<()>;
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The turn goes on, and the words are for the model.
    #[error("{0}")]
    Refused(String),
    #[error("The turn is over.")]
    Over,
    #[error("{0}")]
    Unavailable(String),
}

impl From<parlor_wire::Error> for Error {
    fn from(error: parlor_wire::Error) -> Self {
        let words = format!("{} {}", error.message, error.hint.unwrap_or_default());
        match error.code.as_str() {
            "stale" | "unauthorized" => Self::Over,
            "unavailable" | "internal" => Self::Unavailable(error.message),
            _ => Self::Refused(words.trim_end().to_owned()),
        }
    }
}

impl From<parlor_sdk::Error> for Error {
    fn from(error: parlor_sdk::Error) -> Self {
        match error {
            parlor_sdk::Error::Stopped => Self::Over,
            parlor_sdk::Error::Refused(parlor_sdk::Refusal { code, message, hint, .. }) => {
                parlor_wire::Error { code, message, hint }.into()
            }
            parlor_sdk::Error::Invalid(words) => Self::Refused(words),
            other => Self::Unavailable(other.to_string()),
        }
    }
}
