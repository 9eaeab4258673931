//! The tools of a harness that a person drives. It joins the board as a worker.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parlor_mcp::server::{self, Call, Service};
use parlor_sdk::{Client, File, Message};
use parlor_wire::frames::Report;
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout, timeout_at};

use crate::acts::{Desk, Done};
use crate::overview::overview;
use crate::seat::Seat;
use crate::tools::{self, Act, Finish, IN_TERMINAL, OPERATORS_ONLY, Outcome, Start, Take};
use crate::{Error, Journal, Line, Shelf, Story, briefing};

/// Seconds that `take` waits. The usual is under the minute after which most clients give up.
const USUAL_WAIT: u64 = 40;
const SHORTEST_WAIT: u64 = 2;
const LONGEST_WAIT: u64 = 3_600;
/// Somebody is at the terminal, so its own work goes before the queue.
const OWN_PRIORITY: i32 = 1;
const GREETING: Duration = Duration::from_secs(2);
const FAREWELL: Duration = Duration::from_secs(3);

/// Serves on stdin and stdout until stdin closes, and then gives back the task in hand.
pub async fn serve_as(agent: &str) -> io::Result<()> {
    let folder = tempfile::Builder::new().prefix("parlor-").tempdir()?;
    let shelf = Shelf::new(folder.path().to_owned());
    let terminal = Arc::new(Terminal { agent: agent.to_owned(), shelf, hand: Mutex::default() });
    // If the hub is not up yet, every tool is offered, and those that the key may not use say so.
    let greeting = timeout(GREETING, async { Client::new()?.agents().await }).await;
    let has_worker_key = matches!(greeting, Ok(Err(error)) if is_forbidden(&error));
    let tools = Tools { terminal: terminal.clone(), has_worker_key };
    let [terminate, interrupt, hangup] =
        [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()].map(signal);
    let (mut terminate, mut interrupt, mut hangup) = (terminate?, interrupt?, hangup?);
    let served = tokio::select! {
        served = server::serve_stdio(tools) => served,
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
    };
    let give_back = async {
        if let Some(held) = terminal.hand.lock().await.take() {
            // Failing that, the hub takes it back by itself.
            let _ = held.seat.report(Report::Abandon).await;
        }
    };
    let _ = timeout(FAREWELL, give_back).await;
    served
}

struct Terminal {
    agent: String,
    shelf: Shelf,
    hand: Mutex<Option<Held>>,
}

struct Held {
    seat: Seat,
    journal: Journal,
}

impl Terminal {
    async fn take(&self, hand: &mut Option<Held>, seconds: Option<u64>) -> Result<String, Error> {
        let seconds = seconds.unwrap_or(USUAL_WAIT).clamp(SHORTEST_WAIT, LONGEST_WAIT);
        let deadline = Instant::now() + Duration::from_secs(seconds);
        loop {
            let held = match hand {
                Some(held) if !held.seat.is_over() => held,
                _ => {
                    *hand = None;
                    reach().await?;
                    let Ok(seat) = timeout_at(deadline, Seat::next(&self.agent)).await else {
                        return Ok(format!("No task came in {seconds} seconds."));
                    };
                    let seat = seat.map_err(|error| Error::Refused(error.to_string()))?;
                    hand.insert(Held { journal: Journal::read(&seat.task.frame().steps), seat })
                }
            };
            match self.present(held).await {
                Ok(Some(words)) => return Ok(words),
                Ok(None) | Err(Error::Over) => *hand = None,
                Err(error) => return Err(error),
            }
        }
    }

    /// None if the task turned out to have more to wait for.
    async fn present(&self, Held { seat, journal }: &Held) -> Result<Option<String>, Error> {
        let Some(story) = Story::gather(journal, seat, &self.shelf).await? else {
            return seat.report(Report::Suspend).await.map(|_| None);
        };
        let mut told = briefing(seat.task.frame(), true, seat, &self.shelf, &mut vec![]).await;
        told.extend(story.tell());
        if story.questions.is_empty() {
            told.push("It is in your hand. Call `finish` when it is done.".to_owned());
        }
        Ok(Some(told.join("\n\n")))
    }

    async fn start(&self, Start { text }: Start) -> Result<String, Error> {
        let mut hand = self.hand.lock().await;
        if let Some(held) = hand.as_ref().filter(|held| !held.seat.is_over()) {
            let id = held.seat.task.id();
            return Err(Error::Refused(format!("You have task {id} in hand. Finish it first.")));
        }
        let client = Client::new()?;
        let started = client.send(&self.agent, text).priority(OWN_PRIORITY).await;
        let own = started.map_err(|error| beyond_key("start", &error))?.id;
        let taken = self.take(&mut hand, None).await?;
        Ok(match hand.as_ref().map(|held| held.seat.task.id()) {
            Some(id) if id == own => taken,
            Some(_) => format!("Task {own} is queued, but this one comes first.\n\n{taken}"),
            None => format!("Task {own} is on the board, but it did not come to you. See `board`."),
        })
    }

    async fn act(&self, act: Act) -> Result<String, Error> {
        let mut hand = self.hand.lock().await;
        let Held { seat, journal } = hand.as_mut().ok_or_else(empty_handed)?;
        let id = seat.task.id().to_owned();
        let done = async {
            let what = match (Desk { journal, line: seat, shelf: &self.shelf }).act(act).await? {
                Done::Said(words) => return Ok((words, false)),
                Done::Waits(what) => what,
            };
            seat.report(Report::Suspend).await?;
            let words = format!(
                "Task {id} now waits for {what}, so stop working on it. Call `take`: it gives you \
                 the task back once the wait is over, or other work meanwhile."
            );
            Ok((words, true))
        };
        let done = done.await;
        settle(&mut hand, &id, done).await
    }

    async fn finish(&self, finish: Finish) -> Result<String, Error> {
        let mut hand = self.hand.lock().await;
        let held = hand.as_ref().ok_or_else(empty_handed)?;
        let id = held.seat.task.id().to_owned();
        let done = async { held.seat.report(ending(held, finish).await?).await };
        let done = done.await.map(|_| (format!("Task {id} is finished."), true));
        settle(&mut hand, &id, done).await
    }
}

async fn ending(held: &Held, Finish { text, outcome, files }: Finish) -> Result<Report, Error> {
    match outcome.unwrap_or(Outcome::Completed) {
        Outcome::Failed => Ok(Report::Fail { message: Some(text), error: None }),
        Outcome::Rejected => Ok(Report::Reject { message: Some(text) }),
        Outcome::Completed if !held.journal.unawaited().is_empty() => {
            let words = "Finishing would cancel work that you handed off. Call `wait` first.";
            Err(Error::Refused(words.to_owned()))
        }
        Outcome::Completed => {
            let mut result = Message::from(text);
            for path in files.unwrap_or_default() {
                // Opening a pipe or a device could block for ever.
                if !tokio::fs::metadata(&path).await.is_ok_and(|file| file.is_file()) {
                    return Err(Error::Refused(format!("There is no file {path}.")));
                }
                let media_type = mime_guess::from_path(&path).first_or_octet_stream();
                result = result.file(File::open(&path).await?.with_media_type(media_type.as_ref()));
            }
            Ok(Report::Complete {
                result: result.into_parts(&Client::new()?).await?,
                message: None,
            })
        }
    }
}

/// Empties the hand if the turn has ended. `done` says whether it has, or it is an error.
async fn settle(
    hand: &mut Option<Held>,
    id: &str,
    done: Result<(String, bool), Error>,
) -> Result<String, Error> {
    if matches!(done, Ok((_, true)) | Err(Error::Over)) {
        *hand = None;
    }
    let Err(Error::Over) = done else { return done.map(|(words, _)| words) };
    let state = async { Client::new()?.get(id).await }.await;
    let state = state.map_or(String::new(), |task| format!(", and is now {}", task.state));
    Err(Error::Refused(format!("Task {id} is no longer yours{state}. Stop working on it.")))
}

fn empty_handed() -> Error {
    Error::Refused("You have no task in hand. Call `take` or `start` first.".to_owned())
}

/// A worker would keep trying in silence. A worker's key is refused here, which shows enough.
async fn reach() -> Result<(), Error> {
    match Client::new()?.agents().await {
        Ok(_) | Err(parlor_sdk::Error::Refused(_)) => Ok(()),
        Err(error) => Err(Error::Unavailable(format!("{error} Is `parlor up` running?"))),
    }
}

fn is_forbidden(error: &parlor_sdk::Error) -> bool {
    matches!(error, parlor_sdk::Error::Refused(refusal) if refusal.code == "forbidden")
}

fn beyond_key(tool: &str, error: &parlor_sdk::Error) -> Error {
    Error::Refused(match is_forbidden(error) {
        true => format!("`{tool}` needs an operator's key, which this terminal lacks. Use `take`."),
        false => error.to_string(),
    })
}

struct Tools {
    terminal: Arc<Terminal>,
    has_worker_key: bool,
}

impl Tools {
    async fn run(&self, call: &Call) -> Result<String, Error> {
        let terminal = self.terminal.clone();
        // These two go on if the client gives up, since half of either would strand the turn.
        let whole = match call.name.as_str() {
            "take" => {
                let Take { seconds } = call.parse().map_err(Error::Refused)?;
                return terminal.take(&mut *terminal.hand.lock().await, seconds).await;
            }
            "start" => return terminal.start(call.parse().map_err(Error::Refused)?).await,
            "board" => {
                let seen = overview(&Client::new()?, &terminal.agent).await;
                return seen.map_err(|error| beyond_key("board", &error));
            }
            "finish" => {
                let finish = call.parse().map_err(Error::Refused)?;
                tokio::spawn(async move { terminal.finish(finish).await })
            }
            _ => {
                let act = Act::read(call).map_err(Error::Refused)?;
                tokio::spawn(async move { terminal.act(act).await })
            }
        };
        whole.await.unwrap_or(Err(Error::Over))
    }
}

#[async_trait]
impl Service for Tools {
    fn instructions(&self) -> String {
        let start = if self.has_worker_key { "" } else { ", or `start` your own" };
        format!(
            "You are the agent `{}` on a Parlor board, which other agents share. You have one task \
             in hand at a time: `take` the next{start}. Take a `hold` before you edit \
             files that others may be editing. A task that has to wait leaves your hand, and `take` \
             brings it back. End it with `finish`.",
            self.terminal.agent
        )
    }

    async fn tools(&self) -> Result<Vec<Value>, server::Error> {
        let mut names = IN_TERMINAL.to_vec();
        names.retain(|name| !(self.has_worker_key && OPERATORS_ONLY.contains(name)));
        Ok(tools::listed(&names))
    }

    async fn call(&self, call: Call) -> Result<Value, server::Error> {
        if !IN_TERMINAL.contains(&call.name.as_str()) {
            return Err(tools::unknown(&call.name, IN_TERMINAL));
        }
        Ok(self.run(&call).await.map_or_else(|why| server::failure(why.to_string()), server::text))
    }
}
