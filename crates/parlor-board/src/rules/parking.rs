//! Bad days: when an agent's turns keep dying in the same way, the fault is not the tasks'.

use std::time::Duration;

use super::{Ruling, Tx, notices};
use crate::words::headline;
use crate::{AgentState, Fault, Key, Notice, NoticeKind, Parked, Probe, Streak, TaskId};

/// Different tasks that must die alike, with no good turn in between.
const STREAK: usize = 5;
const FIRST_PROBE: Duration = Duration::from_secs(1);
const LONGEST_PROBE_GAP: Duration = Duration::from_secs(30);

pub(super) fn turn_started(tx: &mut Tx<'_>, agent: &str, id: TaskId) -> Ruling {
    if let Some(parked) = &mut tx.agent_mut(agent)?.parked {
        parked.probe = Probe::Running(id);
    }
    Ok(())
}

/// However a probe ends, an agent that is still parked gets another.
pub(super) fn turn_ended(tx: &mut Tx<'_>, agent: &str, id: TaskId) -> Ruling {
    let now = tx.now;
    if let Some(parked) = &mut tx.agent_mut(agent)?.parked
        && parked.probe == Probe::Running(id)
    {
        parked.probes = parked.probes.saturating_add(1);
        let gap = FIRST_PROBE.saturating_mul(2u32.saturating_pow(parked.probes));
        parked.probe = Probe::At(now + gap.min(LONGEST_PROBE_GAP));
    }
    Ok(())
}

pub(super) fn turn_went_well(tx: &mut Tx<'_>, id: TaskId) -> Ruling {
    let agent = tx.task(id)?.agent.clone();
    let state = tx.agent_mut(&agent)?;
    state.streak = None;
    // A turn from before the trouble proves nothing.
    if state.parked.as_ref().is_some_and(|parked| parked.probe == Probe::Running(id)) {
        unpark(state);
    }
    Ok(())
}

pub(super) fn unpark(state: &mut AgentState) {
    if state.parked.take().is_some() {
        state.recoveries += 1;
    }
}

/// Notes a death. True if the agent is parked, so that it costs the task nothing.
pub(super) fn turn_died(tx: &mut Tx<'_>, id: TaskId, fault: &Fault) -> Ruling<bool> {
    let (now, task) = (tx.now, tx.task(id)?);
    let (agent, pardoned) = (task.agent.clone(), task.attempts.pardoned);
    let state = tx.agent_mut(&agent)?;
    let recoveries = state.recoveries;
    if let Some(parked) = &mut state.parked {
        (parked.fault, parked.latest) = (fault.without_detail(), id);
        pardon(tx, id, recoveries)?;
        return Ok(true);
    }
    // The agent has recovered since this task last died, and still it dies: the fault is its own.
    if pardoned.is_some_and(|before| before < recoveries) {
        return Ok(false);
    }

    let streak = state.streak.take().filter(|streak| streak.code == fault.code);
    let mut tasks = streak.map(|streak| streak.tasks).unwrap_or_default();
    if !tasks.contains(&id) {
        tasks.push(id);
    }
    if tasks.len() < STREAK {
        state.streak = Some(Streak { code: fault.code.clone(), tasks });
        return Ok(false);
    }
    let probe = Probe::At(now + FIRST_PROBE);
    state.parked =
        Some(Parked { since: now, fault: fault.without_detail(), latest: id, probes: 0, probe });
    tx.preload(tasks.iter().copied().map(Key::Task))?;
    tasks.into_iter().try_for_each(|task| pardon(tx, task, recoveries))?;
    let why = headline(&fault.message, 300);
    let text = format!("{agent} is parked, because its turns keep dying in the same way: {why}");
    notices::post(
        tx,
        &Notice { kind: NoticeKind::Stall, agent, task: None, question: None, text },
    )?;
    Ok(true)
}

fn pardon(tx: &mut Tx<'_>, id: TaskId, recoveries: u32) -> Ruling {
    let task = tx.task_mut(id)?;
    if task.is_live() {
        (task.attempts.failures, task.attempts.pardoned) = (0, Some(recoveries));
        task.queue.backoff_until = None;
    }
    Ok(())
}

pub(super) fn probe_now(tx: &mut Tx<'_>, agent: &str) -> Ruling {
    if let Some(parked @ Parked { probe: Probe::At(_), .. }) = &mut tx.agent_mut(agent)?.parked {
        parked.probe = Probe::Due;
    }
    Ok(())
}

pub(super) fn tick(tx: &mut Tx<'_>, agent: &str) -> Ruling {
    let now = tx.now;
    match tx.agent_mut(agent)?.parked {
        Some(Parked { probe: Probe::At(time), .. }) if time <= now => probe_now(tx, agent),
        _ => Ok(()),
    }
}
