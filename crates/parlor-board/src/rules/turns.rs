//! Turns: leases, fences, and the ways in which a turn ends.

use std::time::Duration;

use super::{Effect, Ruling, Tx, budget, ending, nodes, operate, parking, questions, reports};
use crate::words::{clip, count};
use crate::{
    By, Chunk, Contact, End, Ending, Fault, Outcome, Phase, RESULT, RefusalKind, Runner, State,
    TaskId, Turn, TurnId, Waits, What, limits,
};

/// How long a worker whose connection closed has to come back for its turns.
const RECONNECT_GRACE: Duration = Duration::from_millis(500);
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

/// Gives the task a turn if it may have one now. The driver's hints can be stale, so "no" is
/// [`Outcome::Done`], not a refusal.
pub(super) fn lease(tx: &mut Tx<'_>, id: TaskId, runner: &Runner) -> Ruling<Outcome> {
    let (now, lease, policy) = (tx.now, tx.rules.lease, tx.policy(id)?);
    let task = tx.task(id)?;
    let (agent, thread) = (task.agent.clone(), task.thread);
    let is_overdue = task.deadline.is_some_and(|deadline| deadline <= now);
    if task.queue.ready_since.is_none()
        || is_overdue
        || tx.agent_mut(&agent)?.openings(policy) == 0
        || operate::ancestor_stops(tx, id)?
        || !budget::spend_turn(tx, id)?
    {
        return Ok(Outcome::Done);
    }

    tx.agent_mut(&agent)?.running.extend(policy.concurrency.map(|_| id));
    parking::turn_started(tx, &agent, id)?;
    tx.thread_mut(thread)?.running = Some(id);
    let task = tx.task_mut(id)?;
    task.attempts.turns += 1;
    task.waits = Waits::default();
    task.queue.stall_noticed = false;
    let turn = Turn {
        number: task.attempts.turns,
        runner: runner.clone(),
        node: tx.rules.node.clone(),
        lease_until: now + lease,
        advanced_at: now,
        timeout_at: now + policy.timeout,
        contact: Contact::Connected,
        reported: 0,
        must_wait: false,
        silent: false,
    };
    tx.set_phase(id, Phase::Running(turn))?;
    tx.emit_own(id, What::TurnStarted(runner.clone()))?;
    Ok(Outcome::Leased(Box::new(tx.task(id)?.clone())))
}

/// The fence: only the current turn may write.
pub(super) fn current<'t>(tx: &'t mut Tx<'_>, id: TurnId) -> Ruling<&'t mut Turn> {
    if tx.is_gone(id.task)? {
        let message = format!("Task {} is not on the board.", id.task.short());
        return Err(RefusalKind::Stale.because(message).into());
    }
    let task = tx.task_mut(id.task)?;
    let state = task.state().as_str();
    task.turn_mut().filter(|turn| turn.number == id.number).ok_or_else(|| {
        let (number, short) = (id.number, id.task.short());
        let message =
            format!("Turn {number} of task {short} is over, and the task is now {state}.");
        RefusalKind::Stale.because(message).into()
    })
}

pub(super) fn renew(tx: &mut Tx<'_>, id: TurnId) -> Ruling {
    let (until, rules) = (tx.now + tx.rules.lease, tx.rules);
    let turn = current(tx, id)?;
    turn.node.clone_from(&rules.node);
    (turn.lease_until, turn.contact) = (until, Contact::Connected);
    Ok(())
}

pub(super) fn disconnected(tx: &mut Tx<'_>, id: TurnId) -> Ruling {
    let (now, until, rules) = (tx.now, tx.now + RECONNECT_GRACE, tx.rules);
    let turn = current(tx, id)?;
    // With the lease already out, silence is the truer cause. And a worker that is already back,
    // through another node, is not lost.
    if turn.lease_until > now && turn.node == rules.node {
        (turn.lease_until, turn.contact) = (turn.lease_until.min(until), Contact::Closed);
    }
    Ok(())
}

pub(super) fn recover(tx: &mut Tx<'_>, id: TaskId, restarted: bool) -> Ruling {
    let (now, lease, timeout) = (tx.now, tx.rules.lease, tx.policy(id)?.timeout);
    let Some(turn) = tx.task(id)?.turn().cloned() else { return Ok(()) };
    match nodes::elsewhere(tx, &turn)? {
        None if restarted && turn.runner.local => return interrupt(tx, id, "the hub restarted"),
        // That another node has started is nothing to a turn that has its lease.
        Some(_) if restarted && turn.lease_until > now => return Ok(()),
        _ => {}
    }
    let Some(turn) = tx.task_mut(id)?.turn_mut() else { return Ok(()) };
    // The time away counts against none of the turn's clocks.
    let away = (now + lease).since(turn.lease_until);
    turn.timeout_at = (turn.timeout_at + away).min(now + timeout);
    turn.advanced_at = (turn.advanced_at + away).min(now);
    (turn.lease_until, turn.contact) = (now + lease, Contact::HubAway);
    Ok(())
}

/// The runner ends its turn.
pub(super) fn end(tx: &mut Tx<'_>, id: TaskId, ending: &Ending) -> Ruling {
    let must_wait = tx.task(id)?.turn().is_some_and(|turn| turn.must_wait);
    let by = By::agent(&tx.task(id)?.agent);
    let finish = |tx: &mut Tx<'_>, state, message: &Option<String>, fault: Option<&Fault>| {
        parking::turn_went_well(tx, id)?;
        vacate(tx, id, None)?;
        let message = message.as_deref().map(|text| clip(text, limits::DETAIL_CHARS));
        ending::conclude(tx, id, &by, End { state, message, fault: fault.map(bounded) })
    };
    match ending {
        Ending::Abandon => give_back(tx, id, "its runner shut down", None),
        Ending::Wait => suspend(tx, id, None),
        _ if must_wait => {
            reports::log(tx, id, &overruled(ending))?;
            suspend(tx, id, None)
        }
        Ending::Retry { fault, after } => crash(tx, id, bounded(fault), *after, None),
        Ending::Complete { result, message } => {
            if !result.is_empty() {
                let (name, parts) = (RESULT.to_owned(), result.clone());
                reports::artifact(tx, id, &Chunk { name, parts, append: false, last: true })?;
            }
            finish(tx, State::Completed, message, None)
        }
        Ending::Fail { message, fault } => finish(tx, State::Failed, message, fault.as_ref()),
        Ending::Reject { message } => finish(tx, State::Rejected, message, None),
    }
}

fn overruled(ending: &Ending) -> String {
    let what = match ending {
        Ending::Retry { fault, .. } | Ending::Fail { fault: Some(fault), .. } => {
            format!("error ({})", clip(&fault.message, limits::LINE_CHARS))
        }
        _ => "result".to_owned(),
    };
    format!("The agent went on although it had to wait. Its {what} was set aside, and it waits.")
}

fn bounded(fault: &Fault) -> Fault {
    Fault {
        code: clip(&fault.code, limits::NAME_BYTES),
        message: clip(&fault.message, limits::LINE_CHARS),
        detail: fault.detail.as_deref().map(|detail| clip(detail, limits::DETAIL_CHARS)),
    }
}

/// The hub ends a turn that died or overran.
pub(super) fn kill(tx: &mut Tx<'_>, id: TaskId, fault: Fault) -> Ruling {
    let stop = Some(fault.message.clone());
    if tx.task(id)?.turn().is_some_and(|turn| turn.must_wait) {
        return suspend(tx, id, stop);
    }
    crash(tx, id, fault, None, stop)
}

/// The hub ends a turn through no fault of the task's.
pub(super) fn interrupt(tx: &mut Tx<'_>, id: TaskId, why: &str) -> Ruling {
    budget::refund_turn(tx, id)?;
    give_back(tx, id, why, Some(why.to_owned()))
}

fn give_back(tx: &mut Tx<'_>, id: TaskId, why: &str, stop: Option<String>) -> Ruling {
    if tx.task(id)?.turn().is_some_and(|turn| turn.must_wait) {
        return suspend(tx, id, stop);
    }
    vacate(tx, id, stop)?;
    tx.set_phase(id, Phase::Queued)?;
    tx.emit(id, &By::HUB, What::Interrupted(why.to_owned()))
}

fn suspend(tx: &mut Tx<'_>, id: TaskId, stop: Option<String>) -> Ruling {
    if stop.is_none() {
        parking::turn_went_well(tx, id)?;
    }
    vacate(tx, id, stop)?;
    let attempts = &mut tx.task_mut(id)?.attempts;
    (attempts.failures, attempts.last_fault, attempts.pardoned) = (0, None, None);
    tx.set_phase(id, Phase::Waiting)?;
    tx.emit_own(id, What::Suspended)?;
    questions::pass_ignored(tx, id)
}

fn crash(
    tx: &mut Tx<'_>,
    id: TaskId,
    fault: Fault,
    after: Option<Duration>,
    stop: Option<String>,
) -> Ruling {
    let (now, allowed) = (tx.now, tx.policy(id)?.attempts);
    let parked = parking::turn_died(tx, id, &fault)?;
    vacate(tx, id, stop)?;
    let task = tx.task_mut(id)?;
    task.attempts.last_fault = Some(fault.without_detail());
    if parked {
        budget::refund_turn(tx, id)?;
        tx.set_phase(id, Phase::Queued)?;
        return tx.emit(id, &By::HUB, What::Crashed { fault, retry_at: None, parked });
    }
    task.attempts.failures += 1;
    let failures = task.attempts.failures;
    let retry_at = (failures < allowed).then(|| now + after.unwrap_or(backoff(id, failures)));
    task.queue.backoff_until = retry_at;
    if retry_at.is_some() {
        tx.set_phase(id, Phase::Queued)?;
        return tx.emit(id, &By::HUB, What::Crashed { fault, retry_at, parked });
    }
    let summary = format!("{} (after {})", fault.message, count(failures.into(), "attempt"));
    let last = Some(Fault::new(&fault.code, summary));
    tx.emit(id, &By::HUB, What::Crashed { fault, retry_at, parked })?;
    ending::conclude(tx, id, &By::HUB, End { state: State::Failed, message: None, fault: last })
}

/// Grows fourfold, less up to a quarter by the task's id so that tasks do not return in step.
fn backoff(id: TaskId, failures: u32) -> Duration {
    let full = FIRST_BACKOFF.saturating_mul(4u32.saturating_pow(failures - 1)).min(LONGEST_BACKOFF);
    full - full * (id.bits() % 256) as u32 / 1024
}

/// Frees all that a running turn occupies. The caller then gives the task its next phase.
pub(super) fn vacate(tx: &mut Tx<'_>, id: TaskId, stop: Option<String>) -> Ruling {
    let task = tx.task(id)?;
    let Some(number) = task.turn().map(|turn| turn.number) else { return Ok(()) };
    let (agent, thread) = (task.agent.clone(), task.thread);
    tx.agent_mut(&agent)?.running.retain(|other| *other != id);
    parking::turn_ended(tx, &agent, id)?;
    tx.thread_mut(thread)?.running = None;
    tx.effects.push(Effect::TurnEnded { turn: TurnId { task: id, number }, stop });
    Ok(())
}

/// Notes that the turn met a wait that is not over.
pub(super) fn pending(tx: &mut Tx<'_>, id: TaskId) -> Ruling<Outcome> {
    tx.task_mut(id)?.turn_mut().into_iter().for_each(|turn| turn.must_wait = true);
    Ok(Outcome::Pending)
}
