//! The calendar. The board decides whether a run is due; this only says when the next one is.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::tz::TimeZone;
use parlor_board::{Command, Fingerprint, Message, Outcome, ScheduledRun, Timestamp};

use crate::{Hub, time};

/// Sleeps are cut short, since the wall clock can move while a steady one does not.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

/// A cron line in a time zone.
#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    pub line: String,
    pub zone: String,
    cron: Cron,
    rules: TimeZone,
}

impl Timing {
    pub fn check_zone(zone: &str) -> Result<TimeZone, String> {
        if zone.eq_ignore_ascii_case("utc") {
            return Ok(TimeZone::UTC);
        }
        TimeZone::get(zone)
            .map_err(|_| format!("`{zone}` is not a time zone; use a name such as `Europe/Paris`"))
    }

    pub fn new(line: &str, zone: &str) -> Result<Self, String> {
        // As in Vixie cron: a job at fixed times runs once on the days that the clocks change.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = parser.parse(line).map_err(|error| {
            format!("`{line}` is not a cron line ({error}); write five fields, such as `30 9 * * mon-fri`")
        })?;
        let timing = Self {
            line: line.to_owned(),
            zone: zone.to_owned(),
            cron,
            rules: Self::check_zone(zone)?,
        };
        match timing.next_after(time::now()) {
            Timestamp::LATEST => Err(format!("the cron line `{line}` never comes round")),
            _ => Ok(timing),
        }
    }

    fn next_after(&self, after: Timestamp) -> Timestamp {
        let second = time::to_jiff(Timestamp(after.0 - after.0.rem_euclid(1_000)));
        let next =
            self.cron.find_next_occurrence(&second.to_zoned_datetime(self.rules.clone()), false);
        next.map_or(Timestamp::LATEST, |next| Timestamp(next.timestamp().as_millisecond()))
    }
}

pub(crate) async fn run(hub: Hub) {
    let mut fleets = hub.0.fleet.subscribe();
    loop {
        let fleet = fleets.borrow_and_update().clone();
        let mut wake_at = time::now() + LONGEST_SLEEP;
        for (name, schedule) in &fleet.schedules {
            let run = ScheduledRun {
                name: name.clone(),
                timing: Fingerprint::of(&(&schedule.timing.line, &schedule.timing.zone)),
                next_at: schedule.timing.next_after(time::now()),
                overlap: schedule.overlap,
                agent: schedule.agent.clone(),
                message: Message::text(&schedule.text),
            };
            wake_at = wake_at.min(match hub.decide(Command::Schedule(run)).await {
                Ok(Outcome::NextRun(next)) => next,
                _ => time::now() + Duration::from_secs(1),
            });
        }
        tokio::select! {
            () = tokio::time::sleep(wake_at.since(time::now())) => {}
            _ = fleets.changed() => {}
            () = hub.0.draining.cancelled() => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(line: &str, from: &str, count: usize) -> Vec<String> {
        let timing = Timing::new(line, "America/New_York").unwrap();
        let from = Timestamp(from.parse::<jiff::Timestamp>().unwrap().as_millisecond());
        let times = std::iter::successors(Some(from), |time| {
            Some(timing.next_after(*time + Duration::from_millis(7)))
        });
        times.skip(1).take(count).map(|time| time::format(time)[5..16].to_owned()).collect()
    }

    #[test]
    fn a_time_that_the_clocks_skip_runs_once_when_they_land() {
        let expected = ["03-13T07:30", "03-14T07:00", "03-15T06:30"];
        assert_eq!(runs("30 2 * * *", "2027-03-13T00:00Z", 3), expected);
    }

    #[test]
    fn a_time_that_comes_twice_runs_once() {
        let expected = ["11-06T05:30", "11-07T05:30", "11-08T06:30"];
        assert_eq!(runs("30 1 * * *", "2027-11-06T00:00Z", 3), expected);
        // Nor does a hub that looks again during the repeated hour find it a second time.
        assert_eq!(runs("30 1 * * *", "2027-11-07T06:10Z", 1), ["11-08T06:30"]);
    }

    #[test]
    fn an_hourly_job_runs_every_hour_through_both_changes() {
        assert_eq!(
            runs("0 * * * *", "2027-11-07T04:30Z", 3),
            ["11-07T05:00", "11-07T06:00", "11-07T07:00"]
        );
        assert_eq!(
            runs("0 * * * *", "2027-03-14T05:30Z", 3),
            ["03-14T06:00", "03-14T07:00", "03-14T08:00"]
        );
    }

    #[test]
    fn a_line_that_never_comes_round_is_refused() {
        assert!(Timing::new("0 0 31 2 *", "UTC").unwrap_err().contains("never comes round"));
    }
}
