//! A conversation with one agent, for the command line.

use std::time::Duration;

use parlor_hub::Visit;
use parlor_hub::board::{self, append_parts};
use parlor_net::outbound::Remote;

use super::card::Card;
use super::{Client, Trouble};
use crate::wire::model::{self, Artifact, Event, Message, Status, board_parts};

const PATIENCE: Duration = Duration::from_secs(600);
/// Of the artifacts of one reply.
const MOST_BYTES: u64 = 256 << 20;

pub struct Chat {
    client: Client,
    name: String,
    context: String,
    /// Empty unless a task is live.
    task: String,
    asked: Option<Status>,
}

/// What an agent had to say when it ended or asked.
pub struct Heard {
    /// `Waiting` if it asks.
    pub state: board::State,
    /// Its question, or its last words.
    pub words: String,
    pub choices: Vec<String>,
    /// Its artifacts, or a reply that came with no task.
    pub parts: Vec<board::Part>,
}

impl Chat {
    pub async fn open(remote: Remote) -> Result<Self, String> {
        let card = Card::find(&remote).await.map_err(|trouble| trouble.to_string())?;
        let route = card.route(&remote, None)?;
        Ok(Self::with(Client { remote, route }, card.text("name")))
    }

    pub(crate) fn with(client: Client, name: &str) -> Self {
        let (context, task) = Default::default();
        Self { client, name: name.to_owned(), context, task, asked: None }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Answers the open question or, with none, starts a task.
    pub async fn say(
        &mut self,
        parts: Vec<board::Part>,
        progress: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Heard, String> {
        self.try_say(parts, progress).await.map_err(|trouble| trouble.to_string())
    }

    /// Cancels the live task, if there is one and the agent will.
    pub async fn cancel(&mut self) {
        let task = std::mem::take(&mut self.task);
        self.asked = None;
        if !task.is_empty() {
            let _ = self.client.cancel(&task).await;
        }
    }

    async fn try_say(
        &mut self,
        parts: Vec<board::Part>,
        progress: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Heard, Trouble> {
        let mut message = Message {
            message_id: Visit::new_thread_name(),
            context_id: self.context.clone(),
            parts: model::parts(parts),
            ..Message::default()
        };
        if let Some(asked) = &self.asked {
            message.answer(&self.task, asked);
        }
        let mut feed = self.client.send(&message, PATIENCE).await?;
        let mut event = feed.reply().await?;
        let (answered, (task, context)) = (self.asked.take(), event.ids());
        for (known, told) in [(&mut self.task, task), (&mut self.context, context)] {
            if !told.is_empty() {
                told.clone_into(known);
            }
        }

        let (mut made, mut bytes, mut last_said) = (Vec::<Artifact>::new(), 0, String::new());
        let status = loop {
            let status = match event {
                Event::Message(message) => {
                    self.task.clear();
                    let (state, parts) = (board::State::Completed, board_parts(message.parts));
                    return Ok(Heard { state, words: String::new(), choices: Vec::new(), parts });
                }
                Event::Task(task) => {
                    made = task.artifacts.into_iter().map(Artifact::joined).collect();
                    Some(task.status)
                        .filter(|now| !answered.as_ref().is_some_and(|it| now.repeats(it)))
                }
                Event::StatusUpdate(update) => Some(update.status),
                Event::ArtifactUpdate(update) => {
                    bytes += board::stored_size(&update.artifact);
                    add(&mut made, update.artifact, update.append);
                    None
                }
            };
            match status {
                Some(status) if status.state.asks() || status.state.end().is_some() => {
                    break status;
                }
                Some(status) if ![last_said.as_str(), ""].contains(&status.words().as_str()) => {
                    last_said = status.words();
                    progress(&last_said);
                }
                _ if bytes > MOST_BYTES => {
                    return Err(Trouble::Nonsense("it streams without end".to_owned()));
                }
                _ => {}
            }
            event = feed.next().await?;
        };

        let (state, words) = (status.state.end().unwrap_or(board::State::Waiting), status.words());
        let choices = status.message.as_ref().and_then(Message::choices).unwrap_or_default();
        if status.state.asks() {
            self.asked = Some(status);
            return Ok(Heard { state, words, choices, parts: Vec::new() });
        }
        self.task.clear();
        let parts = made.into_iter().flat_map(|artifact| board_parts(artifact.parts)).collect();
        Ok(Heard { state, words, choices: Vec::new(), parts })
    }
}

fn add(made: &mut Vec<Artifact>, chunk: Artifact, appends: bool) {
    match made.iter_mut().find(|known| known.artifact_id == chunk.artifact_id) {
        Some(known) if appends => {
            let mut parts = board_parts(std::mem::take(&mut known.parts));
            append_parts(&mut parts, board_parts(chunk.parts));
            known.parts = model::parts(parts);
        }
        Some(known) => *known = chunk,
        None => made.push(chunk),
    }
}
