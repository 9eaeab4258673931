//! Each caller's rate of requests and open streams, on this node.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::StatusCode;
use parlor_board::words::count;
use parlor_board::{Refusal, RefusalKind};

use super::pass::Metered;
use super::{Denied, Pass};
use crate::{Hub, lock};

const MINUTE: Duration = Duration::from_secs(60);
const SWEEP: Duration = Duration::from_secs(10);
/// Past this many, callers that are new share one meter.
const CALLERS: usize = 100_000;

#[derive(Default)]
pub(super) struct Meters(Mutex<Table>);

#[derive(Default)]
struct Table {
    meters: HashMap<Metered, Meter>,
    swept_at: Option<Instant>,
}

struct Meter {
    /// When the requests so far would have been made at an even pace.
    paid_until: Instant,
    streams: u32,
}

impl Table {
    fn meter(&mut self, who: &Metered, now: Instant) -> (Metered, &mut Meter) {
        if self.swept_at.is_none_or(|time| now > time + SWEEP) {
            self.meters.retain(|_, meter| meter.streams > 0 || meter.paid_until > now);
            self.swept_at = Some(now);
        }
        let has_room = self.meters.len() < CALLERS || self.meters.contains_key(who);
        let who = if has_room { who.clone() } else { Metered::Address(None) };
        (who.clone(), self.meters.entry(who).or_insert(Meter { paid_until: now, streams: 0 }))
    }

    /// A whole minute's requests may come at once.
    fn request(&mut self, who: &Metered, rate: u32, now: Instant) -> bool {
        let (_, meter) = self.meter(who, now);
        let paid_until = meter.paid_until.max(now) + MINUTE / rate.max(1);
        let fits = paid_until <= now + MINUTE;
        if fits {
            meter.paid_until = paid_until;
        }
        fits
    }
}

/// Counts as one of a caller's streams until it is dropped.
#[derive(Default)]
pub struct Seat(Option<(Arc<Meters>, Metered)>);

impl Drop for Seat {
    fn drop(&mut self) {
        if let Some((meters, who)) = &self.0
            && let Some(meter) = lock(&meters.0).meters.get_mut(who)
        {
            meter.streams -= 1;
        }
    }
}

impl Hub {
    pub(crate) fn count_request(&self, pass: &Pass) -> Result<(), Denied> {
        let Some(who) = &pass.meter else { return Ok(()) };
        let rate = self.fleet().edge.limits.rate;
        if lock(&self.0.gate.meters.0).request(who, rate, Instant::now()) {
            return Ok(());
        }
        let limit = count(rate.into(), "request");
        let message = format!("The limit is {limit} a minute for one caller; try again shortly.");
        Err(Denied { status: StatusCode::TOO_MANY_REQUESTS, message })
    }

    pub(crate) fn seat(&self, pass: &Pass) -> Result<Seat, Refusal> {
        let Some(who) = &pass.meter else { return Ok(Seat::default()) };
        let (meters, most) = (&self.0.gate.meters, self.fleet().edge.limits.streams);
        let mut table = lock(&meters.0);
        let (who, meter) = table.meter(who, Instant::now());
        if meter.streams >= most {
            let limit = count(most.into(), "open stream");
            let message = format!("The limit is {limit} for one caller; close one first.");
            return Err(RefusalKind::Limit.because(message));
        }
        meter.streams += 1;
        Ok(Seat(Some((meters.clone(), who))))
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    fn address(number: u32) -> Metered {
        Metered::Address(Some(Ipv4Addr::from(number).into()))
    }

    #[test]
    fn a_spent_minute_comes_back_evenly_and_refusals_cost_nothing() {
        let (mut table, start) = (Table::default(), Instant::now());
        let mut taken = |seconds| {
            let now = start + Duration::from_secs(seconds);
            (0..100).filter(|_| table.request(&address(1), 6, now)).count()
        };
        assert_eq!([0, 9, 10, 30, 600].map(&mut taken), [6, 0, 1, 2, 6]);
    }

    #[test]
    fn a_crowd_is_bounded_and_then_forgotten() {
        let (mut table, start) = (Table::default(), Instant::now());
        let crowd = (0..CALLERS as u32 + 50).filter(|it| table.request(&address(*it), 6, start));
        assert_eq!(crowd.count(), CALLERS + 6);
        assert_eq!(table.meters.len(), CALLERS + 1);
        assert!(table.request(&address(1), 6, start + 2 * MINUTE));
        assert_eq!(table.meters.len(), 1);
    }
}
