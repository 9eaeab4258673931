//! The limits on one caller, and on the length of an agent's queue.

use super::budget::overspent;
use super::{Ruling, Tx};
use crate::words::count;
use crate::{
    Account, Actor, Allowance, DailyCap, Refusal, RefusalKind, Spend, TaskId, Terms, limits,
};

/// Counts a task that a caller has just started, or refuses it.
pub(super) fn admit(tx: &mut Tx<'_>, id: TaskId, terms: &Terms) -> Ruling {
    tx.task_mut(id)?.trace = terms.trace;
    if let Some(allowance) = &terms.allowance {
        charge(tx, id, allowance)?;
    }
    let usual = terms.allowance.as_ref().map(|_| limits::QUEUE);
    let Some(limit) = tx.policy(id)?.queue.or(usual) else { return Ok(()) };
    let task = tx.task_mut(id)?;
    task.counted.queued = true;
    let agent = task.agent.clone();
    let queued = &mut tx.agent_mut(&agent)?.queued;
    if *queued >= limit {
        let limit = count(limit, "task");
        let message = format!("`{agent}` has its limit of {limit} in its queue; try again later.");
        let hint = format!("Raise `queue` under [agents.{agent}].");
        return Err(RefusalKind::Limit.because(message).hint(hint).into());
    }
    *queued += 1;
    Ok(())
}

fn charge(tx: &mut Tx<'_>, id: TaskId, Allowance { open_tasks, daily }: &Allowance) -> Ruling {
    let (now, task) = (tx.now, tx.task_mut(id)?);
    (task.counted.open, task.counted.capped) = (true, *daily != DailyCap::default());
    let (caller, is_capped) = (task.caller.actor.clone(), task.counted.capped);
    let account = tx.edit_or_default::<Account>(&Account::key(&caller))?;
    if let Some(limit) = open_tasks.filter(|limit| account.open_tasks >= *limit) {
        let limit = count(limit, "open task");
        let message = format!("The limit is {limit} for one caller; wait for one, or cancel it.");
        return Err(RefusalKind::Limit.because(message).into());
    }
    account.open_tasks += 1;
    account.cap = daily.clone();
    if !is_capped {
        return Ok(());
    }
    let today = account.today.at(now);
    let used_up = daily.tasks.filter(|limit| today.tasks >= *limit);
    let spent = overspent(today.spend, daily.tokens, daily.cost).map(|(_, limit)| limit);
    if let Some(limit) = used_up.map(|limit| count(limit, "task")).or(spent) {
        return Err(capped(&caller, &limit).into());
    }
    today.tasks += 1;
    Ok(())
}

fn capped(caller: &Actor, limit: &str) -> Refusal {
    RefusalKind::Budget
        .because(format!("`{caller}` has reached its daily cap of {limit}, until midnight UTC."))
}

/// Adds `more` to the day of the tree's caller, and says if there must be no more.
pub(super) fn spend(tx: &mut Tx<'_>, root: TaskId, more: Spend) -> Ruling<Option<Refusal>> {
    let (now, root) = (tx.now, tx.task(root)?);
    if !root.counted.capped {
        return Ok(None);
    }
    let caller = root.caller.actor.clone();
    let Some(account) = tx.edit::<Account>(&Account::key(&caller))? else { return Ok(None) };
    account.today.at(now).spend.add(more);
    let over = overspent(account.today.spend, account.cap.tokens, account.cap.cost);
    Ok(over.map(|(_, limit)| capped(&caller, &limit)))
}

/// Stops counting a task where it no longer belongs.
pub(super) fn settle(tx: &mut Tx<'_>, id: TaskId) -> Ruling {
    let task = tx.task_mut(id)?;
    let (has_ended, has_begun) = (!task.is_live(), task.attempts.turns > 0);
    let leaves_queue = (has_ended || has_begun) && std::mem::take(&mut task.counted.queued);
    let closes = has_ended && std::mem::take(&mut task.counted.open);
    let key = closes.then(|| Account::key(&task.caller.actor));
    if let Some(agent) = leaves_queue.then(|| task.agent.clone()) {
        let queued = &mut tx.agent_mut(&agent)?.queued;
        *queued = queued.saturating_sub(1);
    }
    if let Some(key) = key
        && let Some(account) = tx.edit::<Account>(&key)?
    {
        account.open_tasks = account.open_tasks.saturating_sub(1);
        if account.open_tasks == 0 && account.cap == DailyCap::default() {
            tx.delete(key);
        }
    }
    Ok(())
}
