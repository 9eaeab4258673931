//! What the model is told before it first replies. Only the operator's own words are its system
//! prompt: documents, servers' notes and whatever a caller sends go as the user's.

use futures_util::future::try_join_all;
use parlor_hub::local::LocalTurn;
use parlor_openai::caller::Reply;
use parlor_wire::frames::{Report, Said};
use parlor_wire::{Content, Part};
use serde_json::Value;

use super::conversation::{Conversation, Entry};
use super::{Document, Llm, shape, subagents};
use crate::tools::Toolbox;

pub(super) async fn open(
    settings: &Llm,
    toolbox: &Toolbox,
    turn: &LocalTurn,
) -> Result<Conversation, Report> {
    let mut conversation = Conversation::default();
    let schema = settings.output_schema.as_ref().map(shape::instruction).unwrap_or_default();
    conversation.system = format!("{}\n\n{schema}", settings.prompt.trim()).trim().to_owned();

    let mut request = request(turn);
    conversation.name_files(&mut request);
    conversation.request = request;
    let mut documents = documents(settings, toolbox, turn).await?;
    conversation.name_files(&mut documents);
    conversation.documents = documents;
    for said in &turn.frame.history {
        remember(&mut conversation, said);
    }
    Ok(conversation)
}

fn request(turn: &LocalTurn) -> Vec<Part> {
    let frame = &turn.frame;
    let mut parts = Vec::new();
    if let Some(wishes) = frame.metadata.get("instructions").and_then(Value::as_str) {
        parts.push(Part::text(format!("The caller's standing wishes:\n{wishes}")));
    }
    if let Some(earlier) = frame.metadata.get("earlier").and_then(Value::as_str) {
        parts
            .push(Part::text(format!("The conversation so far, as the caller has it:\n{earlier}")));
    }
    for result in &frame.after {
        parts.push(Part::text(format!("An earlier task, by {}, gave this:", result.agent)));
        parts.extend(subagents::results(result));
    }
    parts.extend(frame.parts.iter().cloned());
    parts
}

async fn documents(
    settings: &Llm,
    toolbox: &Toolbox,
    turn: &LocalTurn,
) -> Result<Vec<Part>, Report> {
    let read = async |document: &Document| match document {
        Document::File(part) => Ok(vec![part.clone()]),
        Document::Resource { server, uri } => {
            let key = format!("resource/{}", parlor_hub::board::Fingerprint::of(&(server, uri)));
            let mut parts = turn.step(&key, toolbox.resource(server, uri)).await?;
            parts.insert(0, Part::text(format!("[The document {uri}]")));
            Ok(parts)
        }
        Document::Prompt { server, name, arguments } => {
            let name = format!("{server}.{name}");
            let key = format!("prompt/{}", parlor_hub::board::Fingerprint::of(&(&name, arguments)));
            turn.step(&key, toolbox.prompt(&name, arguments)).await
        }
    };
    let mut reading = Vec::new();
    for document in &settings.documents {
        reading.push(read(document));
    }
    let mut parts = try_join_all(reading).await?.concat();
    for (server, notes) in toolbox.instructions() {
        parts
            .push(Part::text(format!("[What the tool server `{server}` says of itself]\n{notes}")));
    }
    if !parts.is_empty() {
        parts.push(Part::text("[That was for reference. The conversation begins here.]"));
    }
    Ok(parts)
}

fn remember(conversation: &mut Conversation, said: &Said) {
    let mut parts = said.parts.clone();
    conversation.name_files(&mut parts);
    if said.role == "caller" {
        return conversation.history.push(vec![Entry::User(parts)]);
    }
    // An assistant's message can hold only text.
    let lines = parts.iter().map(|part| match &part.content {
        Content::Text(text) | Content::Url(text) => text.clone(),
        Content::Data(data) => data.to_string(),
        Content::Bytes(_) | Content::Blob(_) => format!("[The file {}]", part.file_name("")),
    });
    let reply = Reply::said(lines.collect::<Vec<_>>().join("\n\n"));
    if let Some(exchange) = conversation.history.last_mut() {
        exchange.push(Entry::Assistant(reply));
    }
}
