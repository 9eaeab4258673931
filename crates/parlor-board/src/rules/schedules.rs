//! Tasks that start by the calendar.

use super::submit::{self, Opening};
use super::{Halt, Ruling, Tx};
use crate::{Actor, By, Key, Outcome, ScheduleState, ScheduledRun, Submit, TaskId};

/// However many runs were missed, one is made: the next is always worked out from now.
pub(super) fn run(tx: &mut Tx<'_>, run: &ScheduledRun) -> Ruling<Outcome> {
    // The driver's "next" has passed on the way here. Storing it would make one run count twice.
    if run.next_at <= tx.now {
        return Ok(Outcome::NextRun(run.next_at));
    }
    let key = Key::Schedule(run.name.clone());
    let known = tx.read::<ScheduleState>(&key)?.cloned();
    let last_task = known.as_ref().and_then(|state| state.last_task);
    let mut state =
        ScheduleState { timing: run.timing, next_at: run.next_at, last_task, skipped: None };
    match known.filter(|known| known.timing == run.timing) {
        Some(known) if known.next_at > tx.now => return Ok(Outcome::NextRun(known.next_at)),
        Some(_) => match start(tx, run, last_task)? {
            Ok(task) => state.last_task = Some(task),
            Err(why) => state.skipped = Some(why),
        },
        None => {}
    }
    tx.put(key, state);
    Ok(Outcome::NextRun(run.next_at))
}

fn start(
    tx: &mut Tx<'_>,
    run: &ScheduledRun,
    last: Option<TaskId>,
) -> Ruling<Result<TaskId, String>> {
    if let Some(last) = last.filter(|_| !run.overlap)
        && !tx.is_gone(last)?
        && tx.task(last)?.is_live()
    {
        return Ok(Err(format!("The run before it, task {}, had not ended.", last.short())));
    }
    let by = &By { actor: Actor::Schedule(run.name.clone()), via: None };
    let submit = &Submit { agent: run.agent.clone(), ..Submit::default() };
    // With no thread or dependency, `open` can only refuse before it has changed anything.
    match submit::open(tx, Opening { by, submit, message: &run.message, lineage: None }) {
        Ok(task) => Ok(Ok(task)),
        Err(Halt::Refused(refusal)) => Ok(Err(refusal.to_string())),
        Err(load) => Err(load),
    }
}
