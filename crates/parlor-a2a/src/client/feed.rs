//! A remote task's events: from its stream while that lasts, and then by polling.

use std::time::Duration;

use futures_util::StreamExt;
use parlor_hub::board::limits::NAME_BYTES;

use super::{Client, QUICK, Replies, Trouble};
use crate::wire::model::Event;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_ID: usize = 4 * NAME_BYTES;

pub struct Feed {
    client: Client,
    /// Empty until the agent has named it.
    task: String,
    stream: Option<Replies<Event>>,
    has_begun: bool,
    pause: Duration,
}

impl Feed {
    pub(super) fn new(client: Client, task: String, stream: Option<Replies<Event>>) -> Self {
        Self { client, task, stream, has_begun: false, pause: Duration::ZERO }
    }

    /// The reply to the request, with no falling back.
    pub async fn reply(&mut self) -> Result<Event, Trouble> {
        let event = self.streamed().await;
        let ended = || Trouble::Nonsense("it ended with no task or message".to_owned());
        self.check(event.ok_or_else(ended)??)
    }

    /// It never ends by itself. A poll gives the whole task, changed or not.
    pub async fn next(&mut self) -> Result<Event, Trouble> {
        let streamed = match self.has_begun {
            true => self.streamed().await,
            false => tokio::time::timeout(QUICK, self.streamed()).await.ok().flatten(),
        };
        match streamed {
            Some(Ok(event)) => return self.check(event),
            Some(Err(trouble @ Trouble::Nonsense(_))) if self.has_begun => return Err(trouble),
            // Whatever broke the stream, the task itself will tell how it stands.
            Some(Err(_)) | None => self.stream = None,
        }
        tokio::time::sleep(self.pause).await;
        self.pause = (self.pause * 3 / 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        let task = self.client.get(&self.task).await?;
        self.check(Event::Task(task))
    }

    async fn streamed(&mut self) -> Option<Result<Event, Trouble>> {
        self.stream.as_mut()?.next().await
    }

    fn check(&mut self, event: Event) -> Result<Event, Trouble> {
        let (task, context) = event.ids();
        let why = match &event {
            _ if task.len().max(context.len()) > LONGEST_ID => "an id in it is too long",
            Event::Message(_) => return Ok(event),
            _ if task.is_empty() && self.task.is_empty() => "it names no task",
            _ if self.task.is_empty() || task.is_empty() || task == self.task => {
                if self.task.is_empty() {
                    task.clone_into(&mut self.task);
                }
                self.has_begun = true;
                return Ok(event);
            }
            _ => "it is about another task",
        };
        Err(Trouble::Nonsense(why.to_owned()))
    }
}
