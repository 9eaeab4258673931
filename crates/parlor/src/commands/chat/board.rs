//! Chatting with an agent on this board.

use parlor_board::words::{clip, suggest};
use parlor_sdk::{Client, File, Message};
use parlor_wire::{Agent, Filter, State, Submit, SubmitAnswer, Task};

use super::reply::Reply;
use crate::commands::follow::Follower;
use crate::commands::{patient_client, question, results};
use crate::exit::Failure;
use crate::ui::{Tone, Typewriter, note};

pub struct Board {
    client: Client,
    agent: Agent,
    thread: Option<String>,
    /// The task in hand, as it was last seen.
    task: Option<Task>,
    /// The last of its events that was shown.
    seen: u64,
    typewriter: Option<Typewriter>,
}

impl Board {
    pub async fn open(name: &str, thread: Option<String>) -> Result<Self, Failure> {
        let client = patient_client()?;
        let agents = client.agents().await?;
        let Some(agent) = agents.iter().find(|agent| agent.name == name).cloned() else {
            let hint = suggest(name, agents.iter().map(|agent| agent.name.as_str()));
            let hint = hint.unwrap_or("`parlor agents` lists them. A URL needs its scheme.".into());
            return Err(
                Failure::refused(format!("There is no agent `{}`.", clip(name, 60))).hint(hint)
            );
        };
        Ok(Self { client, agent, thread, task: None, seen: 0, typewriter: Typewriter::new() })
    }

    pub fn introduce(&self) -> (&str, &str) {
        (&self.agent.name, &self.agent.description)
    }

    /// Goes on with the thread's newest task, if that has not ended.
    pub async fn pick_up(&mut self) -> Result<Option<Reply>, Failure> {
        let Some(thread) = self.thread.clone() else { return Ok(None) };
        let agent = Some(self.agent.name.clone());
        let filter = Filter { agent, thread: Some(thread), limit: Some(1), ..Filter::default() };
        let newest = self.client.list(&filter).await?.tasks.pop();
        self.task = newest.filter(|task| !task.state.has_ended());
        if self.task.is_none() { Ok(None) } else { self.follow().await.map(Some) }
    }

    pub async fn say(&mut self, text: &str, files: Vec<File>) -> Result<Reply, Failure> {
        let words = if text.is_empty() { Message::default() } else { text.into() };
        let parts = files.into_iter().fold(words, Message::file).into_parts(&self.client).await?;
        if let Some(open) = self.task.as_ref().and_then(|task| question::for_people(task).next()) {
            let answer = SubmitAnswer { to: open.id.clone(), parts, ..SubmitAnswer::default() };
            match self.client.submit_answer(answer).await {
                Err(error) if matches!(error.code(), Some("closed" | "ended")) => {
                    note(|page| page.say(Tone::Alert.of(error.to_string())));
                }
                answered => drop(answered?),
            }
        } else {
            let (agent, thread) = (self.agent.name.clone(), self.thread.clone());
            let task =
                self.client.submit(Submit { agent, parts, thread, ..Submit::default() }).await?;
            self.thread.get_or_insert_with(|| task.thread.clone());
            (self.task, self.seen, self.typewriter) = (Some(task), 0, Typewriter::new());
        }
        self.follow().await
    }

    async fn follow(&mut self) -> Result<Reply, Failure> {
        let task = self.task.as_mut().ok_or_else(|| Failure::refused("There is no task."))?;
        let follower =
            Follower::new(&self.client, task).typing(self.seen, self.typewriter.as_mut());
        // Whatever cuts this short, the question that was open has been dealt with.
        task.questions.clear();
        *task = { follower }.converse(None).await?;
        self.seen = task.seq;
        if let Some(open) = question::for_people(task).next().filter(|_| !task.state.has_ended()) {
            let (choices, schema) = (open.choices.clone(), open.schema.clone());
            let text = match open.agent == task.agent {
                true => open.text.clone(),
                false => format!("{} asks: {}", open.agent, open.text),
            };
            return Ok(Reply::Question { text, choices, schema });
        }
        let result = results::of(task.clone());
        self.task = None;
        if result.state != State::Completed {
            return Ok(Reply::Failed(results::failure(&result)));
        }
        let mut parts: Vec<_> = result.artifacts.into_iter().flat_map(|it| it.parts).collect();
        let files = parts.iter().filter_map(|part| self.client.file(part)).collect();
        let mut last_words = result.message.unwrap_or_default();
        if self.typewriter.as_ref().is_some_and(Typewriter::has_written) {
            parts.retain(|part| part.as_text().is_none());
        } else if last_words == result.text && parts.iter().all(|part| part.as_text().is_none()) {
            parts.insert(0, parlor_wire::Part::text(&last_words));
        }
        if last_words == result.text {
            last_words.clear();
        }
        Ok(Reply::Result { parts, files, last_words })
    }

    pub async fn cancel(&mut self) -> Result<bool, Failure> {
        let Some(task) = self.task.take() else { return Ok(false) };
        match self.client.cancel(&task.id).await {
            Err(error) if error.code() == Some("ended") => Ok(false),
            canceled => Ok(canceled.map(|_| true)?),
        }
    }

    pub fn forget(&mut self) {
        (self.thread, self.task) = (None, None);
    }

    pub fn say_how_to_return(&self) {
        let Some(thread) = &self.thread else { return };
        let is_plain = thread.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it));
        let thread =
            if is_plain { thread.clone() } else { format!("'{}'", thread.replace('\'', r"'\''")) };
        let command = format!("parlor chat {} --thread {thread}", self.agent.name);
        note(|page| page.say(Tone::Faint.of("To go on with this conversation:")).command(&command));
    }
}
