//! All stalled work, grouped by cause.

use std::cmp::Reverse;

use parlor_board::words::{count, headline};
use parlor_board::{Key, Outbox, Reason, Refusal, ScheduleState, State, Task};
use parlor_store::Tally;
use parlor_wire as wire;

use super::Operator;
use super::why::needs_person;
use crate::show::Standing;
use crate::time;

impl Operator {
    /// What needs a person comes first, and within that the largest group.
    pub async fn stalls(&self) -> Result<Vec<wire::Stall>, Refusal> {
        let (tallies, standings) = self.census().await?;
        let mut groups: Vec<(Reason, Tally)> = Vec::new();
        for tally in tallies {
            let of_agent =
                standings.agents.get(&tally.agent).filter(|_| tally.state == State::Queued);
            let Some(reason) = tally.reason.or(of_agent.map(Standing::reason)) else { continue };
            let is_same = |(known, other): &&mut (Reason, Tally)| {
                (*known, other.reason, &other.agent) == (reason, tally.reason, &tally.agent)
            };
            match groups.iter_mut().find(is_same) {
                Some((_, group)) => {
                    group.count += tally.count;
                    (group.since, group.oldest) =
                        (group.since, group.oldest).min((tally.since, tally.oldest));
                }
                None => groups.push((reason, tally)),
            }
        }
        groups.sort_by_key(|(reason, group)| (!needs_person(*reason), Reverse(group.count)));

        let mut stalls = self.failing_machinery().await?;
        for (reason, group) in groups {
            stalls.push(self.stall(reason, group).await?);
        }
        Ok(stalls)
    }

    async fn stall(&self, reason: Reason, group: Tally) -> Result<wire::Stall, Refusal> {
        let Tally { agent, count: number, oldest, since, .. } = group;
        let why = self.why_of(oldest).await?;
        let is_about_agent = group.reason.is_none();
        let text = match (number, why.chain.first()) {
            (2.., Some(first)) if is_about_agent => {
                let stop = if first.text.ends_with('.') { "" } else { "." };
                format!("{} for {agent}: each {}{stop}", count(number, "task"), first.text)
            }
            (2.., _) => format!("{} for {agent}; the oldest: {}", count(number, "task"), why.text),
            _ => why.text,
        };
        let filter = format!("--agent {agent} --reason {}", reason.as_str());
        let command = match reason {
            _ if number == 1 || is_about_agent => why.command,
            Reason::Question => Some("parlor inbox".to_owned()),
            // The cause lies in another task, and what helps the oldest is likely to help the rest.
            _ if why.chain.len() > 1 => why.command,
            Reason::Paused | Reason::Backoff => Some(format!("parlor resume {filter}")),
            _ => Some(format!("parlor board {filter}")),
        };
        let (reason, task) = (reason.as_str().to_owned(), Some(oldest.to_string()));
        Ok(wire::Stall {
            reason,
            agent,
            count: number,
            since: time::format(since),
            text,
            task,
            command,
        })
    }

    /// Notifications that cannot be delivered, and schedules whose runs are being skipped.
    async fn failing_machinery(&self) -> Result<Vec<wire::Stall>, Refusal> {
        let (fleet, mut stalls) = (self.hub.fleet(), Vec::new());
        let stall = |reason: &str, name: &String, since, text: String| {
            let (reason, agent, since) = (reason.to_owned(), name.clone(), time::format(since));
            wire::Stall { reason, agent, count: 1, since, text, task: None, command: None }
        };
        for name in fleet.notifiers.keys() {
            let outbox = self.hub.record::<Outbox>(Key::Outbox(name.clone())).await?;
            if let Some(delivery) = outbox.and_then(|outbox| outbox.sending)
                && let Some(error) = &delivery.last_error
            {
                let (tries, error) =
                    (count(delivery.attempts.into(), "attempt"), headline(error, 300));
                let text =
                    format!("[notify.{name}] has not delivered a notification in {tries}: {error}");
                let command = Some("parlor check".to_owned());
                stalls.push(wire::Stall {
                    command,
                    ..stall("notify", name, delivery.digest.first_at, text)
                });
            }
        }
        for name in fleet.schedules.keys() {
            let state = self.hub.record::<ScheduleState>(Key::Schedule(name.clone())).await?;
            let Some(ScheduleState { skipped: Some(why), last_task, .. }) = state else { continue };
            let last = self.hub.records::<Task>(last_task.map(Key::Task)).await?.pop().flatten();
            let since = last.as_ref().map_or_else(time::now, |task| task.created_at);
            let mut stall = stall(
                "schedule",
                name,
                since,
                format!("[schedules.{name}] skipped its latest run. {why}"),
            );
            if let Some(task) = last.filter(Task::is_live) {
                (stall.task, stall.command) =
                    (Some(task.id.to_string()), Some(format!("parlor why {}", task.id.short())));
            }
            stalls.push(stall);
        }
        Ok(stalls)
    }
}
