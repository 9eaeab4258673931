//! Noticing that the hub has not been keeping time.

use std::time::Duration;

use parlor_board::Timestamp;
use tokio::time::Instant;

/// The loop looks at the clock at least this often. It asks the store nothing when it does.
pub(super) const LONGEST_NAP: Duration = Duration::from_secs(1);
const TOLERANCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Watchdog {
    last: Option<(Instant, Timestamp)>,
}

impl Watchdog {
    /// True if, since the last call, the wall clock was set or the process stood still.
    pub fn lost_time(&mut self, steady: Instant, wall: Timestamp) -> bool {
        self.last.replace((steady, wall)).is_some_and(|(steady_before, wall_before)| {
            let elapsed = steady.saturating_duration_since(steady_before);
            let expected = wall_before + elapsed;
            elapsed > LONGEST_NAP + TOLERANCE
                || wall.since(expected).max(expected.since(wall)) > TOLERANCE
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notices_jumps_either_way_and_freezes() {
        let after = |steady_ms: u64, wall_ms: i64| {
            let (mut watchdog, start) = (Watchdog::default(), Instant::now());
            assert!(!watchdog.lost_time(start, Timestamp(0)));
            watchdog.lost_time(start + Duration::from_millis(steady_ms), Timestamp(wall_ms))
        };
        assert!(!after(1_000, 1_050));
        assert!(after(1_000, 60_000));
        assert!(after(1_000, -60_000));
        assert!(after(60_000, 60_000));
    }
}
