//! The one way in for callers: find the thread, deduplicate, then answer or submit.

use super::submit::{self, Opening};
use super::{Halt, Ruling, Tx, accounts, notes, questions, subscriptions};
use crate::words::{clip, headline};
use crate::{
    Accepted, By, Converse, Fingerprint, Intent, Key, Outcome, QuestionId, Receipt, Refusal,
    RefusalKind, RequestKey, Submit, TaskId, Thread,
};

pub(super) fn converse(tx: &mut Tx<'_>, request: &Converse) -> Ruling<Outcome> {
    submit::check_parts(&request.message.parts)?;
    let agent = match &request.intent {
        Intent::Submit(Submit { agent, .. }) | Intent::Continue { agent, .. } => agent.clone(),
        Intent::Answer { task, .. } => tx.task_for(*task, &request.by)?.agent.clone(),
    };
    let window = tx.rules.policy(&agent).dedupe;
    let Some(key) = request.key.as_ref().filter(|_| !window.is_zero()) else {
        return act(tx, request).map(Outcome::Accepted);
    };

    let message = &request.message;
    let content = Fingerprint::of(&(&request.intent, &message.parts, &message.metadata));
    let (text, scope) = match key {
        RequestKey::Strict(text) => (text, None),
        RequestKey::Loose(text) => (text, Some(content)),
    };
    let is_answer = matches!(request.intent, Intent::Answer { .. });
    let slot = Key::Receipt(Fingerprint::of(&(&request.by.actor, &agent, is_answer, text, scope)));
    let accepted = match tx.read::<Receipt>(&slot)?.filter(|receipt| receipt.expires_at > tx.now) {
        Some(first) if tx.is_gone(first.task)? => {
            let task = first.task.short();
            let message =
                format!("That was already sent, as task {task}, which has since been deleted.");
            let hint = "To run it again, use a new key.".to_owned();
            return Err(RefusalKind::Conflict.because(message).hint(hint).into());
        }
        Some(first) if first.content == content => {
            Accepted { task: first.task, seq: 0, question: first.question, repeated: true }
        }
        Some(first) => {
            let (key, task) = (clip(text, 80), first.task.short());
            let message = format!("The key `{key}` was used for task {task}, with other content.");
            let hint = "Send the same content again, or use a new key.".to_owned();
            return Err(RefusalKind::Conflict.because(message).hint(hint).into());
        }
        None => {
            let accepted @ Accepted { task, question, .. } = act(tx, request)?;
            tx.put(slot, Receipt { content, task, question, expires_at: tx.now + window });
            accepted
        }
    };
    Ok(Outcome::Accepted(accepted))
}

fn act(tx: &mut Tx<'_>, request: &Converse) -> Ruling<Accepted> {
    let accepted = take(tx, request)?;
    if accepted.question.is_none() {
        accounts::admit(tx, accepted.task, &request.terms)?;
    }
    notes::change(tx, &request.extras.notes, Some(accepted.task))?;
    if let Some(order) = &request.extras.subscribe {
        subscriptions::subscribe(tx, accepted.task, order)?;
    }
    Ok(accepted)
}

fn take(tx: &mut Tx<'_>, Converse { by, intent, message, .. }: &Converse) -> Ruling<Accepted> {
    let start = |tx: &mut Tx<'_>, submit: &Submit| {
        let task = submit::open(tx, Opening { by, submit, message, lineage: None })?;
        Ok(Accepted { task, seq: 0, question: None, repeated: false })
    };
    let (task, question) = match intent {
        Intent::Submit(submit) => return start(tx, submit),
        Intent::Answer { task, question: Some(question) } => {
            let asked = tx.question(*question)?;
            if asked.task != *task && asked.root != *task {
                return Err(Refusal::no_question(question).into());
            }
            (*task, *question)
        }
        Intent::Answer { task, question: None } => (*task, question_on(tx, *task, by)?),
        Intent::Continue { agent, thread } => match question_in(tx, by, agent, thread)? {
            Some(open) => open,
            None => {
                let (agent, thread) = (agent.clone(), Some(thread.clone()));
                return start(tx, &Submit { agent, thread, ..Submit::default() });
            }
        },
    };
    questions::check_addressee(tx.question(question)?, &by.actor)?;
    questions::answer(tx, question, by, message)?;
    Ok(Accepted { task, seq: 0, question: Some(question), repeated: false })
}

/// The one question on the task that `by` may answer.
fn question_on(tx: &Tx<'_>, id: TaskId, by: &By) -> Ruling<QuestionId> {
    let task = tx.task(id)?;
    let open = task.questions_for(&by.actor);
    match open[..] {
        [question] => return Ok(question),
        [] => {}
        _ => return Err(several(tx, &open)?),
    }
    if let Some(last) = task.questions.last_closed {
        let last = tx.question(last)?;
        if questions::check_addressee(last, &by.actor).is_ok() {
            questions::check_open(last)?;
        }
    }
    let (short, state) = (id.short(), task.state().as_str());
    let kind = if task.is_live() { RefusalKind::NoQuestion } else { RefusalKind::Ended };
    let refusal = kind.because(format!("Task {short} is {state}, and has no question for you."));
    Err(refusal.hint(format!("See `parlor show {short}`.")).into())
}

/// The one question that is open to the caller in the thread, with its root task.
fn question_in(
    tx: &Tx<'_>,
    by: &By,
    agent: &str,
    name: &str,
) -> Ruling<Option<(TaskId, QuestionId)>> {
    let thread = submit::thread_named(tx, &by.actor, agent, name)?;
    let Some(thread) = tx.read::<Thread>(&Key::Thread(thread))? else { return Ok(None) };
    tx.preload(thread.asking.iter().copied().map(Key::Task))?;
    let mut open = Vec::new();
    for &task in &thread.asking {
        open.extend(tx.task(task)?.questions.for_caller.iter().map(|question| (task, *question)));
    }
    match open[..] {
        [] | [_] => Ok(open.pop()),
        _ => Err(several(tx, &open.iter().map(|(_, question)| *question).collect::<Vec<_>>())?),
    }
}

fn several(tx: &Tx<'_>, open: &[QuestionId]) -> Ruling<Halt> {
    let listed = &open[..open.len().min(20)];
    tx.preload(listed.iter().copied().map(Key::Question))?;
    let mut message = format!("{} questions are open, so say which one this answers:", open.len());
    for &id in listed {
        message += &format!("\n  {id}  {}", headline(&tx.question(id)?.prompt.text, 100));
    }
    Ok(Refusal { questions: listed.to_vec(), ..RefusalKind::Ambiguous.because(message) }.into())
}
