//! Everything that is printed or typed.
//!
//! Text reaches the screen only as a [`Line`], as JSON or as a result, and each of those makes
//! it harmless first.

mod keyboard;
mod line;
mod live;
mod page;
mod table;
mod text;
mod typewriter;
pub mod words;

pub use keyboard::Keyboard;
pub use line::{Line, Tone};
pub use live::LiveLine;
pub use page::{Page, Stream, note, print_bytes, print_json, print_result, stdout_is_closed};
pub use table::{Column, Table};
pub use text::harmless;
pub use typewriter::Typewriter;
