//! What a runner says during a turn.
//!
//! A turn starts again from the top, so any report may be a replay of an earlier turn's. After a
//! lost connection it may also be a second copy of this turn's.

use std::time::Duration;

use serde_json::Value;

use super::submit::check_parts;
use super::{Ruling, Tx, budget, children, ending, holds, questions, turns};
use crate::limits::check_name;
use crate::words::clip;
use crate::{
    Chunk, Ending, Fingerprint, MemoBody, MemoKind, Outcome, Refusal, RefusalKind, Remote, Repeats,
    Report, Spend, TaskId, TurnId, What, Work, limits, stored_size,
};

pub(super) fn report(
    tx: &mut Tx<'_>,
    turn_id: TurnId,
    number: Option<u64>,
    report: &Report,
) -> Ruling<Outcome> {
    let id = turn_id.task;
    let turn = turns::current(tx, turn_id)?;
    let is_copy = number.is_some_and(|number| number <= turn.reported);
    // Reports with a key are safe to repeat, and are not counted so that a replay writes nothing.
    if !has_key(report) {
        turn.reported = turn.reported.max(number.unwrap_or(0));
    }
    let done = |()| Outcome::Done;
    let outcome = match report {
        Report::Hold(name) => holds::take(tx, id, name, is_copy)?,
        Report::Usage(spend) => {
            budget::spend(tx, id, if is_copy { Spend::default() } else { *spend })?
        }
        Report::Progress(_)
        | Report::Log(_)
        | Report::Artifact(_)
        | Report::Release(_)
        | Report::LetGo(_)
            if is_copy =>
        {
            Outcome::Done
        }
        Report::Progress(text) => progress(tx, turn_id, text).map(done)?,
        Report::Log(text) => log(tx, id, text).map(done)?,
        Report::Artifact(chunk) => artifact(tx, id, chunk).map(done)?,
        Report::Release(name) => holds::release(tx, id, name).map(done)?,
        Report::LetGo(name) => holds::leave(tx, id, name).map(done)?,
        Report::Step { key, value } => step(tx, id, key, value).map(done)?,
        Report::Ask(ask) => match questions::ask(tx, id, ask)? {
            Outcome::Pending if ask.suspends => {
                return turns::end(tx, id, &Ending::Wait).map(|()| Outcome::Pending);
            }
            outcome => outcome,
        },
        Report::Start(call) => children::start(tx, id, call)?,
        Report::Wait(keys) => children::wait(tx, id, keys)?,
        Report::Reply { question, parts } => {
            questions::reply(tx, id, *question, parts.as_deref()).map(done)?
        }
        Report::Sleep { key, duration } => sleep(tx, id, key, *duration, None)?,
        Report::Remote(remote, _) if tx.memo(id, MemoKind::Step, &remote.key)?.is_some() => {
            Outcome::Done
        }
        Report::Remote(remote, longest) => sleep(tx, id, &remote.key, *longest, Some(remote))?,
        Report::Work(call) => work(tx, id, call).map(done)?,
        Report::End(ending) => return turns::end(tx, id, ending).map(done),
    };

    if tx.task(id)?.used.bytes > limits::TASK_BYTES {
        let refusal = too_much();
        ending::fail_refused(tx, id, &refusal)?;
        return Ok(Outcome::Exceeded(refusal));
    }
    Ok(outcome)
}

fn too_much() -> Refusal {
    let most = limits::TASK_BYTES >> 20;
    RefusalKind::Limit
        .because(format!("The task stored more than {most} MiB of steps, progress and text."))
        .hint("Keep large results in files.".to_owned())
}

fn has_key(report: &Report) -> bool {
    matches!(
        report,
        Report::Step { .. }
            | Report::Ask(_)
            | Report::Start(_)
            | Report::Wait(_)
            | Report::Sleep { .. }
            | Report::Remote(..)
    )
}

fn progress(tx: &mut Tx<'_>, TurnId { task: id, number }: TurnId, text: &str) -> Ruling {
    let text = clip(text, limits::LINE_CHARS);
    let key = Fingerprint::of(&text).to_string();
    let mut repeats = match tx.memo(id, MemoKind::Progress, &key)? {
        Some(MemoBody::Progress(repeats)) => *repeats,
        _ => Repeats::default(),
    };
    let is_new = repeats.count(number);
    tx.remember(id, &key, MemoBody::Progress(repeats))?;
    if is_new {
        let task = tx.task_mut(id)?;
        task.used.bytes += 128 + text.len() as u64;
        task.progress = Some(clip(&text, 200));
        tx.emit_own(id, What::Progress(text))?;
    }
    Ok(())
}

pub(super) fn log(tx: &mut Tx<'_>, id: TaskId, text: &str) -> Ruling {
    let logged = &mut tx.task_mut(id)?.used.log_bytes;
    if *logged > limits::LOG_BYTES {
        return Ok(());
    }
    let mut text = clip(text, limits::DETAIL_CHARS);
    *logged += 64 + text.len() as u64;
    if *logged > limits::LOG_BYTES {
        text += &format!("\n[The log stops here: a task keeps {} MiB.]", limits::LOG_BYTES >> 20);
    }
    tx.emit_own(id, What::Log(text))
}

fn work(tx: &mut Tx<'_>, id: TaskId, call: &Work) -> Ruling {
    let call = Work {
        id: clip(&call.id, limits::NAME_BYTES),
        name: clip(&call.name, limits::NAME_BYTES),
        input: clip(&call.input, limits::WORK_CHARS),
        output: call.output.as_ref().map(|output| clip(output, limits::WORK_CHARS)),
        ..call.clone()
    };
    tx.task_mut(id)?.used.bytes += stored_size(&call);
    tx.emit_own(id, What::Work(Box::new(call)))
}

pub(super) fn signal(tx: &mut Tx<'_>, id: TaskId, key: &str, value: &Value) -> Ruling {
    let task = tx.task_mut(id)?;
    if !task.is_live() {
        return Err(RefusalKind::Ended.because(format!("Task {} has ended.", id.short())).into());
    }
    if task.used.bytes + stored_size(value) > limits::TASK_BYTES {
        return Err(too_much().into());
    }
    if task.waits.remote.take_if(|remote| remote.key == key).is_some() {
        task.waits.until = None;
    }
    step(tx, id, key, value)
}

fn step(tx: &mut Tx<'_>, id: TaskId, key: &str, value: &Value) -> Ruling {
    check_name("step key", key)?;
    if tx.memo(id, MemoKind::Step, key)?.is_some() {
        return Ok(());
    }
    tx.remember(id, key, MemoBody::Step(value.clone()))?;
    tx.task_mut(id)?.used.bytes += stored_size(value);
    tx.emit_own(id, What::StepSaved(key.to_owned()))
}

pub(super) fn artifact(tx: &mut Tx<'_>, id: TaskId, chunk: &Chunk) -> Ruling {
    check_name("artifact name", &chunk.name)?;
    check_parts(&chunk.parts)?;
    let turn = tx.task(id)?.attempts.turns;
    let whole = (!chunk.append && chunk.last).then(|| Fingerprint::of(&chunk.parts));
    let append = match tx.memo(id, MemoKind::Artifact, &chunk.name)? {
        Some(MemoBody::Artifact { whole: known, .. }) if whole.is_some() && whole == *known => {
            // The draft is now this turn's, to add to.
            return tx.remember(id, &chunk.name, MemoBody::Artifact { turn, whole });
        }
        // Each turn streams its own draft, since it runs the same code again.
        Some(MemoBody::Artifact { turn: begun, .. }) => chunk.append && *begun == turn,
        _ => false,
    };
    tx.remember(id, &chunk.name, MemoBody::Artifact { turn, whole })?;
    tx.task_mut(id)?.used.bytes += stored_size(&chunk.parts);
    tx.emit_own(id, What::Artifact(Chunk { append, ..chunk.clone() }))
}

/// The first call always ends the turn, however short, so that a loop of sleeps meets the budget.
fn sleep(
    tx: &mut Tx<'_>,
    id: TaskId,
    key: &str,
    duration: Duration,
    remote: Option<&Remote>,
) -> Ruling<Outcome> {
    check_name("sleep key", key)?;
    let until = match tx.memo(id, MemoKind::Sleep, key)? {
        Some(MemoBody::Sleep(until)) if *until <= tx.now => return Ok(Outcome::Done),
        Some(MemoBody::Sleep(until)) => *until,
        _ => {
            let until = tx.now + duration;
            tx.remember(id, key, MemoBody::Sleep(until))?;
            let what = match remote {
                Some(remote) => What::AwaitingRemote(remote.words.clone()),
                None => What::Sleeping { key: key.to_owned(), until },
            };
            tx.emit_own(id, what)?;
            until
        }
    };
    let waits = &mut tx.task_mut(id)?.waits;
    (waits.until, waits.remote) = (waits.until.max(Some(until)), remote.cloned());
    turns::pending(tx, id)
}
