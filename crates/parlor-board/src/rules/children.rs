//! Handing work to other agents.

use std::collections::HashSet;

use super::submit::{self, Opening};
use super::{Ruling, Tx, budget, turns};
use crate::limits::check_name;
use crate::{
    By, Call, Key, Lineage, MemoBody, MemoKind, Outcome, RefusalKind, State, Submit, TaskId, What,
};

/// Referred questions shown in one reply. The turn waits again to see more.
const QUESTIONS_AT_ONCE: usize = 100;

pub(super) fn start(tx: &mut Tx<'_>, id: TaskId, call: &Call) -> Ruling<Outcome> {
    check_name("call key", &call.key)?;
    if let Some(MemoBody::Call { child, .. }) = tx.memo(id, MemoKind::Call, &call.key)? {
        return Ok(Outcome::Started(*child));
    }
    submit::check_parts(&call.message.parts)?;
    check_allowed(tx, id, &call.agent)?;
    budget::spend_task(tx, id)?;

    let parent = tx.task(id)?;
    let inherited = parent.lineage.as_ref().and_then(|lineage| lineage.answerer.clone());
    let lineage = Lineage {
        ancestors: [parent.ancestors(), &[id]].concat(),
        call: call.key.clone(),
        origin: parent.origin().clone(),
        elder: parent.children.youngest,
        answerer: if call.answers { Some((id, call.key.clone())) } else { inherited },
    };
    let submit = &Submit {
        agent: call.agent.clone(),
        priority: call.priority.unwrap_or(parent.priority),
        deadline: call.timeout.map(|timeout| tx.now + timeout),
        ..Submit::default()
    };
    let (by, message) = (&By::agent(&parent.agent), &call.message);
    let child = submit::open(tx, Opening { by, submit, message, lineage: Some(lineage) })?;

    tx.task_mut(child)?.trace = tx.task(id)?.trace;
    let children = &mut tx.task_mut(id)?.children;
    children.total += 1;
    children.live += 1;
    children.youngest = Some(child);
    tx.remember(id, &call.key, MemoBody::Call { child, completed: None, awaited_in: None })?;
    tx.emit_own(
        id,
        What::ChildStarted { key: call.key.clone(), child, agent: call.agent.clone() },
    )?;
    Ok(Outcome::Started(child))
}

fn check_allowed(tx: &Tx<'_>, id: TaskId, callee: &str) -> Ruling {
    tx.rules.check_agent(callee)?;
    if tx.policy(id)?.calls.iter().any(|allowed| allowed == callee) {
        return Ok(());
    }
    let caller = &tx.task(id)?.agent;
    let refusal = RefusalKind::Forbidden
        .because(format!("`{caller}` may not call `{callee}`."))
        .hint(format!("Add \"{callee}\" to `calls` under [agents.{caller}]."));
    Err(refusal.into())
}

pub(super) fn wait(tx: &mut Tx<'_>, id: TaskId, keys: &[String]) -> Ruling<Outcome> {
    tx.preload(keys.iter().map(|key| Key::Memo(id, MemoKind::Call, key.clone())))?;
    let (mut children, mut live) = (Vec::new(), Vec::new());
    for key in keys {
        let Some(MemoBody::Call { child, completed, .. }) = tx.memo(id, MemoKind::Call, key)?
        else {
            let message = format!("No child was started under the key `{key}`.");
            return Err(RefusalKind::Invalid.because(message).into());
        };
        children.push(*child);
        live.extend(completed.is_none().then_some(key));
    }
    if live.is_empty() {
        return Ok(Outcome::Children(children));
    }
    if let Some(questions) = show_referred(tx, id, keys)? {
        return Ok(questions);
    }
    let turn = Some(tx.task(id)?.attempts.turns);
    for key in live {
        if let Some(MemoBody::Call { awaited_in, .. }) = tx.memo_mut(id, MemoKind::Call, key)?
            && std::mem::replace(awaited_in, turn) != turn
        {
            tx.task_mut(id)?.waits.children += 1;
        }
    }
    turns::pending(tx, id)
}

fn show_referred(tx: &mut Tx<'_>, id: TaskId, keys: &[String]) -> Ruling<Option<Outcome>> {
    let awaited: HashSet<&String> = keys.iter().collect();
    let task = tx.task_mut(id)?;
    let turn = task.attempts.turns;
    let mut shown = Vec::new();
    for entry in task.questions.referred.iter_mut().filter(|entry| awaited.contains(&entry.call)) {
        entry.shown_in = Some(turn);
        shown.push((entry.call.clone(), entry.question));
    }
    shown.truncate(QUESTIONS_AT_ONCE);
    tx.preload(shown.iter().map(|(_, question)| Key::Question(*question)))?;
    let questions = shown.into_iter().map(|(call, id)| Ok((call, tx.question(id)?.clone())));
    let questions = questions.collect::<Ruling<Vec<_>>>()?;
    Ok((!questions.is_empty()).then_some(Outcome::Referred(questions)))
}

/// Tells the parent, if there is one, that `child` has ended.
pub(super) fn ended(tx: &mut Tx<'_>, child: TaskId) -> Ruling {
    let task = tx.task(child)?;
    let (Some(id), Some(lineage)) = (task.parent(), &task.lineage) else { return Ok(()) };
    let (key, agent, state) = (lineage.call.clone(), task.agent.clone(), task.state());
    let mut awaited = None;
    if let Some(MemoBody::Call { completed, awaited_in, .. }) =
        tx.memo_mut(id, MemoKind::Call, &key)?
    {
        *completed = Some(state == State::Completed);
        awaited = *awaited_in;
    }
    let parent = tx.task_mut(id)?;
    parent.children.live = parent.children.live.saturating_sub(1);
    if !parent.is_live() {
        return Ok(());
    }
    if awaited == Some(parent.attempts.turns) {
        parent.waits.children = parent.waits.children.saturating_sub(1);
    }
    tx.emit(id, &By::agent(&agent), What::ChildEnded { key, child, agent, state })
}
