//! A task on the board, as A2A shows it.

use parlor_hub::board::{self, Change, Content, Form, Refusal, State, Timestamp};
use parlor_hub::{Update, View, Visit, time};
use serde::Deserialize;
use serde_json::json;

use super::send::Extra;
use crate::NAME;
use crate::wire::model::{
    self, Artifact, ArtifactUpdate, Event, Message, Part, Role, Status, StatusUpdate, Task,
};

pub struct Ids {
    task: String,
    context: String,
}

impl Ids {
    pub fn of(view: &View) -> Self {
        Self { task: view.task.to_string(), context: view.thread.clone() }
    }

    /// Its id comes from its event, so that every reader is given the same one.
    fn message(&self, seq: u64, parts: Vec<board::Part>) -> Message {
        Message {
            message_id: format!("{}-{seq}", self.task),
            task_id: self.task.clone(),
            context_id: self.context.clone(),
            role: Role::Agent,
            parts: model::parts(parts),
            ..Message::default()
        }
    }

    fn status(&self, status: board::Status, seq: u64, at: Timestamp) -> Status {
        let state = model::State::of(status.stage());
        let says = |text: String| self.message(seq, vec![board::Part::text(text)]);
        let message = match status {
            board::Status::Submitted => None,
            board::Status::Ended { state: State::Failed, message: None, .. } => {
                Some(says("The task failed. The agent's operator can see why.".to_owned()))
            }
            board::Status::Working(words) | board::Status::Ended { message: words, .. } => {
                words.map(says)
            }
            board::Status::Asking(board::Asking { question, prompt, open }) => {
                let mut message = says(prompt.text);
                message.parts.extend(form(prompt.form));
                let ours = json!({"question": question, "open": open});
                message.metadata.insert("parlor".to_owned(), ours);
                Some(message)
            }
        };
        Status { state, message, timestamp: time::format(at) }
    }

    fn said(&self, board::Said { seq, role, message }: board::Said) -> Message {
        let board::Message { id, parts, mut metadata } = message;
        let extra = metadata.get(NAME).and_then(|extra| Extra::deserialize(extra).ok());
        metadata.retain(|key, _| key != NAME || extra.is_none());
        let Extra { extensions, reference_task_ids, .. } = extra.unwrap_or_default();
        let role = if role == board::Role::Caller { Role::User } else { Role::Agent };
        let usual = self.message(seq, parts);
        let message_id = id.unwrap_or(usual.message_id);
        Message { message_id, role, metadata, extensions, reference_task_ids, ..usual }
    }
}

/// It goes in a part, since many callers show their model nothing else.
fn form(form: Form) -> Option<Part> {
    let (name, value) = form.as_field()?;
    Some(Part(board::Part::new(Content::Data(json!({name: value})))))
}

fn artifact(name: String, parts: Vec<board::Part>) -> Artifact {
    Artifact { artifact_id: name.clone(), name, parts: model::parts(parts) }
}

/// Reads in their files, which share one limit.
pub async fn tasks(visit: &Visit, mut views: Vec<View>) -> Result<Vec<Task>, Refusal> {
    let parts = views.iter_mut().flat_map(|View { transcript, .. }| {
        let made = transcript.artifacts.iter_mut().flat_map(|artifact| &mut artifact.parts);
        made.chain(transcript.history.iter_mut().flat_map(|said| &mut said.message.parts))
    });
    let parts: Vec<&mut board::Part> = parts.collect();
    visit.inline(parts).await?;
    let task = |view: View| {
        let (ids, now) = (Ids::of(&view), view.transcript);
        Task {
            status: ids.status(now.status, now.status_seq, now.status_at),
            artifacts: now.artifacts.into_iter().map(|it| artifact(it.name, it.parts)).collect(),
            history: now.history.into_iter().map(|said| ids.said(said)).collect(),
            id: ids.task,
            context_id: ids.context,
        }
    };
    Ok(views.into_iter().map(task).collect())
}

pub async fn task(visit: &Visit, view: View) -> Result<Task, Refusal> {
    Ok(tasks(visit, vec![view]).await?.pop().unwrap_or_default())
}

pub async fn update(visit: &Visit, ids: &Ids, update: Update) -> Result<Event, Refusal> {
    let (task_id, context_id) = (ids.task.clone(), ids.context.clone());
    Ok(match update.change {
        Change::Status(status) => {
            let status = ids.status(status, update.seq, update.at);
            Event::StatusUpdate(StatusUpdate { task_id, context_id, status })
        }
        Change::Artifact(board::Chunk { name, mut parts, append, last: last_chunk }) => {
            visit.inline(parts.iter_mut().collect()).await?;
            let artifact = artifact(name, parts);
            Event::ArtifactUpdate(ArtifactUpdate {
                task_id,
                context_id,
                artifact,
                append,
                last_chunk,
            })
        }
    })
}

pub fn status_in(update: &Update) -> Option<&board::Status> {
    if let Change::Status(status) = &update.change { Some(status) } else { None }
}

/// The message that stands for a task which asked nothing and made nothing but its last words.
pub fn plain_reply(view: &View) -> Option<Message> {
    let now = &view.transcript;
    match (&now.status, &now.history[..], &now.artifacts[..]) {
        (board::Status::Ended { state: State::Completed, message: Some(words) }, [_, _], []) => {
            let message = Ids::of(view).message(now.status_seq, vec![board::Part::text(words)]);
            Some(Message { task_id: String::new(), ..message })
        }
        _ => None,
    }
}
