//! Named locks.

use std::collections::{BTreeMap, VecDeque};

use super::tx::check_room;
use super::{Ruling, Tx, turns};
use crate::limits::check_name;
use crate::{
    By, Claim, Hold, Key, MemoBody, MemoKind, Outcome, RefusalKind, Repeats, TaskId, What, limits,
};

pub(super) fn take(tx: &mut Tx<'_>, id: TaskId, name: &str, is_copy: bool) -> Ruling<Outcome> {
    check_name("hold", name)?;
    let has_claim = tx.task(id)?.holds.iter().any(|held| held == name);
    // With no claim, the first copy was refused, and so left no trace.
    if !is_copy || !has_claim {
        let mut repeats = repeats(tx, id, name)?;
        repeats.count(tx.task(id)?.attempts.turns);
        tx.remember(id, name, MemoBody::Hold(repeats))?;
    }
    if !has_claim {
        join(tx, id, name)?;
    }
    let hold = tx.read::<Hold>(&Key::Hold(name.to_owned()))?;
    if !hold.is_some_and(|hold| hold.waiters.iter().any(|claim| claim.task == id)) {
        return Ok(Outcome::Done);
    }
    let awaited = &mut tx.task_mut(id)?.waits.holds;
    if !awaited.iter().any(|other| other == name) {
        awaited.push(name.to_owned());
    }
    turns::pending(tx, id)
}

fn repeats(tx: &Tx<'_>, id: TaskId, name: &str) -> Ruling<Repeats> {
    Ok(match tx.memo(id, MemoKind::Hold, name)? {
        Some(MemoBody::Hold(repeats)) => *repeats,
        _ => Repeats::default(),
    })
}

fn join(tx: &mut Tx<'_>, id: TaskId, name: &str) -> Ruling {
    let task = tx.task_mut(id)?;
    check_room(task.holds.len(), limits::HOLDS, "holds for a task")?;
    task.holds.push(name.to_owned());
    let claim = Claim { task: id, ancestors: task.ancestors().to_vec() };
    let hold = tx.edit_or_default::<Hold>(&Key::Hold(name.to_owned()))?;
    if hold.is_free_for(&claim) {
        hold.holders.push(claim);
        return tx.emit_own(id, What::HoldTaken(name.to_owned()));
    }
    check_room(hold.waiters.len(), limits::LINE, "tasks in line for a hold")?;
    hold.enqueue(claim);
    refuse_cycle(tx, id)?;
    tx.emit_own(id, What::HoldQueued(name.to_owned()))
}

/// Lets go early. A replayed release is skipped if the task has since taken the hold again:
/// otherwise each new turn would give up what the task still needs.
pub(super) fn release(tx: &mut Tx<'_>, id: TaskId, name: &str) -> Ruling {
    let task = tx.task(id)?;
    if !task.holds.iter().any(|held| held == name)
        || repeats(tx, id, name)?.is_replaying(task.attempts.turns)
    {
        return Ok(());
    }
    leave(tx, id, name)
}

pub(super) fn leave_all(tx: &mut Tx<'_>, id: TaskId) -> Ruling {
    let names = tx.task(id)?.holds.clone();
    tx.preload(names.iter().cloned().map(Key::Hold))?;
    names.iter().try_for_each(|name| leave(tx, id, name))
}

pub(super) fn leave(tx: &mut Tx<'_>, id: TaskId, name: &str) -> Ruling {
    let task = tx.task_mut(id)?;
    task.holds.retain(|other| other != name);
    task.waits.holds.retain(|other| other != name);
    let key = Key::Hold(name.to_owned());
    let Some(hold) = tx.edit::<Hold>(&key)? else { return Ok(()) };
    let was_held = hold.is_held_by(id);
    hold.holders.retain(|claim| claim.task != id);
    hold.waiters.retain(|claim| claim.task != id);

    let mut granted = Vec::new();
    while hold.waiters.first().is_some_and(|claim| hold.is_free_for(claim)) {
        let claim = hold.waiters.remove(0);
        granted.push(claim.task);
        hold.holders.push(claim);
    }
    if hold.holders.is_empty() {
        tx.delete(key);
    }
    if was_held {
        tx.emit_own(id, What::HoldReleased(name.to_owned()))?;
    }
    for next in granted {
        tx.task_mut(next)?.waits.holds.retain(|other| other != name);
        tx.emit(next, &By::HUB, What::HoldTaken(name.to_owned()))?;
    }
    Ok(())
}

/// Why one task cannot finish before another does.
#[derive(Clone)]
enum Edge {
    Hold(String),
    Child,
    Dependency,
}

/// Follows who is blocked by `start`, and by those in turn. Coming back to it is a deadlock.
///
/// A parent counts as waiting for its live children, and a waiter as waiting for those ahead in
/// line. Both are true sooner or later, and it means that only joining a line can close a cycle.
fn refuse_cycle(tx: &Tx<'_>, start: TaskId) -> Ruling {
    let mut waits_for: BTreeMap<TaskId, (TaskId, Edge)> = BTreeMap::new();
    let mut frontier = VecDeque::from([start]);
    while let Some(blocker) = frontier.pop_front() {
        let blocked = blocked_by(tx, blocker)?;
        tx.preload(blocked.iter().map(|(task, _)| Key::Task(*task)))?;
        for (task, edge) in blocked {
            if waits_for.contains_key(&task) {
                continue;
            }
            waits_for.insert(task, (blocker, edge));
            if task == start {
                let message =
                    format!("Waiting would close a cycle: {}.", describe(tx, start, &waits_for)?);
                let hint = "Take holds in the same order everywhere, or release one first.";
                return Err(RefusalKind::Cycle.because(message).hint(hint.to_owned()).into());
            }
            frontier.push_back(task);
        }
    }
    Ok(())
}

fn blocked_by(tx: &Tx<'_>, id: TaskId) -> Ruling<Vec<(TaskId, Edge)>> {
    let task = tx.task(id)?;
    if !task.is_live() {
        return Ok(Vec::new());
    }
    let mut blocked: Vec<_> =
        task.parent().map(|parent| (parent, Edge::Child)).into_iter().collect();
    blocked.extend(task.links.dependents.iter().map(|other| (*other, Edge::Dependency)));
    for name in &task.holds {
        if let Some(hold) = tx.read::<Hold>(&Key::Hold(name.clone()))? {
            blocked.extend(
                hold.blocked_by(id).into_iter().map(|other| (other, Edge::Hold(name.clone()))),
            );
        }
    }
    Ok(blocked)
}

fn describe(
    tx: &Tx<'_>,
    start: TaskId,
    waits_for: &BTreeMap<TaskId, (TaskId, Edge)>,
) -> Ruling<String> {
    let mut links = Vec::new();
    let mut at = start;
    while let Some((next, edge)) = waits_for.get(&at) {
        let other = tx.task(*next)?.label();
        links.push(match edge {
            Edge::Hold(name) => format!("waits for the hold `{name}` behind {other}"),
            Edge::Child => format!("waits for its child {other}"),
            Edge::Dependency => format!("comes after {other}"),
        });
        at = *next;
        if at == start {
            break;
        }
    }
    Ok(format!("{} {}", tx.task(start)?.label(), links.join(", which ")))
}
