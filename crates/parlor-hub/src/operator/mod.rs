//! What an operator may see and do, in the types of Parlor's own API.

mod act;
mod audit;
mod ended;
mod erase;
mod find;
mod look;
mod stalls;
mod streams;
mod survey;
mod why;

use parlor_board::By;
pub use streams::TaskItem;
pub use survey::{Exchange, HoldStanding, Search};

use crate::Hub;

/// A person who has been let in.
#[derive(Clone)]
pub struct Operator {
    pub(crate) hub: Hub,
    pub(crate) by: By,
}

/// The most that one request lists.
const PAGE: usize = 1_000;
