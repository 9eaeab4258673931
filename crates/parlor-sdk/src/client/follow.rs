//! Following events across lost connections.

use parlor_wire::{Event, Task};
use reqwest::Response;

use super::sse::{Parser, Record};
use super::transport::{Outage, pause};
use crate::{Client, Error};

/// Something that a follower learns.
#[derive(Debug)]
#[non_exhaustive]
pub enum Update {
    /// The next line of the task's record.
    Event(Box<Event>),
    /// The task has ended, or waits for an answer. This is the last update.
    Done(Box<Task>),
    /// The connection was lost, and is being made again. This is said once for each outage.
    Disconnected(Error),
    /// The connection is back. No event was lost, and none will be repeated.
    Reconnected,
}

/// A task's events as they happen. See [`Client::follow`].
///
/// ```no_run
/// # use parlor_sdk::client::Update;
/// # async fn run(client: parlor_sdk::Client, task: &str) -> Result<(), parlor_sdk::Error> {
/// let mut updates = client.follow(task);
/// while let Some(update) = updates.next().await? {
///     if let Update::Event(event) = update {
///         println!("{}: {}", event.kind, event.text);
///     }
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "nothing is followed until `next` is awaited"]
pub struct Follow {
    client: Client,
    /// The whole board, if none.
    task: Option<String>,
    position: Option<u64>,
    stops_at_question: bool,
    stream: Option<(Response, Parser)>,
    outage: Option<Outage>,
    is_done: bool,
}

impl Follow {
    pub(super) fn task(client: Client, task: &str) -> Self {
        Self { task: Some(task.to_owned()), stops_at_question: true, ..Self::board(client) }
    }

    pub(super) fn board(client: Client) -> Self {
        Self {
            client,
            task: None,
            position: None,
            stops_at_question: false,
            stream: None,
            outage: None,
            is_done: false,
        }
    }

    /// Leaves out the events up to and including the one with this `seq`.
    pub fn after(mut self, seq: u64) -> Self {
        self.position = Some(seq);
        self
    }

    /// Goes on past questions, until the task ends.
    pub fn until_end(mut self) -> Self {
        self.stops_at_question = false;
        self
    }

    /// The next update, or `None` after [`Update::Done`]. Nothing is lost if this is cancelled.
    pub async fn next(&mut self) -> Result<Option<Update>, Error> {
        while !self.is_done {
            let error = match self.advance().await {
                Ok(None) => continue,
                Ok(update) => return Ok(update),
                Err(error) => error,
            };
            self.stream = None;
            let is_news = self.outage.is_none();
            if !self.client.transport.tolerates(&error, &mut self.outage) {
                self.outage = None;
                return Err(error);
            }
            if is_news {
                return Ok(Some(Update::Disconnected(error)));
            }
        }
        Ok(None)
    }

    /// Passes over the remaining events, and gives the task that [`Update::Done`] carries.
    pub async fn finish(mut self) -> Result<Task, Error> {
        while let Some(update) = self.next().await? {
            if let Update::Done(task) = update {
                return Ok(*task);
            }
        }
        self.client.get(&self.task.unwrap_or_default()).await
    }

    async fn advance(&mut self) -> Result<Option<Update>, Error> {
        let transport = &self.client.transport;
        let Some((response, parser)) = &mut self.stream else {
            pause(&self.outage).await;
            self.stream = Some((self.connect().await?, Parser::default()));
            return Ok(None);
        };
        if let Some(record) = parser.ready.pop_front() {
            return self.read(&record);
        }
        let cut = || transport.endpoint().unreachable("it closed the stream");
        parser.feed(&transport.chunk(response).await?.ok_or_else(cut)?);
        // A hub that is stopping may accept a stream only to close it, so bytes are the proof.
        Ok(self.outage.take().map(|_| Update::Reconnected))
    }

    async fn connect(&self) -> Result<Response, Error> {
        let transport = &self.client.transport;
        let position = self.position.map(|position| position.to_string());
        match &self.task {
            Some(task) => {
                let until = self.stops_at_question.then_some("question");
                let query = [("after", position.as_deref()), ("until", until)];
                transport.open_get(&["tasks", task, "stream"], &query).await
            }
            None => transport.open_get(&["stream"], &[("cursor", position)]).await,
        }
    }

    fn read(&mut self, record: &Record) -> Result<Option<Update>, Error> {
        let (transport, data) = (&self.client.transport, record.data.as_bytes());
        let update = match record.name.as_str() {
            "event" | "" if !data.is_empty() => {
                let event: Box<Event> = transport.parse(data)?;
                if let Some(task) = &mut self.task {
                    // A prefix may have stopped being unique by the time it is needed again.
                    task.clone_from(&event.task);
                }
                Some(Update::Event(event))
            }
            "task" => Some(Update::Done(transport.parse(data)?)),
            _ => None,
        };
        self.is_done = matches!(update, Some(Update::Done(_)));
        self.position = record.id.or(self.position);
        Ok(update)
    }
}
