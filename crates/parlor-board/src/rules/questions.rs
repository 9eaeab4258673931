//! Asking, rising, answering.

use super::tx::check_room;
use super::{Ruling, Tx, ending, notices, turns};
use crate::limits::check_name;
use crate::words::headline;
use crate::{
    Actor, Addressee, Answer, Ask, By, Closure, Content, Form, Key, MemoBody, MemoKind, Message,
    NoticeKind, Outcome, Part, Question, QuestionId, Referred, Refusal, RefusalKind, TaskId, What,
    limits, stored_size,
};

/// A question that changes this many times in a row can never be answered.
const MOST_CHANGES: u32 = 3;

pub(super) fn ask(tx: &mut Tx<'_>, id: TaskId, ask: &Ask) -> Ruling<Outcome> {
    check_name("question key", &ask.key)?;
    let mut changes = 0;
    if let Some(&MemoBody::Question { id: known, changes: before, answered }) =
        tx.memo(id, MemoKind::Question, &ask.key)?
    {
        let question = tx.question(known)?;
        let closure = question.closure.clone();
        if question.prompt == ask.prompt {
            // A second copy of this turn's own report does not show that the question is steady.
            if !tx.task(id)?.waits.questions.contains(&known) {
                tx.remember(id, &ask.key, MemoBody::Question { id: known, changes: 0, answered })?;
            }
            return match closure {
                Some(closure) => Ok(Outcome::Closed(closure)),
                None => wait_for(tx, id, known),
            };
        }
        changes = before + 1;
        if changes >= MOST_CHANGES {
            let refusal = RefusalKind::Invalid
                .because(format!("The question `{}` changed {changes} times in a row.", ask.key))
                .hint("Build its text in a saved step, so that it stays the same.".to_owned());
            ending::fail_refused(tx, id, &refusal)?;
            return Ok(Outcome::Exceeded(refusal));
        }
        if closure.is_none() {
            close(tx, known, &By::HUB, Closure::Withdrawn)?;
        }
    }
    let question = open(tx, id, ask)?;
    tx.remember(id, &ask.key, MemoBody::Question { id: question, changes, answered: false })?;
    wait_for(tx, id, question)
}

fn wait_for(tx: &mut Tx<'_>, id: TaskId, question: QuestionId) -> Ruling<Outcome> {
    let awaited = &mut tx.task_mut(id)?.waits.questions;
    if !awaited.contains(&question) {
        awaited.push(question);
    }
    turns::pending(tx, id)
}

fn open(tx: &mut Tx<'_>, id: TaskId, ask: &Ask) -> Ruling<QuestionId> {
    ask.prompt.form.check().map_err(|why| {
        RefusalKind::Invalid.because(format!("The question `{}` cannot be asked: {why}.", ask.key))
    })?;
    check_room(stored_size(&ask.prompt) as usize, limits::QUESTION_BYTES, "bytes in a question")?;
    let (now, question_id) = (tx.now, QuestionId::from_bits(tx.random()));
    let timeout = ask.timeout.or(tx.policy(id)?.question_timeout);
    let task = tx.task_mut(id)?;
    check_room(task.questions.own.len(), limits::OPEN_QUESTIONS, "open questions for a task")?;
    task.questions.own.push(question_id);
    let question = Question {
        id: question_id,
        task: id,
        root: task.root(),
        agent: task.agent.clone(),
        key: ask.key.clone(),
        prompt: ask.prompt.clone(),
        addressee: Addressee::Operators,
        asked_at: now,
        deadline: timeout.map(|timeout| now + timeout),
        closure: None,
    };
    tx.put(Key::Question(question_id), question);
    address(tx, question_id, id, ask.to_operators)?;
    Ok(question_id)
}

/// Sends the question to whoever answers for `from`: an ancestor, the root's caller or people.
fn address(tx: &mut Tx<'_>, id: QuestionId, from: TaskId, to_operators: bool) -> Ruling {
    let Question { task: asker, root, agent, prompt, .. } = tx.question(id)?.clone();
    let needs_person = to_operators || prompt.form == Form::Approval;
    let from = tx.task(from)?;
    let answerer = from.lineage.as_ref().and_then(|lineage| lineage.answerer.clone());
    let answerer = answerer.filter(|_| !needs_person);
    let addressee = match (&answerer, from.origin()) {
        (Some((task, _)), _) => Addressee::Task(*task),
        (None, caller @ Actor::Person(_)) => Addressee::Caller(caller.clone()),
        (None, caller @ Actor::Stranger(_)) if !needs_person => Addressee::Caller(caller.clone()),
        (None, _) => Addressee::Operators,
    };
    tx.question_mut(id)?.addressee = addressee.clone();

    let keeper = answerer.as_ref().map_or(root, |(task, _)| *task);
    if let Some((_, call)) = answerer {
        let task = tx.task_mut(keeper)?;
        let after_turn = task.attempts.turns;
        task.questions.referred.push(Referred { question: id, call, after_turn, shown_in: None });
    } else {
        tx.task_mut(asker)?.questions.outward.push(id);
        let kept = &mut tx.task_mut(root)?.questions;
        kept.outward.extend((root != asker).then_some(id));
        kept.for_caller.extend(matches!(addressee, Addressee::Caller(_)).then_some(id));
    }
    if matches!(addressee, Addressee::Operators | Addressee::Caller(Actor::Person(_))) {
        let words = format!("asks \"{}\"", headline(&prompt.text, 300));
        notices::about_task(tx, NoticeKind::Question, asker, Some(id), &words)?;
    }
    let by = By::agent(&agent);
    let asked = What::Asked { question: id, agent, prompt, addressee };
    if keeper != asker && tx.task(keeper)?.is_live() {
        tx.emit(keeper, &by, asked.clone())?;
    }
    tx.emit_own(asker, asked)
}

/// A question for somebody else is "not found".
pub(super) fn check_addressee(question: &Question, actor: &Actor) -> Ruling {
    match &question.addressee {
        _ if actor.is_operator() => Ok(()),
        Addressee::Caller(caller) if caller == actor => Ok(()),
        _ => Err(Refusal::no_question(question.id).into()),
    }
}

pub(super) fn check_open(question: &Question) -> Ruling {
    let fate = match &question.closure {
        None => return Ok(()),
        Some(Closure::Answered(answer)) => {
            format!(
                "was already answered by {}: \"{}\"",
                answer.by.actor,
                headline(&answer.text, 80)
            )
        }
        Some(Closure::Expired) => "has expired".to_owned(),
        Some(Closure::Withdrawn) => {
            "was withdrawn: its task ended or asked something else".to_owned()
        }
    };
    let text = headline(&question.prompt.text, 80);
    Err(RefusalKind::Closed.because(format!("The question \"{text}\" {fate}.")).into())
}

pub(super) fn answer(tx: &mut Tx<'_>, id: QuestionId, by: &By, message: &Message) -> Ruling {
    let question = tx.question(id)?;
    check_open(question)?;
    let (text, data) = question.prompt.form.read(&message.parts).map_err(|why| {
        RefusalKind::Unfit
            .because(format!("The answer does not fit: {why}. The question stays open."))
    })?;
    let is_attachment = |part: &&Part| match &part.content {
        Content::Text(_) => false,
        Content::Data(value) => data.as_ref() != Some(value),
        _ => true,
    };
    let attachments = message.parts.iter().filter(is_attachment).cloned().collect();
    let message_id = message.id.clone();
    let answer = Answer { text, data, attachments, message_id, by: by.clone(), at: tx.now };
    close(tx, id, by, Closure::Answered(Box::new(answer)))
}

pub(super) fn close(tx: &mut Tx<'_>, id: QuestionId, by: &By, closure: Closure) -> Ruling {
    let question = tx.question_mut(id)?;
    question.closure = Some(closure.clone());
    let (asker, key) = (question.task, question.key.clone());
    let for_caller = matches!(question.addressee, Addressee::Caller(_));
    let keeper = match question.addressee {
        Addressee::Task(task) => task,
        _ => question.root,
    };
    if let Some(MemoBody::Question { answered, .. }) =
        tx.memo_mut(asker, MemoKind::Question, &key)?
    {
        *answered = matches!(closure, Closure::Answered(_));
    }
    for holder in [asker].into_iter().chain((keeper != asker).then_some(keeper)) {
        let task = tx.task_mut(holder)?;
        let open = &mut task.questions;
        for list in
            [&mut open.own, &mut open.outward, &mut open.for_caller, &mut task.waits.questions]
        {
            list.retain(|other| *other != id);
        }
        open.referred.retain(|referred| referred.question != id);
        open.last_closed = Some(id);
        if task.is_live() {
            let closure = closure.clone();
            tx.emit(holder, by, What::Closed { question: id, closure, for_caller })?;
        }
    }
    Ok(())
}

/// A parent answers or passes. If somebody else got there first, there is nothing left to do.
pub(super) fn reply(
    tx: &mut Tx<'_>,
    id: TaskId,
    question: QuestionId,
    parts: Option<&[Part]>,
) -> Ruling {
    let task = tx.task(id)?;
    if !task.questions.referred.iter().any(|referred| referred.question == question) {
        return Ok(());
    }
    let by = By::agent(&task.agent);
    match parts {
        Some(parts) => answer(tx, question, &by, &Message::new(parts.to_vec())),
        None => pass(tx, id, question),
    }
}

fn pass(tx: &mut Tx<'_>, id: TaskId, question: QuestionId) -> Ruling {
    tx.task_mut(id)?.questions.referred.retain(|referred| referred.question != question);
    address(tx, question, id, false)
}

/// Passes on the questions that a turn was woken for and never came to. One that it was shown
/// stays while it finds the answer, unless it waits for a hold, which the asker may have.
pub(super) fn pass_ignored(tx: &mut Tx<'_>, id: TaskId) -> Ruling {
    let task = tx.task(id)?;
    let turn = task.attempts.turns;
    let was_ignored = |entry: &&Referred| match entry.shown_in == Some(turn) {
        true => !task.waits.holds.is_empty(),
        false => entry.after_turn < turn,
    };
    let ignored: Vec<QuestionId> =
        task.questions.referred.iter().filter(was_ignored).map(|entry| entry.question).collect();
    tx.preload(ignored.iter().copied().map(Key::Question))?;
    let askers = ignored.iter().map(|question| Ok(Key::Task(tx.question(*question)?.task)));
    tx.preload(askers.collect::<Ruling<Vec<Key>>>()?)?;
    ignored.into_iter().try_for_each(|question| pass(tx, id, question))
}
