//! The audit trail, which is written in the same commit as what it tells of.

use serde_json::json;

use super::{Ruling, Tx, notes};
use crate::words::clip;
use crate::{
    Accepted, By, Closure, Command, Deed, Form, Key, Note, NoteChange, Outcome, TaskId, What,
};

/// Records a command that the board has just carried out, unless it changed nothing.
pub(super) fn observe(tx: &mut Tx<'_>, command: &Command, outcome: &Outcome) -> Ruling {
    let (by, action, task, subject) = match (command, outcome) {
        (Command::PauseAgent { agent, by, paused }, _) => {
            let action = if *paused { "agent_paused" } else { "agent_resumed" };
            write(tx, Deed { agent: Some(agent.clone()), ..deed(tx, by, action) }, 0);
            return Ok(());
        }
        _ if tx.events().is_empty() => return Ok(()),
        (Command::Converse(request), Outcome::Accepted(accepted)) => {
            let question = accepted.question.map(|id| id.to_string());
            (request.by.clone(), message_action(tx, accepted)?, accepted.task, question)
        }
        (Command::Retry { task, by, .. }, Outcome::Accepted(new)) => {
            (by.clone(), "retried", *task, Some(new.task.to_string()))
        }
        (Command::Cancel { task, by }, _) => (by.clone(), "canceled", *task, None),
        (Command::Pause { task, by, paused }, _) => {
            (by.clone(), if *paused { "paused" } else { "resumed" }, *task, None)
        }
        (Command::Schedule(_), _) => {
            let Some((by, task)) = started(tx) else { return Ok(()) };
            (by, "started", task, None)
        }
        _ => return Ok(()),
    };
    let (agent, seq) = tx.task(task).map(|task| (Some(task.agent.clone()), task.seq))?;
    write(tx, Deed { agent, task: Some(task), subject, ..deed(tx, &by, action) }, seq);
    Ok(())
}

fn started(tx: &Tx<'_>) -> Option<(By, TaskId)> {
    let event = tx.events().iter().find(|event| matches!(event.what, What::Submitted(_)))?;
    Some((event.by.clone(), event.task))
}

fn message_action(tx: &Tx<'_>, accepted: &Accepted) -> Ruling<&'static str> {
    let Some(question) = accepted.question else { return Ok("started") };
    let question = tx.question(question)?;
    Ok(match (&question.prompt.form, &question.closure) {
        (Form::Approval, Some(Closure::Answered(answer))) if answer.text == "yes" => "approved",
        (Form::Approval, _) => "denied",
        _ => "answered",
    })
}

/// A change that the rules know only as notes, or not at all.
pub(super) fn other(
    tx: &mut Tx<'_>,
    by: &By,
    action: &str,
    subject: &str,
    changes: &[NoteChange],
) -> Ruling {
    notes::change(tx, changes, None)?;
    let subject = (!subject.is_empty()).then(|| clip(subject, 1_000));
    write(tx, Deed { subject, ..deed(tx, by, action) }, 0);
    Ok(())
}

fn deed(tx: &Tx<'_>, by: &By, action: &str) -> Deed {
    let (by, action) = (by.clone(), action.to_owned());
    Deed { at: tx.now, by, action, agent: None, task: None, subject: None }
}

/// `seq` keeps the deeds of one task in order within a millisecond.
fn write(tx: &mut Tx<'_>, deed: Deed, seq: u64) {
    let (order, unique) = (!(seq as u32), tx.random() as u64);
    let key = format!("{}{order:08x}{unique:016x}", Deed::key_at(deed.at));
    tx.put(Key::Note(key), Note { value: json!(deed), task: None, expires_at: None });
}
