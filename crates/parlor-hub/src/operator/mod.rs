//! What an operator may see and do, in the types of Parlor's own API.

mod act;
mod audit;
mod ended;
mod erase;
pub(crate) mod find;
mod look;
mod stalls;
mod streams;
mod survey;
mod why;

use parlor_board::By;
pub use streams::TaskItem;
pub use survey::{Exchange, HoldStanding, Search};

use crate::Hub;
use crate::access::Pass;

/// A person who has been let in.
#[derive(Clone)]
pub struct Operator {
    pub(crate) hub: Hub,
    pub(crate) by: By,
    pub(crate) pass: Pass,
}

/// The most that one request lists.
const PAGE: usize = 1_000;
