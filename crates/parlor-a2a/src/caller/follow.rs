//! Copying a remote task's progress, artifacts and end to the board.
//!
//! A turn follows for as long as there is news. Then it ends, and a later one looks again, so a
//! slow stranger holds no connection or slot here.

use std::collections::HashMap;
use std::time::Duration;

use parlor_hub::board::words::{clip, headline};
use parlor_hub::board::{self, Chunk, Fingerprint, RESULT, limits, stored_size};
use parlor_hub::local::fault;
use parlor_wire::frames::Report;
use tokio::time::{Instant, timeout_at};

use super::send::Asked;
use super::{Errand, Sent, fail};
use crate::client::{Client, Feed, Trouble};
use crate::wire::error::Code;
use crate::wire::model::{Artifact, Event, Message, Role, State, Status, board_parts};

/// How long a turn waits for news: just after a message, and on a later look.
const FIRST_QUIET: Duration = Duration::from_secs(30);
const LATER_QUIET: Duration = Duration::from_secs(10);
const LONGEST_GAP: Duration = Duration::from_secs(600);
/// What one turn takes from a stranger.
const MOST_EVENTS: u32 = 200_000;
const MOST_BYTES: u64 = 256 << 20;
const MOST_ARTIFACTS: usize = 1_000;

pub struct Mirror<'a> {
    errand: &'a Errand<'a>,
    sent: &'a Sent,
    /// How many questions it has asked.
    round: usize,
    /// By its id: an artifact's name here, and what it held when it last came whole.
    artifacts: HashMap<String, (String, Option<Fingerprint>)>,
    progress: String,
    bytes: u64,
    news_at: Instant,
}

impl<'a> Mirror<'a> {
    pub(super) fn new(errand: &'a Errand<'a>, sent: &'a Sent, round: usize) -> Self {
        let (artifacts, progress) = Default::default();
        Self { errand, sent, round, artifacts, progress, bytes: 0, news_at: Instant::now() }
    }

    pub async fn rejoin(self, client: &Client, answered: Option<Status>) -> Result<Report, Report> {
        let feed = client.rejoin(&self.sent.task, LATER_QUIET).await;
        self.follow(feed, None, answered).await
    }

    /// `reply` is the first event, if a message has just gone. `answered` is the question that the
    /// task may go on showing for a moment.
    pub async fn follow(
        mut self,
        mut feed: Feed,
        mut reply: Option<Event>,
        mut answered: Option<Status>,
    ) -> Result<Report, Report> {
        let policy = self.errand.policy();
        let quiet = if reply.is_some() { FIRST_QUIET } else { LATER_QUIET };
        let quiet = quiet.min(policy.stall_after / 2).min(policy.timeout / 4);
        let (end_of_turn, mut has_heard) = (Instant::now() + policy.timeout / 2, false);
        self.news_at = Instant::now();
        for _ in 0..MOST_EVENTS {
            // However short the turn's patience, the task has to be looked at once.
            let deadline =
                if has_heard { end_of_turn.min(self.news_at + quiet) } else { end_of_turn };
            let event = match reply.take() {
                Some(reply) => reply,
                None if Instant::now() >= deadline => return self.pause("is still working").await,
                None => match timeout_at(deadline, feed.next()).await {
                    Ok(Ok(event)) => event,
                    Ok(Err(trouble)) => return self.ride_out(&trouble).await,
                    Err(_) => return self.pause("is still working").await,
                },
            };
            has_heard = true;
            if let Some(ending) = self.take(event, &mut answered).await? {
                return Ok(ending);
            }
        }
        Err(self.without_end(format!("{MOST_EVENTS} events")))
    }

    /// Gives the report that ends the turn, if the event calls for one.
    async fn take(
        &mut self,
        event: Event,
        answered: &mut Option<Status>,
    ) -> Result<Option<Report>, Report> {
        let (status, history) = match event {
            Event::Message(message) => return self.complete_with(message).await.map(Some),
            Event::ArtifactUpdate(update) => {
                self.take_artifact(update.artifact, update.append, update.last_chunk).await?;
                return Ok(None);
            }
            Event::StatusUpdate(update) => (update.status, Vec::new()),
            Event::Task(task) => {
                self.take_all(task.artifacts).await?;
                if answered.as_ref().is_some_and(|asked| task.status.repeats(asked)) {
                    return Ok(None);
                }
                (task.status, task.history)
            }
        };
        *answered = None;
        if status.state.asks() {
            let asked = Asked { status, objection: None };
            return self.errand.ask(self.round + 1, asked).await.map(Some);
        }
        if status.state.end().is_some() {
            return self.end(status, history).await.map(Some);
        }
        let text = clip(&status.words(), limits::LINE_CHARS);
        if !text.is_empty() && text != self.progress {
            (self.progress, self.news_at) = (text.clone(), Instant::now());
            self.errand.turn.request(Report::Progress { text }).await?;
        }
        Ok(None)
    }

    pub async fn take_all(&mut self, artifacts: Vec<Artifact>) -> Result<(), Report> {
        for artifact in artifacts {
            self.take_artifact(artifact.joined(), false, true).await?;
        }
        Ok(())
    }

    async fn take_artifact(
        &mut self,
        artifact: Artifact,
        append: bool,
        last: bool,
    ) -> Result<(), Report> {
        let whole = (!append).then(|| Fingerprint::of(&artifact.parts));
        let name = match self.artifacts.get(&artifact.artifact_id) {
            Some((_, known)) if whole.is_some() && *known == whole && last => return Ok(()),
            Some((name, _)) => name.clone(),
            None if self.artifacts.len() >= MOST_ARTIFACTS => {
                return Err(self.without_end(format!("{MOST_ARTIFACTS} artifacts")));
            }
            None => self.new_name(&artifact),
        };
        self.bytes += stored_size(&artifact);
        if self.bytes > MOST_BYTES {
            return Err(self.without_end(format!("{} MiB", MOST_BYTES >> 20)));
        }
        self.artifacts.insert(artifact.artifact_id, (name.clone(), whole.filter(|_| last)));
        self.news_at = Instant::now();
        self.errand
            .turn
            .chunk(Chunk { name, parts: board_parts(artifact.parts), append, last })
            .await
    }

    /// Its own name, where that is free. A task lists its artifacts in the order in which they
    /// came, so each turn finds the same names.
    fn new_name(&self, artifact: &Artifact) -> String {
        let given = headline(&artifact.name.replace(char::is_control, " "), 50);
        let given = if given.is_empty() { RESULT } else { &given };
        let is_free = |name: &String| self.artifacts.values().all(|(taken, _)| taken != name);
        let numbered = (self.artifacts.len() + 1..).map(|number| format!("{given}-{number}"));
        let mut names = [given.to_owned()].into_iter().chain(numbered);
        names.find(is_free).unwrap_or_default()
    }

    async fn complete_with(&mut self, message: Message) -> Result<Report, Report> {
        let artifact =
            Artifact { artifact_id: message.message_id, name: String::new(), parts: message.parts };
        self.take_artifact(artifact, false, true).await?;
        Ok(Report::Complete { result: Vec::new(), message: None })
    }

    async fn end(&mut self, status: Status, history: Vec<Message>) -> Result<Report, Report> {
        let words = Some(status.words()).filter(|words| !words.is_empty());
        let how = match status.state {
            State::Completed => {
                let in_history =
                    || history.into_iter().next_back().filter(|it| it.role == Role::Agent);
                let is_more_than_words = |message: &Message| {
                    message
                        .parts
                        .iter()
                        .any(|part| !matches!(part.0.content, board::Content::Text(_)))
                };
                // Many agents put their result in their last message, and make no artifact.
                return match status.message.or_else(in_history) {
                    Some(last) if self.artifacts.is_empty() || is_more_than_words(&last) => {
                        self.complete_with(last).await
                    }
                    _ => Ok(Report::Complete { result: Vec::new(), message: words }),
                };
            }
            State::Rejected => return Ok(Report::Reject { message: words }),
            State::Canceled => "was canceled",
            _ => "failed",
        };
        // It has ended, so there is nothing to cancel.
        self.errand.turn.on_end(serde_json::Value::Null).await?;
        let why =
            words.as_ref().map(|words| format!(": {}", headline(words, 500))).unwrap_or_default();
        let error = fault("remote", format!("{} {how}{why}", self.its_task()));
        Ok(Report::Fail { message: words, error: Some(error) })
    }

    /// The remote task goes on whether or not it can be reached, so an outage spends no attempt.
    pub async fn ride_out(&self, trouble: &Trouble) -> Result<Report, Report> {
        if trouble.code() == Some(Code::TaskNotFound) {
            let words = format!("{} is gone: {trouble}", self.its_task());
            return Err(fail("remote_lost", words));
        }
        if trouble.is_passing() {
            return self.pause(&format!("cannot be followed just now ({trouble})")).await;
        }
        Err(self.errand.again(trouble))
    }

    /// Each gap is half as long again as the last, so news is late by a part of the time so far.
    async fn pause(&self, how: &str) -> Result<Report, Report> {
        let (turn, words) = (self.errand.turn, format!("{}, which {how}", self.its_task()));
        for looks in 0.. {
            let key = self.errand.key(&format!("look-{}-{looks}", self.round));
            if !turn.frame.slept.contains(&key) {
                let gap = Duration::from_secs_f64(1.5f64.powi(looks.min(20))).min(LONGEST_GAP);
                turn.await_remote(&key, &words, gap).await?;
            }
        }
        Ok(Report::Suspend)
    }

    fn its_task(&self) -> String {
        format!("task {} at {}", headline(&self.sent.task, 64), self.errand.place())
    }

    fn without_end(&self, limit: String) -> Report {
        fail("endless", format!("{} sent more than the limit of {limit}", self.its_task()))
    }
}
