//! What a harness says while it works, as progress and as recorded calls.
//!
//! Strangers see progress, so it holds only the model's words. Tool calls are work, which they see
//! only with `show_work`, and thoughts go to the log.

use std::collections::HashMap;
use std::mem::take;

use agent_client_protocol_schema::v1::{
    ContentBlock, ContentChunk, PlanEntryStatus, SessionUpdate, ToolCall, ToolCallContent,
    ToolCallId, ToolCallStatus, ToolCallUpdate,
};
use parlor_hub::board::Work;
use parlor_hub::board::limits::DETAIL_CHARS;
use parlor_hub::local::LocalTurn;
use parlor_wire::frames::Report;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::link::Trouble;

const LONGEST_REPLY: usize = 16 << 20;
const CALLS_AT_ONCE: usize = 256;

pub(super) struct Updates<'a> {
    turn: &'a LocalTurn,
    /// Since the last tool call began. Whether it is the result shows only at the end.
    reply: String,
    thought: String,
    calls: HashMap<ToolCallId, Open>,
    pub has_called: bool,
}

struct Open {
    call: ToolCall,
    /// Its first title, since later ones tell of its arguments or its outcome.
    name: String,
    since: Instant,
    is_recorded: bool,
}

impl<'a> Updates<'a> {
    pub fn new(turn: &'a LocalTurn) -> Self {
        let (reply, thought, calls) = Default::default();
        Self { turn, reply, thought, calls, has_called: false }
    }

    pub fn is_calling(&self) -> bool {
        !self.calls.is_empty()
    }

    pub async fn take(&mut self, update: SessionUpdate) -> Result<(), Trouble> {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.reply += &words(chunk),
            SessionUpdate::AgentThoughtChunk(chunk) => self.thought += &words(chunk),
            SessionUpdate::ToolCall(call) => {
                self.has_called = true;
                self.comment().await;
                let id = call.tool_call_id.clone();
                let name = call.name.clone().unwrap_or_else(|| call.title.clone());
                let open = Open { call, name, since: Instant::now(), is_recorded: false };
                self.calls.insert(id.clone(), open);
                self.advance(&id).await;
            }
            SessionUpdate::ToolCallUpdate(ToolCallUpdate { tool_call_id, fields, .. }) => {
                self.calls
                    .get_mut(&tool_call_id)
                    .into_iter()
                    .zip([fields])
                    .for_each(|(open, fields)| open.call.update(fields));
                self.advance(&tool_call_id).await;
            }
            SessionUpdate::Plan(plan) => {
                let mut numbered = (1..).zip(&plan.entries);
                let current = numbered.find(|(_, step)| step.status == PlanEntryStatus::InProgress);
                if let Some((number, step)) = current {
                    let text = format!("Step {number} of {}: {}", plan.entries.len(), step.content);
                    self.turn.tell(Report::Progress { text }).await;
                }
            }
            _ => {}
        }
        if self.thought.len() > DETAIL_CHARS / 2 {
            self.log_thought().await;
        }
        if self.reply.len() > LONGEST_REPLY {
            return Err(Trouble::Strange(format!("replied with over {} MiB", LONGEST_REPLY >> 20)));
        }
        if self.calls.len() > CALLS_AT_ONCE {
            return Err(Trouble::Strange(format!("made over {CALLS_AT_ONCE} tool calls at once")));
        }
        Ok(())
    }

    /// The call that a request for permission is about. A request may leave out what was said before.
    pub fn whole(
        &self,
        ToolCallUpdate { tool_call_id, mut fields, .. }: ToolCallUpdate,
    ) -> ToolCall {
        let known = self.calls.get(&tool_call_id).map(|open| open.call.clone());
        let mut call = known.unwrap_or_else(|| ToolCall::new(tool_call_id, ""));
        fields.raw_input.take_if(|input| is_empty(input));
        call.update(fields);
        call.raw_input.take_if(|input| is_empty(input));
        call
    }

    /// Closes the calls that were cut short, and gives the last reply.
    pub async fn finish(&mut self) -> Option<String> {
        self.log_thought().await;
        for (_, open) in take(&mut self.calls) {
            let output = Some("It was stopped before its end.".to_owned());
            self.turn.work(Work { output, failed: true, ..self.work(&open) }).await;
        }
        Some(take(&mut self.reply).trim().to_owned()).filter(|reply| !reply.is_empty())
    }

    async fn comment(&mut self) {
        self.log_thought().await;
        let text = take(&mut self.reply).trim().to_owned();
        if !text.is_empty() {
            self.turn.tell(Report::Progress { text }).await;
        }
    }

    async fn log_thought(&mut self) {
        if !self.thought.trim().is_empty() {
            let text = format!("Thinking: {}", take(&mut self.thought).trim());
            self.turn.tell(Report::Log { text }).await;
        }
        self.thought.clear();
    }

    async fn advance(&mut self, id: &ToolCallId) {
        let Some(mut open) = self.calls.remove(id) else { return };
        let status = open.call.status;
        if matches!(status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            let (output, failed) = (Some(output(&open.call)), status == ToolCallStatus::Failed);
            return self.turn.work(Work { output, failed, ..self.work(&open) }).await;
        }
        // A call that is pending may not have its arguments yet.
        if status == ToolCallStatus::InProgress && !open.is_recorded {
            open.is_recorded = true;
            self.turn.work(Work { took_ms: 0, ..self.work(&open) }).await;
        }
        self.calls.insert(id.clone(), open);
    }

    fn work(&self, Open { call, name, since, .. }: &Open) -> Work {
        Work {
            id: format!("{}-{}", self.turn.id.number, call.tool_call_id),
            kind: "tool".to_owned(),
            name: name.clone(),
            input: call.raw_input.as_ref().map_or("{}".to_owned(), Value::to_string),
            took_ms: since.elapsed().as_millis() as u64,
            ..Work::default()
        }
    }
}

fn is_empty(input: &Value) -> bool {
    input.is_null() || *input == json!({})
}

fn words(chunk: ContentChunk) -> String {
    text(&chunk.content)
}

fn text(block: &ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text.clone(),
        ContentBlock::ResourceLink(link) => link.uri.clone(),
        _ => "[Something that is not text is left out.]".to_owned(),
    }
}

fn output(call: &ToolCall) -> String {
    let piece = |content: &ToolCallContent| match content {
        ToolCallContent::Content(content) => Some(text(&content.content)),
        ToolCallContent::Diff(diff) => Some(format!("Changed {}", diff.path.display())),
        _ => None,
    };
    let pieces: Vec<String> = call.content.iter().filter_map(piece).collect();
    match &call.raw_output {
        Some(raw) if pieces.is_empty() => {
            raw.as_str().map_or_else(|| raw.to_string(), str::to_owned)
        }
        _ => pieces.join("\n"),
    }
}
