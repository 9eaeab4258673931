//! Works out what follows from the facts: who wakes, who is next in a thread, what is due when.
//!
//! It runs at the end of every decision, on every task that was touched. No rule has to remember
//! to wake a task or set its timer, so none can forget.

use super::{Effect, Ruling, Tx, accounts, timers};
use crate::{Asking, By, Phase, Task, TaskId, ThreadId, What};

pub(super) fn all(tx: &mut Tx<'_>) -> Ruling {
    loop {
        if let Some(&id) = tx.unsettled_tasks.first() {
            settle_task(tx, id)?;
            tx.unsettled_tasks.remove(&id);
        } else if let Some(&id) = tx.unsettled_threads.first() {
            settle_thread(tx, id)?;
            tx.unsettled_threads.remove(&id);
        } else {
            return Ok(());
        }
    }
}

fn settle_task(tx: &mut Tx<'_>, id: TaskId) -> Ruling {
    let task = tx.task(id)?;
    if task.phase == Phase::Waiting && wait_is_over(task) {
        tx.set_phase(id, Phase::Queued)?;
        tx.emit(id, &By::HUB, What::Woke)?;
    }
    update_thread(tx, id)?;
    accounts::settle(tx, id)?;
    announce_questions(tx, id)?;
    run_tree_clock(tx, id)?;
    let due_at = timers::next_due(tx.task(id)?, tx.rules, tx.now);
    tx.task_mut(id)?.due_at = due_at;
    Ok(())
}

fn wait_is_over(task: &Task) -> bool {
    let latest = task.attempts.turns;
    let mut referred = task.questions.referred.iter();
    task.waits == Default::default()
        || referred.any(|question| question.after_turn == latest && question.shown_in.is_none())
}

fn update_thread(tx: &mut Tx<'_>, id: TaskId) -> Ruling {
    let task = tx.task_mut(id)?;
    let queue = &mut task.queue;
    let wants_turn = task.phase == Phase::Queued
        && queue.backoff_until.is_none()
        && queue.pause.is_none()
        && queue.kept_back.is_none();
    let was_in_line = std::mem::replace(&mut queue.in_line, wants_turn);
    let asks = task.is_live() && !task.questions.for_caller.is_empty();
    let was_listed = std::mem::replace(&mut task.questions.listed, asks);
    if (was_in_line, was_listed) == (wants_turn, asks) {
        return Ok(());
    }

    let (thread, entry) = (task.thread, (task.place, id));
    let thread = tx.thread_mut(thread)?;
    match thread.line.binary_search(&entry) {
        Err(at) if wants_turn => thread.line.insert(at, entry),
        Ok(at) if !wants_turn => drop(thread.line.remove(at)),
        _ => {}
    }
    if asks != was_listed {
        thread.asking.retain(|other| *other != id);
        thread.asking.extend(asks.then_some(id));
    }
    Ok(())
}

fn settle_thread(tx: &mut Tx<'_>, id: ThreadId) -> Ruling {
    let now = tx.now;
    let thread = tx.thread_mut(id)?;
    let next = thread.line.first().map(|(_, task)| *task).filter(|_| thread.running.is_none());
    let previous = std::mem::replace(&mut thread.ready, next);
    if previous == next {
        return Ok(());
    }
    if let Some(task) = previous {
        tx.task_mut(task)?.queue.ready_since = None;
    }
    if let Some(id) = next {
        let task = tx.task_mut(id)?;
        task.queue.ready_since = Some(now);
        let agent = task.agent.clone();
        tx.effects.push(Effect::Ready { agent, task: id });
    }
    Ok(())
}

/// Callers hear of a question once the turn has ended, so that nothing follows it on a stream.
fn announce_questions(tx: &mut Tx<'_>, id: TaskId) -> Ruling {
    let task = tx.task_mut(id)?;
    let open = &task.questions.for_caller;
    let oldest = open.first().filter(|_| task.phase == Phase::Waiting);
    let current = oldest.map(|question| (*question, open.len()));
    if std::mem::replace(&mut task.questions.announced, current) == current || !task.is_live() {
        return Ok(());
    }
    let asking = match current {
        Some((question, open)) => {
            Some(Asking { question, prompt: tx.question(question)?.prompt.clone(), open })
        }
        None => None,
    };
    tx.emit(id, &By::HUB, What::Asking(asking))
}

fn run_tree_clock(tx: &mut Tx<'_>, id: TaskId) -> Ruling {
    let (now, is_timed) = (tx.now, tx.policy(id)?.budget.time.is_some());
    let task = tx.task_mut(id)?;
    let waits_for_people = !task.questions.outward.is_empty() || task.queue.pause.is_some();
    let runs = is_timed && task.lineage.is_none() && task.is_live() && !waits_for_people;
    match task.tree.clock_from {
        None if runs => task.tree.clock_from = Some(now),
        Some(from) if !runs => {
            task.tree.elapsed_ms += now.since(from).as_millis() as u64;
            task.tree.clock_from = None;
        }
        _ => {}
    }
    Ok(())
}
