//! The messages that the client has, and the events that change them.
//!
//! A client adds to a message whose id it knows, and can be rid of one only by a snapshot of all
//! the others. So this keeps a copy of its list.

use std::collections::{BTreeSet, HashMap};

use parlor_hub::board::{TaskId, stored_size};
use parlor_net::sse::Event;
use serde_json::{Value, json};
use tokio::sync::mpsc;

/// The official client refuses an event of over 10 MB, and JSON can make text six times as long.
pub const LARGEST_EVENT: u64 = 8_000_000;
const LONGEST_DELTA: usize = 1 << 20;

/// The child that an event is about, or none for the caller's own task.
pub type Owner = Option<TaskId>;

pub struct Screen {
    events: mpsc::Sender<Event>,
    /// By id, each with its place in the list.
    messages: HashMap<String, (usize, Value)>,
    added: usize,
    /// Messages of the caller's own task that have been started and not ended.
    open: BTreeSet<String>,
}

impl Screen {
    pub fn new(events: mpsc::Sender<Event>, messages: Vec<Value>) -> Self {
        let mut screen = Self { events, messages: HashMap::new(), added: 0, open: BTreeSet::new() };
        let chat = messages.into_iter().filter(|message| message["role"] != "activity");
        chat.for_each(|message| screen.add(None, message));
        screen
    }

    pub fn has(&self, id: &str) -> bool {
        self.messages.contains_key(id)
    }

    /// Waits for a slow reader.
    pub async fn send(&self, owner: Owner, event: Value) {
        // Whoever runs the screen sees for itself that the client has gone.
        let _ = self.events.send(Event::json(&owned(owner, event))).await;
    }

    /// It replaces any activity with this id.
    pub async fn activity(&self, owner: Owner, id: &str, kind: &str, content: Value) {
        let event = json!({
            "type": "ACTIVITY_SNAPSHOT", "messageId": id, "activityType": kind, "content": content,
        });
        self.send(owner, event).await;
    }

    /// A whole message, unless the client has it.
    pub async fn say(&mut self, owner: Owner, id: &str, text: &str) {
        if !self.has(id) && !text.is_empty() {
            self.start(owner, id).await;
            self.add_text(owner, id, text).await;
            self.send(owner, json!({"type": "TEXT_MESSAGE_END", "messageId": id})).await;
        }
    }

    /// Makes a message read as `text`, and gives the id that it then has.
    pub async fn rewrite(&mut self, id: &str, text: &str) -> String {
        let mut id = id.to_owned();
        while !text.starts_with(self.text(&id)) && !self.withdraw(&id).await {
            id.push('+');
        }
        self.append(&id, &text[self.text(&id).len()..]).await;
        id
    }

    pub async fn append(&mut self, id: &str, text: &str) {
        if !text.is_empty() {
            if self.open.insert(id.to_owned()) {
                self.start(None, id).await;
            }
            self.add_text(None, id, text).await;
        }
    }

    pub async fn end(&mut self, id: &str) {
        if self.open.remove(id) {
            self.send(None, json!({"type": "TEXT_MESSAGE_END", "messageId": id})).await;
        }
    }

    pub async fn end_all(&mut self) {
        while let Some(id) = self.open.first().cloned() {
            self.end(&id).await;
        }
    }

    /// A call has a message of its own, with the same id.
    pub async fn call(&mut self, owner: Owner, id: &str, name: &str, arguments: &str) {
        if self.has(id) {
            return;
        }
        let function = json!({"name": name, "arguments": arguments});
        let call = json!({"id": id, "type": "function", "function": function});
        self.add(owner, json!({"id": id, "role": "assistant", "toolCalls": [call]}));
        let start = json!({
            "type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": name, "parentMessageId": id,
        });
        self.send(owner, start).await;
        self.send(owner, json!({"type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": arguments}))
            .await;
        self.send(owner, json!({"type": "TOOL_CALL_END", "toolCallId": id})).await;
    }

    /// It replaces any earlier result, as when a call is made again after a crash.
    pub async fn result(&mut self, owner: Owner, call: &str, content: &str, failed: bool) {
        let id = format!("{call}-result");
        if self.has(&id) && self.text(&id) == content {
            return;
        }
        let mut message = json!({"id": id, "role": "tool", "toolCallId": call, "content": content});
        let mut event = json!({
            "type": "TOOL_CALL_RESULT", "messageId": id, "toolCallId": call, "content": content,
        });
        if failed {
            (message["metadata"], event["metadata"]) =
                (json!({"failed": true}), json!({"failed": true}));
        }
        self.add(owner, message);
        self.send(owner, event).await;
    }

    fn text(&self, id: &str) -> &str {
        self.messages.get(id).and_then(|(_, it)| it["content"].as_str()).unwrap_or_default()
    }

    fn add(&mut self, owner: Owner, message: Value) {
        let id = message["id"].as_str().unwrap_or_default().to_owned();
        self.added += 1;
        self.messages.insert(id, (self.added, owned(owner, message)));
    }

    async fn start(&mut self, owner: Owner, id: &str) {
        if !self.has(id) {
            self.add(owner, json!({"id": id, "role": "assistant", "content": ""}));
        }
        let event = json!({"type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant"});
        self.send(owner, event).await;
    }

    async fn add_text(&mut self, owner: Owner, id: &str, mut text: &str) {
        let content = self.messages.get_mut(id).and_then(|(_, it)| it.get_mut("content"));
        if let Some(Value::String(content)) = content {
            content.push_str(text);
        }
        while !text.is_empty() {
            let (delta, rest) = text.split_at(text.floor_char_boundary(LONGEST_DELTA));
            let event = json!({"type": "TEXT_MESSAGE_CONTENT", "messageId": id, "delta": delta});
            self.send(owner, event).await;
            text = rest;
        }
    }

    /// False if the other messages are too large for a snapshot, so that this one has to stay.
    async fn withdraw(&mut self, id: &str) -> bool {
        self.end(id).await;
        let mut others: Vec<_> = self.messages.iter().filter(|(other, _)| *other != id).collect();
        others.sort_by_key(|(_, (place, _))| place);
        let others: Vec<&Value> = others.into_iter().map(|(_, (_, message))| message).collect();
        if stored_size(&others) > LARGEST_EVENT {
            return false;
        }
        self.send(None, json!({"type": "MESSAGES_SNAPSHOT", "messages": others})).await;
        self.messages.remove(id);
        true
    }
}

fn owned(owner: Owner, mut value: Value) -> Value {
    if let Some(child) = owner {
        value["subagentRunId"] = child.to_string().into();
    }
    value
}
