//! Budgets for trees, and daily caps for agents.

use super::{Ruling, Tx, accounts, ending};
use crate::words::count;
use crate::{DailyCap, Fault, Outcome, Refusal, RefusalKind, Spend, TaskId, Timestamp, What};

pub(super) fn exceeded(root_agent: &str, key: &str, limit: &str) -> Refusal {
    RefusalKind::Budget
        .because(format!("The tree has used up its budget of {limit}."))
        .hint(format!("Raise `budget.{key}` under [agents.{root_agent}]."))
}

fn capped(agent: &str, key: &str, limit: &str) -> Refusal {
    RefusalKind::Budget
        .because(format!("`{agent}` has reached its daily cap of {limit}, until midnight UTC."))
        .hint(format!("Raise `daily.{key}` under [agents.{agent}]."))
}

/// The key and wording of the first limit that `spend` is past.
pub(super) fn overspent(
    spend: Spend,
    tokens: Option<u64>,
    cost: Option<u64>,
) -> Option<(&'static str, String)> {
    let tokens = tokens.filter(|limit| spend.tokens > *limit);
    let cost = cost.filter(|limit| spend.cost > *limit);
    let in_cost = |limit: u64| ("cost", format!("{} in cost", limit as f64 / 1e6));
    tokens.map(|limit| ("tokens", count(limit, "token"))).or(cost.map(in_cost))
}

fn tree_overspent(tx: &Tx<'_>, root: TaskId) -> Ruling<Option<Refusal>> {
    let (budget, root) = (&tx.policy(root)?.budget, tx.task(root)?);
    let over = overspent(root.tree.spend, budget.tokens, budget.cost);
    Ok(over.map(|(key, limit)| exceeded(&root.agent, key, &limit)))
}

fn day_overspent(tx: &mut Tx<'_>, agent: &str) -> Ruling<Option<Refusal>> {
    let (now, cap) = (tx.now, &tx.rules.policy(agent).daily);
    if *cap == DailyCap::default() {
        return Ok(None);
    }
    let over = overspent(tx.agent_mut(agent)?.day(now).spend, cap.tokens, cap.cost);
    Ok(over.map(|(key, limit)| capped(agent, key, &limit)))
}

pub(super) fn count_daily_task(tx: &mut Tx<'_>, agent: &str) -> Ruling {
    if let Some(refusal) = day_overspent(tx, agent)? {
        return Err(refusal.into());
    }
    let (now, Some(limit)) = (tx.now, tx.rules.policy(agent).daily.tasks) else { return Ok(()) };
    let today = tx.agent_mut(agent)?.day(now);
    if today.tasks >= limit {
        return Err(capped(agent, "tasks", &count(limit, "task")).into());
    }
    today.tasks += 1;
    Ok(())
}

/// Counts one more child of `parent`.
pub(super) fn spend_task(tx: &mut Tx<'_>, parent: TaskId) -> Ruling {
    let parent = tx.task(parent)?;
    let (root, depth) = (parent.root(), parent.ancestors().len() as u64 + 1);
    if let Some(refusal) = tree_overspent(tx, root)? {
        return Err(refusal.into());
    }
    let budget = &tx.policy(root)?.budget;
    let root = tx.task_mut(root)?;
    if depth > budget.depth {
        let limit = format!("{} of depth", count(budget.depth, "level"));
        return Err(exceeded(&root.agent, "depth", &limit).into());
    }
    if root.tree.descendants + 1 >= budget.tasks {
        return Err(exceeded(&root.agent, "tasks", &count(budget.tasks, "task")).into());
    }
    root.tree.descendants += 1;
    Ok(())
}

/// Counts one more turn. If there is none to be had, the task fails, or waits for tomorrow.
pub(super) fn spend_turn(tx: &mut Tx<'_>, id: TaskId) -> Ruling<bool> {
    let task = tx.task(id)?;
    let (root, agent) = (task.root(), task.agent.clone());
    let (limit, tree) = (tx.policy(root)?.budget.turns, tx.task(root)?);
    let out_of_turns =
        (tree.tree.turns >= limit).then(|| exceeded(&tree.agent, "turns", &count(limit, "turn")));
    if let Some(refusal) = out_of_turns.or(tree_overspent(tx, root)?) {
        ending::fail_refused(tx, id, &refusal)?;
        return Ok(false);
    }
    let caller_overspent = accounts::spend(tx, root, Spend::default())?;
    if let Some(refusal) = day_overspent(tx, &agent)?.or(caller_overspent) {
        let midnight = Timestamp((tx.now.day() + 1) * 86_400_000);
        let task = tx.task_mut(id)?;
        task.queue.backoff_until = Some(midnight);
        task.attempts.last_fault = Some(Fault::new(refusal.kind.as_str(), refusal.to_string()));
        return Ok(false);
    }
    tx.task_mut(root)?.tree.turns += 1;
    Ok(true)
}

pub(super) fn refund_turn(tx: &mut Tx<'_>, id: TaskId) -> Ruling {
    let root = tx.task(id)?.root();
    let tree = &mut tx.task_mut(root)?.tree;
    tree.turns = tree.turns.saturating_sub(1);
    Ok(())
}

/// Records what has already been spent, and says if there must be no more.
pub(super) fn spend(tx: &mut Tx<'_>, id: TaskId, spend: Spend) -> Ruling<Outcome> {
    let (now, cap) = (tx.now, &tx.policy(id)?.daily);
    let task = tx.task_mut(id)?;
    task.used.spend.add(spend);
    let (root, agent) = (task.root(), task.agent.clone());
    if spend != Spend::default() {
        task.used.bytes += 128;
        tx.task_mut(root)?.tree.spend.add(spend);
        if *cap != DailyCap::default() {
            tx.agent_mut(&agent)?.day(now).spend.add(spend);
        }
        tx.emit_own(id, What::Usage(spend))?;
    }
    let caller_overspent = accounts::spend(tx, root, spend)?;
    let refusal = tree_overspent(tx, root)?.or(day_overspent(tx, &agent)?).or(caller_overspent);
    Ok(refusal.map_or(Outcome::Done, Outcome::Exceeded))
}
