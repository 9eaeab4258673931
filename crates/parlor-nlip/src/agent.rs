//! `kind = "nlip"`: somebody else's agent.
//!
//! A task is a row of rounds, each saved as a step. A message has no id, so one that may or may not
//! have arrived is sent again only if a person says so.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use parlor_hub::board::{Content, Part, Scope, ThreadId, Work, text_of};
use parlor_hub::local::{Agent, LocalTurn, failed, fault};
use parlor_hub::{Hub, Notes, Parcel, Undelivered, shown_parts, stored_part};
use parlor_net::outbound::{Error, ErrorKind, Remote};
use parlor_wire::frames::{Ask, Report};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::NAME;
use crate::client::{Client, Heard, Memory, Standing};

/// A message is put together in memory.
const FILE_BYTES: u64 = 256 << 20;
/// How often a stranger that is still working is asked before the turn is given up.
const LOOKS_IN_TURN: u32 = 4;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

#[derive(PartialEq)]
pub struct Stranger(pub Remote);

#[async_trait]
impl Agent for Stranger {
    async fn run(&self, turn: &LocalTurn) -> Result<Report, Report> {
        let call = async {
            // The stranger would take one task's request for the answer that another owes it.
            turn.request(Report::Hold { name: format!("{NAME}:{}", turn.frame.thread) }).await?;
            let notes = turn.thread_notes(NAME);
            let memory = notes.get(&self.0.name()).await.map_err(failed)?.unwrap_or_default();
            let (remote, client) = (&self.0, Client::new(self.0.clone()));
            Call { turn, remote, client, notes, memory }.run().await
        };
        turn.stop.run_until_cancelled(call).await.unwrap_or(Err(Report::Abandon))
    }

    async fn check(&self) -> Result<(), String> {
        self.0.reach().await.map_err(|error| error.to_string())
    }

    async fn clean_up(&self, hub: &Hub, parcel: &Parcel<'_>) -> Result<(), Undelivered> {
        let thread = parcel.target["thread"].as_str().and_then(ThreadId::parse);
        let Some(thread) = thread else { return Ok(()) };
        let memory = hub.notes(&Scope::Thread(thread), NAME).get::<Memory>(&self.0.name()).await;
        let memory = memory.map_err(|refusal| Undelivered::Later(refusal.message))?;
        let is_left = |memory: &Memory| parcel.target["task"] == json!(memory.task);
        let Some(mut memory) = memory.filter(is_left) else { return Ok(()) };
        let canceled = Client::new(self.0.clone()).cancel(&mut memory).await;
        canceled.map(drop).map_err(|error| Undelivered::Later(error.to_string()))
    }
}

struct Call<'a> {
    turn: &'a LocalTurn,
    remote: &'a Remote,
    client: Client,
    notes: Notes,
    memory: Memory,
}

/// What came of a round that did not end the task. This is a stored format.
#[derive(Serialize, Deserialize)]
struct Round {
    standing: Standing,
    words: String,
}

impl Call<'_> {
    async fn run(mut self) -> Result<Report, Report> {
        let turn = self.turn;
        // A retry has a task id of its own, and so begins again.
        let key = |number: u32| format!("{}/{number}", turn.id.task.short());
        let is_saved = |number| turn.frame.steps.contains_key(&key(number));
        let mut unsaid =
            Some(turn.frame.parts.iter().cloned().map(stored_part).collect::<Vec<_>>());
        let (mut looks, mut is_opening, mut progress) = (0, true, String::new());
        for number in 0.. {
            let began = Instant::now();
            let round = self.round(key(number), unsaid.as_deref(), is_opening);
            let Round { standing, words } = turn.step(&key(number), round).await?;
            match standing {
                Standing::Asking { choices, schema } => {
                    let choices = Some(choices).filter(|choices| !choices.is_empty());
                    let ask =
                        Ask { key: key(number), text: words, choices, schema, ..Ask::default() };
                    let answer = turn.ask(ask).await?;
                    let said = answer.data.map_or(Content::Text(answer.text), Content::Data);
                    let files = answer.attachments.into_iter().map(stored_part);
                    unsaid = Some([Part::new(said)].into_iter().chain(files).collect());
                    (looks, is_opening) = (0, false);
                }
                Standing::Unsure if unsaid.is_some() => {
                    self.ask_to_repeat(key(number), &words).await?
                }
                Standing::Busy(_) if unsaid.is_some() && is_saved(number) => {}
                Standing::Busy(after) if unsaid.is_some() => {
                    let after_ms = after.map(|after| after.min(LONGEST_PAUSE).as_millis() as u64);
                    return Err(Report::Retry { error: fault("unreachable", words), after_ms });
                }
                standing => {
                    let mut awaited = format!("{} to finish", self.remote.name());
                    if standing != Standing::Working {
                        awaited += &format!(", though {words}");
                    } else if !words.is_empty() && words != progress {
                        progress = words;
                        if !is_saved(number) {
                            turn.tell(Report::Progress { text: progress.clone() }).await;
                        }
                    }
                    if !is_saved(number + 1) {
                        self.pause(&key(number), looks, began, &awaited).await?;
                    }
                    (unsaid, looks, is_opening) = (None, looks + 1, false);
                }
            }
        }
        Err(Report::Abandon)
    }

    /// Says `parts` or, with none, asks how the work is going. The task's end is the error.
    async fn round(
        &mut self,
        key: String,
        parts: Option<&[Part]>,
        is_opening: bool,
    ) -> Result<Round, Report> {
        let intent = format!("{key}/sending");
        if self.turn.frame.steps.contains_key(&intent) {
            let words = "the turn that sent it was interrupted".to_owned();
            return Ok(Round { standing: Standing::Unsure, words });
        }
        let before = self.memory.clone();
        let heard = match parts {
            Some(parts) => self.say(&key, &intent, parts, is_opening).await?,
            None => self.client.look(&mut self.memory).await.unwrap_or_else(mishap),
        };
        if self.memory != before {
            self.notes.put(&self.remote.name(), &self.memory, None).await.map_err(failed)?;
        }
        if self.memory.task != before.task && self.memory.task.is_some() {
            let target = json!({"thread": self.turn.frame.thread, "task": self.memory.task});
            self.turn.on_end(target).await?;
        }
        let Heard { standing, words, parts } = heard;
        match standing {
            Standing::Done => Err(Report::Complete { result: shown_parts(parts), message: None }),
            Standing::Rejected => Err(Report::Reject { message: None }),
            Standing::Failed => Err(fail("remote", words)),
            standing => Ok(Round { standing, words }),
        }
    }

    async fn say(
        &mut self,
        key: &str,
        intent: &str,
        parts: &[Part],
        is_opening: bool,
    ) -> Result<Heard, Report> {
        // An earlier task of this thread ended while the stranger still had its work in hand.
        if is_opening && let Err(error) = self.client.cancel(&mut self.memory).await {
            return Ok(Heard { standing: Standing::Busy(None), ..mishap(error) });
        }
        let parts = self.with_bytes(parts).await?;
        let (id, kind, name) = (key.to_owned(), "remote".to_owned(), self.remote.name());
        let work = Work { id, kind, name, input: text_of(&parts), ..Work::default() };
        self.turn.work(work.clone()).await;
        self.turn.step(intent, async { Ok(()) }).await?;
        let began = Instant::now();
        let heard = self.client.say(&mut self.memory, parts).await.unwrap_or_else(mishap);
        let output = match &heard.standing {
            Standing::Done => text_of(&heard.parts),
            Standing::Working => "Still working.".to_owned(),
            _ => heard.words.clone(),
        };
        let failed =
            !matches!(heard.standing, Standing::Done | Standing::Working | Standing::Asking { .. });
        let took_ms = began.elapsed().as_millis() as u64;
        self.turn.work(Work { output: Some(output), failed, took_ms, ..work }).await;
        Ok(heard)
    }

    async fn with_bytes(&self, parts: &[Part]) -> Result<Vec<Part>, Report> {
        let (mut parts, mut room) = (parts.to_vec(), FILE_BYTES);
        for part in &mut parts {
            let Content::Blob { id, size } = &part.content else { continue };
            room = room.checked_sub(*size).ok_or_else(|| {
                let most = FILE_BYTES >> 20;
                fail("limit", format!("a message to an NLIP agent can carry {most} MiB of files"))
            })?;
            part.content = Content::Bytes(self.turn.hub.read_blob(id).await.map_err(failed)?);
        }
        Ok(parts)
    }

    async fn ask_to_repeat(&self, key: String, why: &str) -> Result<(), Report> {
        let text = format!(
            "It is not known whether {} acted on the message: {why}. Send it again?",
            self.remote.name()
        );
        match self.turn.ask(Ask { key, text, approval: true, ..Ask::default() }).await?.text
            == "yes"
        {
            true => Ok(()),
            false => {
                Err(fail("interrupted", "the call was interrupted, and has not been repeated"))
            }
        }
    }

    /// Brief at first. After that each pause ends the turn, and is half as long again.
    async fn pause(
        &self,
        key: &str,
        looks: u32,
        began: Instant,
        words: &str,
    ) -> Result<(), Report> {
        let Some(late) = looks.checked_sub(LOOKS_IN_TURN) else {
            tokio::time::sleep(SHORTEST_PAUSE.saturating_sub(began.elapsed())).await;
            return Ok(());
        };
        let pause =
            SHORTEST_PAUSE.mul_f64(1.5_f64.powi(late.min(20) as i32 + 1)).min(LONGEST_PAUSE);
        self.turn.await_remote(&format!("{key}/pause"), words, pause).await.map(drop)
    }
}

fn mishap(error: Error) -> Heard {
    let standing = match error.kind {
        ErrorKind::Unreachable | ErrorKind::Credentials => Standing::Busy(None),
        ErrorKind::Timeout | ErrorKind::Cut => Standing::Unsure,
        _ => Standing::Failed,
    };
    Heard { standing, words: error.to_string(), parts: Vec::new() }
}

/// A stranger's complaint may quote what we sent or name its address, so it is for operators.
fn fail(code: &str, words: impl Into<String>) -> Report {
    Report::Fail { message: None, error: Some(fault(code, words)) }
}
