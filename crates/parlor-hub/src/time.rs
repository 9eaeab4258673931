//! The clock, and times as people write them.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use parlor_board::words::clip;
use parlor_board::{Refusal, RefusalKind, Timestamp};

/// How far a shared store's clock is ahead of this machine's, in milliseconds.
static SKEW: AtomicI64 = AtomicI64::new(0);
/// Less than this is not worth stepping the clock for.
const TOLERATED_SKEW: i64 = 50;

pub(crate) fn now() -> Timestamp {
    #[cfg(test)]
    if let Some(now) = crate::simulation::pretend::now() {
        return now;
    }
    Timestamp(jiff::Timestamp::now().as_millisecond() + SKEW.load(Ordering::Relaxed))
}

/// Goes by the store's clock, which read `told` at some moment between `asked_at` and now.
pub(crate) fn follow_store(asked_at: Timestamp, told: Timestamp) {
    let error = told.0 - told.0.clamp(asked_at.0, now().0.max(asked_at.0));
    if error.abs() > TOLERATED_SKEW {
        SKEW.fetch_add(error, Ordering::Relaxed);
    }
}

pub(crate) fn to_jiff(time: Timestamp) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(time.0).unwrap_or_default()
}

/// RFC 3339 in UTC, to the millisecond.
pub fn format(time: Timestamp) -> String {
    format!("{:.3}", to_jiff(time))
}

/// Reads `90s`, `1h 30m` or `7d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    // To the parser `M` is a month, which nobody who types `5M` means.
    humantime::parse_duration(&text.trim().to_lowercase()).map_err(|_| {
        format!(
            "`{}` is not a duration; write a number and a unit, such as `30s`, `5m`, `2h` or `7d`",
            clip(text, 60)
        )
    })
}

/// A time, or a duration from now.
pub(crate) fn ahead(field: &str, text: &str) -> Result<Timestamp, Refusal> {
    moment(field, text, |span| now() + span)
}

/// A time, or a duration ago.
pub(crate) fn ago(field: &str, text: &str) -> Result<Timestamp, Refusal> {
    moment(field, text, |span| Timestamp(now().0 - (Timestamp(0) + span).0))
}

fn moment(
    field: &str,
    text: &str,
    relative: fn(Duration) -> Timestamp,
) -> Result<Timestamp, Refusal> {
    let text = text.trim();
    let exact = text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}T00:00Z").parse());
    let exact = exact.map(|time| Timestamp(time.as_millisecond()).min(Timestamp::LATEST));
    exact.or_else(|_| duration(text).map(relative)).map_err(|_| {
        RefusalKind::Invalid
            .because(format!("`{field}` cannot be `{}`.", clip(text, 60)))
            .hint("Give a duration such as `2h`, or a time such as `2030-01-31T09:00Z`.".to_owned())
    })
}
