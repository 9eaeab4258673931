//! Working out what a run asks for, and doing it.

use parlor_hub::board::{Extras, Fingerprint, Message, Part, Refusal, RefusalKind, TaskId, limits};
use parlor_hub::{Conversation, Notes, Talk, Visit};
use serde_json::Value;

use crate::input::{self, Input, Resolution, Resume};
use crate::interrupts;

/// Notes of the messages that have been taken, each with the task that it started or answered.
const TAKEN: &str = "ag-ui-message";
const MOST_NEW: usize = limits::OPEN_QUESTIONS;

#[derive(Default)]
pub struct Intake {
    /// The task to show. None in a thread that has had none.
    pub conversation: Option<Conversation>,
    /// Words for the user on what was not done.
    pub remarks: Vec<String>,
}

/// The user's messages that no run has taken, as one.
struct Fresh {
    message: Option<Message>,
    extras: Extras,
    /// The task that took the message before them.
    earlier: Option<TaskId>,
}

pub async fn take(visit: &Visit, input: &Input) -> Result<Intake, Refusal> {
    let (mut fresh, mut intake) = (fresh(visit, input).await?, Intake::default());
    let (thread, resume) = (&input.thread_id, input.resume.as_deref().unwrap_or_default());
    let mut task = fresh.earlier;
    for entry in resume {
        task = Some(resolve(visit, thread, entry, &fresh, &mut intake.remarks).await?);
    }
    // Beside an answer, a message is how the front end shows that answer.
    if resume.iter().any(|entry| entry.status == Resolution::Resolved) {
        fresh.message = None;
    }
    if let Some(message) = fresh.message {
        let talk = Talk::Continue { thread: thread.clone() };
        match visit.converse_with(talk, message, fresh.extras).await {
            Ok(conversation) => return Ok(Intake { conversation: Some(conversation), ..intake }),
            // The client has lost its interrupts, and is sent them again.
            Err(refusal) if matches!(refusal.kind, RefusalKind::Unfit | RefusalKind::Ambiguous) => {
                intake.remarks.push(refusal.message);
                task = None;
            }
            Err(refusal) => return Err(refusal),
        }
    }
    if task.is_none() {
        task = visit.latest(thread).await?;
    }
    if let Some(task) = task {
        intake.conversation = Some(visit.follow(&task.to_string()).await?);
    }
    Ok(intake)
}

async fn fresh(visit: &Visit, input: &Input) -> Result<Fresh, Refusal> {
    let notes: Notes = visit.notes(TAKEN);
    let (mut earlier, mut extras, mut new) = (None, Extras::default(), Vec::<&Value>::new());
    for message in input.trailing() {
        // With its content, so that a message that is edited is a new one.
        let name = (visit.agent(), &input.thread_id, &message["id"], &message["content"]);
        let name = Fingerprint::of(&name).to_string();
        if let Some(note) = notes.note(&name).await? {
            earlier = note.task;
            break;
        }
        if new.len() == MOST_NEW {
            return Err(invalid(format!("A run may bring {MOST_NEW} new messages.")));
        }
        extras.notes.push(notes.change(&name, &true, None));
        new.push(message);
    }
    let parts: Result<Vec<Vec<Part>>, _> = new.iter().rev().map(|it| input::parts(it)).collect();
    let parts = parts.map_err(invalid)?.concat();
    let message = new.first().map(|newest| Message {
        id: newest["id"].as_str().map(str::to_owned),
        parts,
        metadata: input.metadata(),
    });
    Ok(Fresh { message, extras, earlier })
}

/// A client cannot go on until its interrupts are resolved, so one that is too late is let through.
async fn resolve(
    visit: &Visit,
    thread: &str,
    entry: &Resume,
    fresh: &Fresh,
    remarks: &mut Vec<String>,
) -> Result<TaskId, Refusal> {
    let asked = visit.question(thread, &entry.interrupt_id).await?;
    let task = asked.task.to_string();
    let outcome = match entry.status {
        Resolution::Cancelled if asked.is_open => visit.cancel(&task).await.map(drop),
        Resolution::Cancelled => Ok(()),
        Resolution::Resolved => {
            let parts = match (&entry.payload, &fresh.message) {
                (Value::Null, Some(message)) => message.parts.clone(),
                (Value::Null, None) if !asked.is_open => return Ok(asked.task),
                (Value::Null, None) => {
                    return Err(invalid(format!("The answer to {} has no `payload`.", asked.id)));
                }
                (payload, _) => vec![interrupts::answer(&asked.prompt.form, payload)],
            };
            let question = Some(asked.id.to_string());
            let message = Message { id: question.clone(), ..Message::new(parts) };
            let talk = Talk::Answer { task, question, thread: None };
            visit.converse_with(talk, message, fresh.extras.clone()).await.map(drop)
        }
    };
    match outcome {
        Err(refusal) if refusal.kind == RefusalKind::Closed => remarks.push(refusal.message),
        Err(refusal) if refusal.kind != RefusalKind::Ended => return Err(refusal),
        _ => {}
    }
    Ok(asked.task)
}

fn invalid(words: String) -> Refusal {
    RefusalKind::Invalid.because(words)
}
