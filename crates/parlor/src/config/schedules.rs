//! `[schedules.NAME]`.

use parlor_hub::{Schedule, Timing};

use super::keys::{Key, declare};
use super::reader::Table;
use super::{Error, values};

pub(super) fn keys() -> Vec<Key> {
    declare! {
        /// Who gets the task.
        agent: Text => Required,
        /// Five fields, or six with the seconds first.
        cron: Text => Required,
        /// The request.
        text: Text => "",
        /// A time zone such as `Europe/Paris`.
        zone: Text => "UTC",
        /// Start a run even while the last one is live.
        overlap: Flag => false,
    }
}

pub(super) fn read(table: &Table<'_>, agents: &[&str]) -> Result<Schedule, Error> {
    let zone = table.parsed("zone", |zone| Timing::check_zone(zone).map(|_| zone.to_owned()))?;
    let timing =
        table.parsed("cron", |line| Timing::new(line, zone.as_deref().unwrap_or("UTC")))?;
    let agent = table.parsed("agent", |name| values::one_of("agent", name, agents))?;
    Ok(Schedule {
        timing: timing.ok_or_else(|| table.missing("cron", "\"0 9 * * mon-fri\""))?,
        agent: agent.ok_or_else(|| table.missing("agent", &format!("\"{}\"", agents[0])))?,
        text: table.text("text")?.unwrap_or_default(),
        overlap: table.flag("overlap")?.unwrap_or(false),
    })
}
