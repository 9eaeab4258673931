//! Conversations with AG2's client, which returns no tokens.
//!
//! It does return the variables of a part labelled `ag2_context`, so the token travels there. When
//! a program starts each call with fresh variables, only the history is left to know it by.

use std::time::Duration;

use parlor_hub::board::{Content, Fingerprint, NoteChange, Part, Refusal, TaskId};
use parlor_hub::{Hub, Notes, View, Visit};
use serde_json::{Value, json};

use super::reply::STILL_WORKING;
use super::tokens::Place;
use crate::contents::take_labelled;
use crate::wire::{self, Payload};

const CONTEXT: &str = "ag2_context";
const HISTORY: &str = "ag2_chat_history";
const REMEMBERED: Duration = Duration::from_secs(7 * 86_400);

pub struct Ag2 {
    variable: String,
    /// Where the next message will look, and under which name. None if anyone at all may call,
    /// since a history can be guessed.
    trail: Option<(Notes, String)>,
}

impl Ag2 {
    /// For a message with no tokens. AG2's first has no mark of its own, so any plain text may be it.
    pub async fn recognise(
        hub: &Hub,
        visit: &Visit,
        parts: &mut Vec<Part>,
        place: &mut Option<Place>,
    ) -> Result<Option<Self>, Refusal> {
        let is_its = |part: &Part| part.name.as_ref().is_some_and(|name| name.starts_with("ag2_"));
        let mut others = parts.iter().filter(|part| !is_its(part));
        let words = match (others.next().map(Part::as_text), others.next()) {
            (None, _) if !parts.is_empty() => String::new(),
            (Some(Some(words)), None) => words.to_owned(),
            _ => return Ok(None),
        };
        let variable = format!("parlor_{}", visit.agent());
        *place = take_variable(parts, &variable).map(|token| Place::of(&Payload::Json(token)));

        let history = take_labelled(parts, HISTORY);
        let events = match history.as_ref().map(|history| &history.content) {
            Some(Content::Data(history)) => history["events"].as_array().map(Vec::as_slice),
            _ => None,
        };
        let (mut said, last_reply) = read(events.unwrap_or_default());
        let name = |said: &[&str]| Fingerprint::of(&(visit.agent(), said)).to_string();
        let is_open = hub.fleet().roles.get(visit.agent()).is_none_or(|role| role.anonymous);
        let notes = (!is_open || !visit.is_anonymous()).then(|| visit.notes("nlip-history"));
        if let (Some(notes), None, false) = (&notes, &place, said.is_empty()) {
            *place = find(notes, &name(&said), last_reply).await?;
        }
        said.push(words.trim());
        let trail = notes.map(|notes| (notes, name(&said)));
        // The agent has the history of a conversation that is known.
        parts.extend(history.filter(|_| place.is_none()));
        Ok(Some(Self { variable, trail }))
    }

    /// A note that goes with a message learns its task from the board.
    pub fn note(&self, thread: &str) -> Option<NoteChange> {
        let (notes, name) = self.trail.as_ref()?;
        Some(notes.change(name, &(thread, None::<TaskId>), Some(REMEMBERED)))
    }

    /// For a message that was not passed on, and so had no commit to share.
    pub async fn remember(&self, view: &View) -> Result<(), Refusal> {
        let Some((notes, name)) = &self.trail else { return Ok(()) };
        notes.put(name, &(&view.thread, view.task), Some(REMEMBERED)).await
    }

    pub fn context(&self, place: &Place) -> wire::Part {
        let variables = json!({&self.variable: place.token()});
        wire::Part::new("structured", "json", variables).labelled(CONTEXT)
    }
}

/// Takes out the variables of every agent of ours, since no agent may see a token.
fn take_variable(parts: &mut Vec<Part>, name: &str) -> Option<Value> {
    let mut context = take_labelled(parts, CONTEXT)?;
    let Content::Data(Value::Object(variables)) = &mut context.content else {
        parts.push(context);
        return None;
    };
    let token = variables.shift_remove(name);
    variables.retain(|name, _| !name.starts_with("parlor_"));
    if !variables.is_empty() {
        parts.push(context);
    }
    token
}

/// What the user has said, and the last thing that it heard.
fn read(events: &[Value]) -> (Vec<&str>, &str) {
    let of_kind = |kind: &'static str| events.iter().filter(move |event| event["kind"] == kind);
    let said = of_kind("user_input").filter_map(|event| event["parts"].as_array()?.last());
    let heard = of_kind("model_response").next_back().and_then(|event| event["content"].as_str());
    let said = said.map(|part| part["text"].as_str().unwrap_or_default().trim());
    (said.collect(), heard.unwrap_or_default())
}

async fn find(notes: &Notes, name: &str, last_reply: &str) -> Result<Option<Place>, Refusal> {
    let Some(note) = notes.note(name).await? else { return Ok(None) };
    let kept = serde_json::from_value::<(String, Option<TaskId>)>(note.value).ok();
    Ok(kept.map(|(thread, task)| {
        let awaited = task.or(note.task).filter(|_| last_reply.starts_with(STILL_WORKING));
        Place { thread, awaited }
    }))
}
