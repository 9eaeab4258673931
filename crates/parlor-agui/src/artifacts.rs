//! An artifact's text as a message, and each of its other parts as an activity.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use parlor_hub::Visit;
use parlor_hub::board::{Chunk, Content, Fingerprint, Part, Refusal, TaskId, stored_size, text_of};
use serde_json::{Value, json};

use crate::screen::{LARGEST_EVENT, Screen};

/// A larger file is sent as a URL.
const LARGEST_FILE: u64 = 4 << 20;

pub struct Artifacts {
    visit: Visit,
    task: TaskId,
    /// Where the door's files are.
    files_url: String,
    /// By name.
    shown: HashMap<String, Shown>,
}

struct Shown {
    message: String,
    activities: usize,
}

impl Artifacts {
    pub fn new(visit: Visit, task: TaskId, door_url: &str) -> Self {
        Self { visit, task, files_url: format!("{door_url}/files/{task}"), shown: HashMap::new() }
    }

    pub async fn show(&mut self, screen: &mut Screen, chunk: Chunk) -> Result<(), Refusal> {
        let id = format!("{}-{}", self.task, Fingerprint::of(&chunk.name));
        let text = text_of(&chunk.parts);
        let mut shown = match self.shown.remove(&chunk.name) {
            Some(shown) if chunk.append => {
                screen.append(&shown.message, &text).await;
                shown
            }
            earlier => {
                let message = earlier.map_or_else(|| id.clone(), |earlier| earlier.message);
                Shown { message: screen.rewrite(&message, &text).await, activities: 0 }
            }
        };
        if chunk.last {
            screen.end(&shown.message).await;
        }
        for mut part in chunk.parts.into_iter().filter(|part| part.as_text().is_none()) {
            shown.activities += 1;
            if matches!(part.content, Content::Blob { size, .. } if size <= LARGEST_FILE) {
                self.visit.inline(vec![&mut part]).await?;
            }
            let content = describe(&chunk.name, part, &self.files_url);
            screen.activity(None, &format!("{id}-{}", shown.activities), "artifact", content).await;
        }
        self.shown.insert(chunk.name, shown);
        Ok(())
    }
}

/// The content of a part's activity.
pub fn describe(artifact: &str, part: Part, files_url: &str) -> Value {
    let mut content = json!({"name": artifact});
    if let Some(name) = part.name {
        content["filename"] = name.into();
    }
    let media_type = part.media_type.as_deref().unwrap_or(parlor_net::media::UNKNOWN);
    let source = |kind, value| json!({"type": kind, "value": value, "mimeType": media_type});
    let (key, value) = match part.content {
        Content::Data(data) if stored_size(&data) > LARGEST_EVENT => {
            ("omitted", format!("An event holds {LARGEST_EVENT} bytes of JSON.").into())
        }
        Content::Data(data) => ("data", data),
        Content::Text(text) => ("text", text.into()),
        Content::Bytes(bytes) => ("source", source("data", BASE64_STANDARD.encode(bytes))),
        Content::Url(url) => ("source", source("url", url)),
        Content::Blob { id, .. } => ("source", source("url", format!("{files_url}/{id}"))),
    };
    content[key] = value;
    content
}
