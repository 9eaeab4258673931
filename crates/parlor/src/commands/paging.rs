//! Lists that the hub gives a page at a time, newest first.

use crate::args::Format;
use crate::exit::Failure;
use crate::ui::{Stream, Tone, note};

/// How many rows a terminal is shown unless it asks for more.
pub const SCREENFUL: usize = 30;
/// A table is aligned in memory, so `parlor board | head` must not fetch a whole history.
const PIPEFUL: usize = 1_000;
/// The most that the hub lists at once.
pub const PAGE: usize = 1_000;

pub struct Newest<T> {
    pub rows: Vec<T>,
    has_more: bool,
}

impl<T> Newest<T> {
    /// `page` takes a size and a cursor, and gives rows and the next cursor.
    pub async fn fetch(
        limit: Option<u32>,
        format: Format,
        page: impl AsyncFn(u32, Option<String>) -> Result<(Vec<T>, Option<String>), parlor_sdk::Error>,
    ) -> Result<Self, Failure> {
        let by_default = match (format.json, Stream::Out.is_terminal()) {
            (true, _) => usize::MAX,
            (false, true) => SCREENFUL,
            (false, false) => PIPEFUL,
        };
        let limit = limit.map_or(by_default, |limit| limit as usize);
        let (mut rows, mut cursor) = (Vec::new(), None);
        loop {
            let size = (limit - rows.len()).min(PAGE) as u32;
            let (more, next) = page(size, cursor).await.map_err(Failure::blame_input)?;
            rows.extend(more);
            cursor = next;
            if cursor.is_none() || rows.len() >= limit {
                return Ok(Self { rows, has_more: cursor.is_some() });
            }
        }
    }

    pub fn mention_the_rest(&self) {
        if self.has_more {
            let more = format!("These are the newest {}. Raise --limit for more.", self.rows.len());
            note(|page| page.say(Tone::Faint.of(more)));
        }
    }
}
