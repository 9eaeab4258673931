//! How a task ends, and what that does to the tasks around it.

use super::{Ruling, Tx, children, holds, notices, questions, turns};
use crate::words::headline;
use crate::{
    By, Closure, End, Fault, Key, MemoKind, NoticeKind, Phase, Refusal, State, Task, TaskId, What,
};

/// Children cancelled, or dependents told, in one decision.
pub(super) const AT_ONCE: usize = 8;

pub(super) fn end(tx: &mut Tx<'_>, id: TaskId, by: &By, end: End) -> Ruling {
    turns::vacate(tx, id, Some(format!("the task is {}", end.state.as_str())))?;
    conclude(tx, id, by, end)
}

/// Ends a task whose turn, if it had one, has been vacated.
pub(super) fn conclude(tx: &mut Tx<'_>, id: TaskId, by: &By, end: End) -> Ruling {
    for question in tx.task(id)?.questions.own.clone() {
        questions::close(tx, question, by, Closure::Withdrawn)?;
    }
    holds::leave_all(tx, id)?;

    let fault = end.fault.as_ref().map(Fault::without_detail);
    let why = fault.as_ref().map(|fault| fault.message.clone()).or_else(|| end.message.clone());
    tx.set_phase(id, Phase::Ended(End { fault, ..end.clone() }))?;
    let task = tx.task_mut(id)?;
    task.waits = Default::default();
    (task.queue.backoff_until, task.queue.pause) = (None, None);
    // A child's failure is its parent's to handle.
    if end.state == State::Failed && task.lineage.is_none() {
        let words =
            why.map_or("failed".to_owned(), |why| format!("failed: {}", headline(&why, 300)));
        notices::about_task(tx, NoticeKind::Failure, id, None, &words)?;
    }
    tx.emit(id, by, What::Ended(end))?;
    children::ended(tx, id)
}

pub(super) fn fail(tx: &mut Tx<'_>, id: TaskId, message: Option<&str>, fault: Fault) -> Ruling {
    let message = message.map(str::to_owned);
    end(tx, id, &By::HUB, End { state: State::Failed, message, fault: Some(fault) })
}

pub(super) fn fail_refused(tx: &mut Tx<'_>, id: TaskId, refusal: &Refusal) -> Ruling {
    fail(tx, id, None, Fault::new(refusal.kind.as_str(), refusal.to_string()))
}

pub(super) fn has_aftermath(task: &Task) -> bool {
    (task.children.live > 0 && task.children.youngest.is_some())
        || !task.links.dependents.is_empty()
}

/// Does the next part of what an ended task leaves to do. Each cancelled child then does its own.
pub(super) fn aftermath(tx: &mut Tx<'_>, id: TaskId) -> Ruling {
    cancel_children(tx, id)?;

    let dependents = &mut tx.task_mut(id)?.links.dependents;
    let told: Vec<TaskId> = dependents.drain(..dependents.len().min(AT_ONCE)).collect();
    tx.preload(told.iter().copied().map(Key::Task))?;
    told.into_iter().try_for_each(|dependent| dependency_ended(tx, dependent, id))
}

/// Each record that is missing starts the decision again, so all are asked for before any work.
fn cancel_children(tx: &mut Tx<'_>, id: TaskId) -> Ruling {
    let children = &tx.task(id)?.children;
    let mut next = children.youngest.filter(|_| children.live > 0);
    let (mut live, mut keys) = (Vec::new(), Vec::new());
    for _ in 0..AT_ONCE {
        let Some(child) = next else { break };
        let task = tx.task(child)?;
        next = task.lineage.as_ref().and_then(|lineage| lineage.elder);
        if let Some(lineage) = task.lineage.as_ref().filter(|_| task.is_live()) {
            live.push(child);
            keys.push(Key::Thread(task.thread));
            keys.push(Key::Memo(id, MemoKind::Call, lineage.call.clone()));
        }
    }
    tx.preload(keys)?;
    tx.task_mut(id)?.children.youngest = next;
    live.into_iter().try_for_each(|child| orphan(tx, child, id))
}

/// Cancels a task because `ancestor` has ended.
pub(super) fn orphan(tx: &mut Tx<'_>, id: TaskId, ancestor: TaskId) -> Ruling {
    let ancestor = tx.task(ancestor)?;
    let (label, state) = (ancestor.label(), ancestor.state().as_str());
    let message = Some(format!("It worked for {label}, which ended as {state}."));
    end(tx, id, &By::HUB, End { state: State::Canceled, message, fault: None })
}

pub(super) fn dependency_ended(tx: &mut Tx<'_>, id: TaskId, dependency: TaskId) -> Ruling {
    if !tx.task(id)?.is_live() {
        return Ok(());
    }
    let ended = tx.task(dependency)?;
    if ended.state() == State::Completed {
        tx.task_mut(id)?.waits.dependencies.retain(|other| *other != dependency);
        return Ok(());
    }
    let (agent, state) = (&ended.agent, ended.state().as_str());
    let words = format!("It comes after {agent}'s task {dependency}, which ended as {state}.");
    fail(tx, id, Some(&words), Fault::new("dependency", &words))
}
