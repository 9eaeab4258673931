//! Traces, metrics and logs, all worked out from the board's events. Internal to Parlor.

pub mod logs;
pub mod metrics;
pub mod traces;

use std::time::Duration;

use parlor_hub::board::{Event, Task};

/// The hub's [`parlor_hub::Observer`].
pub fn observe(took: Duration, events: &[(&Task, &Event)]) {
    metrics::count_commit(took, events);
    logs::tell_of(events);
}
