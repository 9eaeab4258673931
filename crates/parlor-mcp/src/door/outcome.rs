//! A task as a tool's result. Some hosts show a model only the text and some only the structure,
//! so each says everything.

use base64::prelude::{BASE64_STANDARD, Engine};
use parlor_hub::board::{Asking, Content, Part, Refusal, State, Status};
use parlor_hub::{View, Visit};
use parlor_net::body::size;
use serde_json::{Value, json};

use super::resources::{self, Piece};
use crate::protocol;
use crate::server::Peer;

/// Of text, and again of pictures and sound. The rest is read as resources.
const INLINE_BYTES: usize = 1 << 20;
const MOST_PIECES: usize = 200;

pub(super) fn schema() -> Value {
    let text = json!({"type": "string"});
    let states = ["working", "input_required", "completed", "failed", "canceled", "rejected"];
    json!({
        "type": "object",
        "properties": {
            "task": text,
            "agent": text,
            "thread": text,
            "state": {"type": "string", "enum": states},
            "text": {"type": "string", "description": "The result."},
            "message": {"type": "string", "description": "The latest progress, or last words."},
            "question": {
                "type": "object",
                "properties": {
                    "id": text,
                    "text": text,
                    "choices": {"type": "array", "items": text},
                    "schema": {"description": "A JSON Schema that the answer must fit."},
                },
                "required": ["id", "text"],
            },
            "artifacts": {
                "type": "array",
                "items": {
                    "type": "object",
                    "properties": {"name": text, "uri": text, "mimeType": text, "size": {"type": "integer"}},
                    "required": ["name", "uri"],
                },
            },
            "next": {"type": "string", "description": "How to go on."},
        },
        "required": ["task", "agent", "thread", "state"],
    })
}

pub(super) async fn result(
    visit: &Visit,
    mut view: View,
    peer: Peer,
    notice: Option<String>,
) -> Result<Value, Refusal> {
    if view.transcript.status.is_settled() {
        visit.inline(media(&mut view)).await?;
    }
    Ok(describe(visit.agent(), &view, peer, notice))
}

/// The pictures and sound that go in place must be bytes by now.
pub(super) fn describe(agent: &str, view: &View, peer: Peer, notice: Option<String>) -> Value {
    let (task, status) = (view.task.to_string(), &view.transcript.status);
    let (state, message) = match status {
        Status::Submitted => ("working", None),
        Status::Working(progress) => ("working", progress.clone()),
        Status::Asking(_) => ("input_required", None),
        Status::Ended { state, message } => (state.as_str(), message.clone()),
    };
    let mut data = json!({"task": task, "agent": agent, "thread": view.thread, "state": state});
    let (mut content, mut lines) = (Vec::new(), Vec::new());
    let is_completed = matches!(status, Status::Ended { state: State::Completed, .. });
    if let Some(text) = is_completed.then(|| text(view)).filter(|text| !text.is_empty()) {
        content.push(json!({"type": "text", "text": text}));
        data["text"] = text.into();
    }
    if let Some(message) = message {
        lines.extend((data["text"] != message).then(|| message.clone()));
        data["message"] = message.into();
    }
    let next = match status {
        Status::Asking(asking) => {
            data["question"] = question(asking);
            lines.push(asking.prompt.as_text());
            Some(format!(
                "Answer with task_answer, giving task {task} and question {}.",
                asking.question
            ))
        }
        Status::Ended { .. } => None,
        _ => Some(format!("Call task_wait with task {task} to go on waiting.")),
    };
    let next: Vec<String> = notice.into_iter().chain(next).collect();
    if !next.is_empty() {
        data["next"] = next.join(" ").into();
    }
    lines.push(format!("[Task {task}: {state}. Thread {}.]", view.thread));
    lines.extend(next);
    content.push(json!({"type": "text", "text": lines.join("\n")}));

    let pieces: Vec<Piece<'_>> = resources::pieces(view).collect();
    let (listed, rest) = pieces.split_at(pieces.len().min(MOST_PIECES));
    if !listed.is_empty() {
        data["artifacts"] = listed.iter().map(Piece::describe).collect();
    }
    if status.is_settled() {
        content.extend(attachments(listed, peer));
    }
    if !rest.is_empty() {
        let words = format!("[{} more parts of its artifacts are not listed.]", rest.len());
        content.push(json!({"type": "text", "text": words}));
    }
    let is_error = matches!(status, Status::Ended { .. }) && !is_completed;
    json!({"content": content, "structuredContent": data, "isError": is_error})
}

fn question(asking: &Asking) -> Value {
    let mut question = json!({"id": asking.question.to_string(), "text": asking.prompt.text});
    if let Some((name, value)) = asking.prompt.form.as_field() {
        question[name] = value;
    }
    question
}

/// The artifacts' text and JSON or, with none, the last words.
fn text(view: &View) -> String {
    let parts = view.transcript.artifacts.iter().flat_map(|artifact| &artifact.parts);
    let data = parts.filter_map(|part| match &part.content {
        Content::Data(data) => Some(data.to_string()),
        _ => None,
    });
    let all = [view.transcript.text()].into_iter().chain(data).filter(|text| !text.is_empty());
    let mut text = all.collect::<Vec<_>>().join("\n\n");
    if text.len() > INLINE_BYTES {
        text.truncate(text.floor_char_boundary(INLINE_BYTES));
        text += &format!(
            "\n[Cut at {}. Read its artifacts as resources for the rest.]",
            size(INLINE_BYTES)
        );
    }
    text
}

/// The type of block that shows the part in place, if there is one and `room` is left for it.
fn in_place(part: &Part, room: &mut u64) -> Option<&'static str> {
    let (family, _) = part.media_type.as_deref()?.split_once('/')?;
    let kind = ["image", "audio"].into_iter().find(|kind| family.eq_ignore_ascii_case(kind))?;
    *room = room.checked_sub(resources::size(part)?)?;
    Some(kind)
}

/// The parts that [`attachments`] will show in place.
fn media(view: &mut View) -> Vec<&mut Part> {
    let parts = view.transcript.artifacts.iter_mut().flat_map(|artifact| &mut artifact.parts);
    let mut room = INLINE_BYTES as u64;
    parts.take(MOST_PIECES).filter(|part| in_place(part, &mut room).is_some()).collect()
}

/// Files and links. What is not shown in place is linked to.
fn attachments(pieces: &[Piece<'_>], peer: Peer) -> Vec<Value> {
    let mut room = INLINE_BYTES as u64;
    let block = |piece: &Piece<'_>| match (&piece.part.content, in_place(piece.part, &mut room)) {
        (Content::Text(_) | Content::Data(_), _) => None,
        (Content::Bytes(bytes), Some(kind)) => {
            let data = BASE64_STANDARD.encode(bytes);
            Some(json!({"type": kind, "data": data, "mimeType": piece.part.media_type}))
        }
        _ if peer.version > protocol::UNSTATED => {
            let mut link = piece.describe();
            link["type"] = "resource_link".into();
            Some(link)
        }
        _ => Some(json!({"type": "text", "text": format!("[A resource: {}]", piece.describe())})),
    };
    pieces.iter().filter_map(block).collect()
}
