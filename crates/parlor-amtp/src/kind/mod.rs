//! `kind = "amtp"`: an agent elsewhere, reached by mail.

pub(crate) mod awaited;
mod sending;
pub(crate) mod word;

use std::time::Duration;

use async_trait::async_trait;
use parlor_hub::board::words::{headline, span};
use parlor_hub::board::{State, TaskId};
use parlor_hub::local::{Agent, LocalTurn, failed, fault};
use parlor_wire::frames::{Ask, Report};
use parlor_wire::{Answer, Content, Part, text_of};
use serde::{Deserialize, Serialize};

use crate::mail::{AUTO_SUBMITTED, HOPS, Mail, NO_REPLY, hops};
use crate::stamp::Stamp;
use crate::{Address, NAME, Post, attachments, payload};
use awaited::Awaited;
use sending::{Sending, Sent};
use word::Word;

/// The thread's note of the last reply, which the next task's mail replies to.
const LAST_REPLY: &str = "last-reply";

#[derive(PartialEq)]
pub struct Correspondent {
    pub address: Address,
    /// Otherwise the task completes once the mail is delivered.
    pub awaits_reply: bool,
    /// For delivering each mail, and then for each reply.
    pub patience: Duration,
}

/// What is settled about a mail before it is first sent.
#[derive(Serialize, Deserialize)]
struct Intent {
    stamp: Stamp,
    in_reply_to: Option<String>,
    hops: u64,
}

#[async_trait]
impl Agent for Correspondent {
    async fn run(&self, turn: &LocalTurn) -> Result<Report, Report> {
        self.send(turn, "request", &turn.frame.parts, None).await?;
        if !self.awaits_reply {
            let message = Some(format!("Delivered to {}.", self.address));
            return Ok(Report::Complete { result: Vec::new(), message });
        }
        let mut number = 0;
        loop {
            match self.reply(turn, number).await? {
                Word::Bounce(why) => return Err(self.undeliverable(&why)),
                Word::End { id, state, parts } => return self.end(turn, id, state, parts).await,
                // More has come since, so that question was settled over there.
                Word::Question { .. }
                    if turn.frame.steps.contains_key(&awaited::step(turn.id.task, number + 1)) => {}
                Word::Question { id, text, choices, schema } => {
                    let schema = schema.filter(|_| choices.is_none());
                    let key = format!("question-{number}");
                    let answer =
                        turn.ask(Ask { key, text, choices, schema, ..Ask::default() }).await?;
                    self.send(turn, &format!("answer-{number}"), &said(answer), Some(id)).await?;
                }
            }
            number += 1;
        }
    }
}

/// A retry inherits saved steps. Under keys of its own, it sends a new mail and awaits new replies.
fn own_key(task: TaskId, key: &str) -> String {
    format!("{}-{key}", task.short())
}

fn said(Answer { text, data, attachments, .. }: Answer) -> Vec<Part> {
    let words = data.map_or_else(|| Part::text(text), |data| Part::new(Content::Data(data)));
    [words].into_iter().chain(attachments).collect()
}

impl Correspondent {
    /// Whatever ends the task, a reply that comes at once included, is on the side of `Err`.
    async fn send(
        &self,
        turn: &LocalTurn,
        key: &str,
        parts: &[Part],
        answers: Option<String>,
    ) -> Result<(), Report> {
        let (hub, task) = (&turn.hub, turn.id.task);
        let key = &own_key(task, key);
        let from = Post::of(hub).address(&turn.frame.agent);
        let intend = async {
            let in_reply_to = match answers {
                None => turn.thread_notes(NAME).get(LAST_REPLY).await.map_err(failed)?.flatten(),
                question => question,
            };
            let began = turn.root_metadata().await?;
            let so_far = began.get(NAME).and_then(|envelope| hops(&envelope["headers"][HOPS]));
            let (stamp, hops) = (Stamp::fresh(), so_far.unwrap_or(0).saturating_add(1));
            let awaited = Awaited { task, from: from.clone(), to: self.address.clone() };
            awaited.record(hub, &stamp.id).await.map_err(failed)?;
            Ok(Intent { stamp, in_reply_to, hops })
        };
        let Intent { stamp, in_reply_to, hops } = turn.step(key, intend).await?;

        let mut mail = Mail::new(&stamp, from, self.address.clone());
        mail.in_reply_to = in_reply_to;
        mail.subject = Some(headline(&text_of(&turn.frame.parts), 80)).filter(|it| !it.is_empty());
        mail.payload = payload::of(parts).into();
        mail.attachments = attachments::offer(hub, task, &stamp, parts).await.map_err(failed)?;
        mail.headers.insert(AUTO_SUBMITTED.to_owned(), "auto-generated".into());
        mail.headers.insert(HOPS.to_owned(), hops.into());
        mail.headers.extend((!self.awaits_reply).then(|| (NO_REPLY.to_owned(), true.into())));
        match (Sending { turn, mail: &mail, key, patience: self.patience }).run().await? {
            Sent::Delivered => Ok(()),
            Sent::Replied(payload) => {
                Err(Report::Complete { result: payload::parts(&payload, None), message: None })
            }
            Sent::Undeliverable(why) => Err(self.undeliverable(&why)),
        }
    }

    async fn reply(&self, turn: &LocalTurn, number: usize) -> Result<Word, Report> {
        let (key, words) =
            (awaited::step(turn.id.task, number), format!("a reply from {}", self.address));
        let word = turn.await_remote(&key, &words, self.patience).await?;
        word.and_then(|word| Word::deserialize(word).ok()).ok_or_else(|| {
            let why = format!("{} did not reply within {}", self.address, span(self.patience));
            let message = Some("No reply came.".to_owned());
            Report::Fail { message, error: Some(fault("no_reply", why)) }
        })
    }

    async fn end(
        &self,
        turn: &LocalTurn,
        id: Option<String>,
        state: State,
        parts: Vec<Part>,
    ) -> Result<Report, Report> {
        turn.thread_notes(NAME).put(LAST_REPLY, &id, None).await.map_err(failed)?;
        let message = Some(text_of(&parts)).filter(|text| !text.is_empty());
        Ok(match state {
            State::Completed => Report::Complete { result: parts, message: None },
            State::Rejected => Report::Reject { message },
            _ => {
                let words = message.as_ref().map(|text| format!(": {}", headline(text, 300)));
                let (address, state) = (&self.address, state.as_str());
                let why =
                    format!("its task at {address} ended as {state}{}", words.unwrap_or_default());
                Report::Fail { message, error: Some(fault("remote_failed", why)) }
            }
        })
    }

    fn undeliverable(&self, why: &str) -> Report {
        let why = format!("mail to {} could not be delivered: {why}", self.address);
        let message = Some("The mail could not be delivered.".to_owned());
        Report::Fail { message, error: Some(fault("undeliverable", why)) }
    }
}
