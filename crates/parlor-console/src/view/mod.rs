//! The pieces that pages are made of. `maud` escapes all that is spliced into them.

pub mod bits;
pub mod exchange;
pub mod graph;
pub mod help;
pub mod icons;
pub mod markdown;
pub mod parts;
pub mod plots;
pub mod question;
mod scale;
pub mod schema_form;
pub mod shell;
pub mod snippets;
mod stretches;
pub mod timeline;
pub mod words;
