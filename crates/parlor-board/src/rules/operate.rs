//! What people do to tasks: cancel, pause, resume, retry.

use super::ending::AT_ONCE;
use super::submit::{self, Opening};
use super::{Ruling, Tx, ending, parking};
use crate::words::{clip, suggest};
use crate::{
    Accepted, Artifact, By, Chunk, End, KeptBack, Key, Memo, MemoBody, Message, Outcome, Pause,
    Refusal, RefusalKind, State, Submit, Task, TaskId, What, stored_size,
};

/// Cancelling twice is cancelling once.
pub(super) fn cancel(tx: &mut Tx<'_>, id: TaskId, by: &By) -> Ruling {
    let task = tx.task_for(id, by)?;
    if task.state() == State::Canceled {
        return Ok(());
    }
    check_live(task)?;
    ending::end(tx, id, by, End { state: State::Canceled, message: None, fault: None })
}

fn check_live(task: &Task) -> Ruling {
    if task.is_live() {
        return Ok(());
    }
    let message =
        format!("Task {} has already ended as {}.", task.id.short(), task.state().as_str());
    Err(RefusalKind::Ended.because(message).into())
}

fn check_operator(by: &By) -> Ruling {
    if by.actor.is_operator() {
        return Ok(());
    }
    Err(RefusalKind::Forbidden.because("Only an operator may do that.").into())
}

/// A pause lets running turns finish, and starts no new one in the task or below it.
/// Resuming also cuts a back-off short.
pub(super) fn pause(tx: &mut Tx<'_>, id: TaskId, by: &By, paused: bool) -> Ruling {
    check_operator(by)?;
    check_live(tx.task(id)?)?;
    let at = tx.now;
    let queue = &mut tx.task_mut(id)?.queue;
    match (paused, &queue.pause, queue.kept_back) {
        (true, Some(_), _) => Ok(()),
        (true, None, _) => {
            queue.pause = Some(Pause { by: by.actor.clone(), at });
            tx.emit(id, by, What::Paused)
        }
        (false, None, Some(KeptBack { ancestor, .. })) => {
            let message = format!("Task {} is held back by a paused ancestor.", id.short());
            let hint = format!("Run `parlor resume {}`.", ancestor.short());
            Err(RefusalKind::Conflict.because(message).hint(hint).into())
        }
        (false, None, None) if queue.backoff_until.is_none() => Ok(()),
        (false, ..) => {
            (queue.pause, queue.backoff_until) = (None, None);
            tx.emit(id, by, What::Resumed)
        }
    }
}

/// Keeps a ready task from its turn if an ancestor is paused, and cancels it if one has ended.
pub(super) fn ancestor_stops(tx: &mut Tx<'_>, id: TaskId) -> Ruling<bool> {
    let ancestors = tx.task(id)?.ancestors().to_vec();
    tx.preload(ancestors.iter().copied().map(Key::Task))?;
    for ancestor in ancestors {
        let task = tx.task(ancestor)?;
        if !task.is_live() {
            ending::orphan(tx, id, ancestor)?;
            return Ok(true);
        }
        if task.queue.pause.is_some() {
            let next = tx.task_mut(ancestor)?.queue.keeps_back.replace(id);
            tx.task_mut(id)?.queue.kept_back = Some(KeptBack { ancestor, next });
            return Ok(true);
        }
    }
    Ok(false)
}

/// Lets go the next few descendants that a pause kept back.
pub(super) fn let_go(tx: &mut Tx<'_>, id: TaskId) -> Ruling {
    for _ in 0..AT_ONCE {
        let Some(first) = tx.task(id)?.queue.keeps_back else { break };
        let link = tx.task_mut(first)?.queue.kept_back.take();
        tx.task_mut(id)?.queue.keeps_back = link.and_then(|link| link.next);
    }
    Ok(())
}

pub(super) fn pause_agent(tx: &mut Tx<'_>, agent: &str, by: &By, paused: bool) -> Ruling {
    check_operator(by)?;
    tx.rules.check_agent(agent)?;
    let at = tx.now;
    let state = tx.agent_mut(agent)?;
    if paused {
        state.pause.get_or_insert(Pause { by: by.actor.clone(), at });
    } else {
        state.pause = None;
        parking::unpark(state);
    }
    Ok(())
}

impl Task {
    /// Says why the task cannot be retried.
    pub fn check_retry(&self) -> Result<(), Refusal> {
        let short = self.id.short();
        let (message, hint) = if self.is_live() {
            (format!("Task {short} has not ended."), format!("Run `parlor cancel {short}` first."))
        } else if self.lineage.is_some() {
            let hint = format!("Run `parlor retry {}`.", self.root().short());
            (format!("Task {short} is a child, and only its parent can use its result."), hint)
        } else if let Some(newer) = self.links.retried_as.map(TaskId::short) {
            (
                format!("Task {short} was already retried as {newer}."),
                format!("See `parlor show {newer}`."),
            )
        } else {
            return Ok(());
        };
        Err(RefusalKind::Conflict.because(message).hint(hint))
    }
}

/// Which of an ended task's memos its retry starts with: steps, answers, finished sleeps and
/// completed calls, up to but not including the step `from_step`.
pub fn kept_on_retry(
    mut memos: Vec<(String, Memo)>,
    from_step: Option<&str>,
) -> Result<Vec<(String, Memo)>, Refusal> {
    if let Some(from) = from_step {
        let steps = || memos.iter().filter(|(_, memo)| matches!(memo.body, MemoBody::Step(_)));
        let Some(cut) = steps().find(|(key, _)| key == from).map(|(_, memo)| memo.order) else {
            let message = format!("The task saved no step named `{}`.", clip(from, 80));
            let hint = suggest(from, steps().map(|(key, _)| key.as_str()));
            return Err(RefusalKind::Invalid.because(message).hint(hint));
        };
        memos.retain(|(_, memo)| memo.order < cut);
    }
    memos.retain_mut(|(_, memo)| match &mut memo.body {
        MemoBody::Step(_) | MemoBody::Sleep(_) => true,
        MemoBody::Question { answered, changes, .. } => {
            *changes = 0;
            *answered
        }
        MemoBody::Call { completed, .. } => *completed == Some(true),
        MemoBody::Progress(_) | MemoBody::Hold(_) | MemoBody::Artifact { .. } => false,
    });
    Ok(memos)
}

pub(super) fn retry(
    tx: &mut Tx<'_>,
    id: TaskId,
    by: &By,
    message: &Message,
    memos: &[(String, Memo)],
    artifacts: &[Artifact],
) -> Ruling<Outcome> {
    check_operator(by)?;
    let old = tx.task(id)?;
    old.check_retry()?;
    let after = old.links.after.iter().map(|other| latest_retry(tx, *other));
    let submit = &Submit {
        agent: old.agent.clone(),
        thread: Some(old.thread.to_string()),
        after: after.collect::<Ruling<_>>()?,
        priority: old.priority,
        deadline: None,
    };
    // It stays the first caller's task, so that questions and the result reach the same place.
    let caller = &old.caller.clone();
    let new = submit::open(tx, Opening { by: caller, submit, message, lineage: None })?;
    let task = tx.task_mut(new)?;
    task.links.retry_of = Some(id);
    task.used.memos = memos.iter().map(|(_, memo)| memo.order + 1).max().unwrap_or(0);
    task.used.bytes = stored_size(&memos);
    for (key, memo) in memos {
        tx.put(Key::Memo(new, memo.body.kind(), key.clone()), memo.clone());
    }
    for Artifact { name, parts } in artifacts.iter().cloned() {
        tx.emit(new, &By::HUB, What::Artifact(Chunk { name, parts, append: false, last: true }))?;
    }
    tx.task_mut(id)?.links.retried_as = Some(new);
    tx.emit(id, by, What::Retried(new))?;
    Ok(Outcome::Accepted(Accepted { task: new, seq: 0, question: None, repeated: false }))
}

fn latest_retry(tx: &Tx<'_>, mut id: TaskId) -> Ruling<TaskId> {
    while let Some(newer) = tx.task(id)?.links.retried_as {
        id = newer;
    }
    Ok(id)
}
