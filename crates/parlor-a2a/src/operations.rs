//! What each operation does, whichever binding and version it came by.

use parlor_hub::board::{Change, Message, Refusal, RefusalKind, Status, TaskId};
use parlor_hub::{Conversation, Talk, Update, Updates, View, Visit};

use crate::error::{Code, Error};

pub struct Sending {
    pub talk: Talk,
    pub message: Message,
    /// How many of the latest messages to give back.
    pub history: Option<usize>,
    /// Reply only once the task ends or asks.
    pub waits: bool,
}

pub struct Lookup {
    pub task: String,
    pub history: Option<usize>,
}

/// What a stream sends after its first event, which is the task.
pub struct Feed {
    visit: Visit,
    task: TaskId,
    updates: Updates,
    closes_at: fn(&Status) -> bool,
    is_closed: bool,
}

pub async fn send(visit: Visit, send: Sending) -> Result<View, Error> {
    let Conversation { mut view, mut updates } = visit.converse(send.talk, send.message).await?;
    let task = view.task;
    let lost = |refusal| Error::while_following(task, refusal);
    if send.waits {
        updates.settle(&mut view).await.map_err(lost)?;
    }
    present(&visit, view, send.history).await.map_err(lost)
}

pub async fn stream(visit: Visit, send: Sending) -> Result<(View, Feed), Error> {
    let conversation = visit.converse(send.talk, send.message).await?;
    open(visit, conversation, send.history, Status::is_settled).await
}

/// A subscriber stays through questions, since somebody else may answer them.
pub async fn subscribe(visit: Visit, lookup: Lookup) -> Result<(View, Feed), Error> {
    let has_ended = |status: &Status| matches!(status, Status::Ended { .. });
    let conversation = visit.follow(&lookup.task).await?;
    if has_ended(&conversation.view.transcript.status) {
        let message = format!("Task {} has ended; fetch it with GetTask.", lookup.task);
        return Err(Code::UnsupportedOperation.because(message));
    }
    open(visit, conversation, lookup.history, has_ended).await
}

pub async fn get(visit: Visit, lookup: Lookup) -> Result<View, Error> {
    let view = visit.view(&lookup.task).await?;
    Ok(present(&visit, view, lookup.history).await?)
}

pub async fn cancel(visit: Visit, lookup: Lookup) -> Result<View, Error> {
    let view = visit.cancel(&lookup.task).await.map_err(|refusal| match refusal.kind {
        RefusalKind::Ended => Code::TaskNotCancelable.because(refusal.message),
        _ => refusal.into(),
    })?;
    Ok(present(&visit, view, lookup.history).await?)
}

async fn open(
    visit: Visit,
    Conversation { view, updates }: Conversation,
    history: Option<usize>,
    closes_at: fn(&Status) -> bool,
) -> Result<(View, Feed), Error> {
    let (task, is_closed) = (view.task, closes_at(&view.transcript.status));
    let view = present(&visit, view, history).await;
    let view = view.map_err(|refusal| Error::while_following(task, refusal))?;
    Ok((view, Feed { visit, task, updates, closes_at, is_closed }))
}

/// Cuts the history to length, and reads in the files that are left.
async fn present(visit: &Visit, mut view: View, history: Option<usize>) -> Result<View, Refusal> {
    let said = &mut view.transcript.history;
    said.drain(..said.len().saturating_sub(history.unwrap_or(usize::MAX)));
    let artifacts = view.transcript.artifacts.iter_mut().flat_map(|artifact| &mut artifact.parts);
    let messages = said.iter_mut().flat_map(|said| &mut said.message.parts);
    visit.inline(artifacts.chain(messages).collect()).await?;
    Ok(view)
}

impl Feed {
    /// An error is the last item.
    pub async fn next(&mut self) -> Option<Result<Update, Error>> {
        if self.is_closed {
            return None;
        }
        let update = self.read().await;
        self.is_closed = match &update {
            Ok(Update { change: Change::Status(status), .. }) => (self.closes_at)(status),
            Ok(_) => false,
            Err(_) => true,
        };
        Some(update.map_err(|refusal| Error::while_following(self.task, refusal)))
    }

    async fn read(&mut self) -> Result<Update, Refusal> {
        let mut update = self.updates.next().await?;
        if let Change::Artifact(chunk) = &mut update.change {
            self.visit.inline(chunk.parts.iter_mut().collect()).await?;
        }
        Ok(update)
    }
}
