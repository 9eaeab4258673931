//! One exchange, whichever binding it came by.
//!
//! NLIP cannot ask after a task, so any message does that until the caller has heard the task's
//! question or result. It thus never starts a second task, or answers what it has not seen.

use std::time::Duration;

use parlor_hub::board::{Content, Message, Part, QuestionId, Refusal, RefusalKind, Status};
use parlor_hub::{Conversation, Talk, View, Visit};

use crate::reply::Reply;
use crate::tokens::Place;

/// Moves `place` to where the caller will stand once it has the reply.
pub async fn exchange(
    visit: &Visit,
    place: &mut Option<Place>,
    parts: Vec<Part>,
    patience: Duration,
) -> Result<Reply, Refusal> {
    let (conversation, passed_on) = match place {
        Some(place) => resume(visit, place, parts).await?,
        None => (start(visit, Visit::new_thread_name(), parts).await?, true),
    };
    let Conversation { mut view, mut updates } = conversation;
    let thread = place.take().map_or_else(|| view.thread.clone(), |place| place.thread);
    let place = place.insert(Place { thread, awaited: Some(view.task) });

    // The task is stored, so whatever cuts the wait short, "still working" is true.
    let _ = tokio::time::timeout(patience, updates.settle(&mut view)).await;
    let transcript = &mut view.transcript;
    // Until the end, an artifact may be a draft.
    if !matches!(transcript.status, Status::Ended { .. }) {
        transcript.artifacts.clear();
    }
    visit.inline(transcript.artifacts.iter_mut().flat_map(|it| &mut it.parts).collect()).await?;
    if transcript.status.is_settled() {
        place.awaited = None;
    }
    Ok(Reply::about(view, passed_on))
}

async fn start(visit: &Visit, thread: String, parts: Vec<Part>) -> Result<Conversation, Refusal> {
    if parts.is_empty() {
        return Err(
            RefusalKind::Invalid.because("The message is empty; put a request in `content`.")
        );
    }
    visit.converse(Talk::Start { thread: Some(thread) }, Message::new(parts)).await
}

/// Also tells whether the message went to the agent.
async fn resume(
    visit: &Visit,
    place: &Place,
    mut parts: Vec<Part>,
) -> Result<(Conversation, bool), Refusal> {
    let thread = place.thread.clone();
    let task = match place.awaited {
        Some(task) => Some(task),
        None => visit.latest(&thread).await?,
    };
    let Some(task) = task else { return Ok((start(visit, thread, parts).await?, true)) };
    let latest = visit.follow(&task.to_string()).await?;
    let is_up_to_date = place.awaited.is_none() && latest.view.transcript.status.is_settled();
    if parts.is_empty() || !is_up_to_date {
        return Ok((latest, false));
    }
    let talk = match take_question(&latest.view, &mut parts) {
        None => Talk::Continue { thread },
        question => Talk::Answer { task: task.to_string(), question, thread: None },
    };
    Ok((visit.converse(talk, Message::new(parts)).await?, true))
}

/// Takes a question's id off the front of an answer. A person in a chat has only text to name it in.
fn take_question(view: &View, parts: &mut [Part]) -> Option<String> {
    let Status::Asking(asking) = &view.transcript.status else { return None };
    let Content::Text(text) = &mut parts.first_mut()?.content else { return None };
    let word = text.split_whitespace().next()?;
    let id = QuestionId::parse(word).filter(|id| *id == asking.question || asking.open > 1)?;
    *text = text.trim_start().strip_prefix(word)?.trim_start().to_owned();
    Some(id.to_string())
}
