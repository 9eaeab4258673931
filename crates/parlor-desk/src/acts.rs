//! Doing what a tool call asks for the task in hand.

use parlor_board::words::{clip, suggest};
use parlor_wire::frames::{Reply, Report};
use parlor_wire::{Part, Question};

use crate::journal::Entry;
use crate::story::{asked, outcome, put_question};
use crate::tools::Act;
use crate::{Error, Journal, Line, Shelf};

pub(crate) enum Done {
    Said(String),
    /// The turn must end. The words go after "waits for".
    Waits(String),
}

pub(crate) struct Desk<'a> {
    pub journal: &'a mut Journal,
    pub line: &'a dyn Line,
    pub shelf: &'a Shelf,
}

const CHILDREN: &str = "the work that you handed off";

impl Desk<'_> {
    pub async fn act(&mut self, act: Act) -> Result<Done, Error> {
        match act {
            Act::Report { text } => {
                self.journal.act(self.line, Entry::Progress(text)).await?;
                Ok(Done::Said("Reported.".to_owned()))
            }
            Act::Ask { text, choices, operator } => {
                let choices = choices.filter(|choices| !choices.is_empty());
                let operator = operator.unwrap_or(false);
                self.enter(Entry::Ask { text, choices, operator }, "the answer").await
            }
            Act::HandOff { agent, text, wait } => {
                let started = self.enter(Entry::HandOff { agent, text }, CHILDREN).await?;
                if wait == Some(false) { Ok(started) } else { self.wait().await }
            }
            Act::Wait {} => self.wait().await,
            Act::Answer { question, text } => self.answer(question.trim(), text).await,
            Act::Hold { name } => {
                let words = format!("the hold `{name}`, which you do not have yet");
                self.enter(Entry::Hold(name), &words).await
            }
            Act::Release { name } => {
                let holds = self.journal.holds();
                if !holds.contains(&name.as_str()) {
                    let hint = suggest(&name, holds).unwrap_or_default();
                    let words = format!("You do not have the hold `{}`. {hint}", clip(&name, 60));
                    return Err(Error::Refused(words.trim_end().to_owned()));
                }
                self.enter(Entry::Release(name), "").await
            }
        }
    }

    async fn enter(&mut self, entry: Entry, awaited: &str) -> Result<Done, Error> {
        Ok(match self.journal.act(self.line, entry.clone()).await? {
            Reply::Pending => Done::Waits(awaited.to_owned()),
            Reply::Asked { questions } => Done::Said(put_all(&asked(questions))),
            reply => Done::Said(outcome(&entry, reply, self.line, self.shelf, &mut vec![]).await),
        })
    }

    async fn wait(&mut self) -> Result<Done, Error> {
        match self.journal.unawaited() {
            keys if keys.is_empty() => self.look_again().await,
            keys => self.enter(Entry::Wait(keys), CHILDREN).await,
        }
    }

    async fn answer(&mut self, id: &str, text: Option<String>) -> Result<Done, Error> {
        let question = id.to_owned();
        let report = match text.filter(|text| !text.is_empty()) {
            Some(text) => Report::Answer { question, parts: vec![Part::text(text)] },
            None => Report::Pass { question },
        };
        self.line.report(report).await?;
        self.look_again().await
    }

    /// Goes back to the waits that a question broke into.
    async fn look_again(&mut self) -> Result<Done, Error> {
        let waits = self.journal.standing().filter_map(|(_, entry)| match entry {
            Entry::Wait(keys) => Some(keys.clone()),
            _ => None,
        });
        let keys: Vec<String> = waits.flatten().collect();
        if keys.is_empty() {
            return Err(Error::Refused("You have not waited for any hand-off.".to_owned()));
        }
        Ok(match self.line.report(Report::Wait { keys: keys.clone() }).await? {
            Reply::Pending => Done::Waits(CHILDREN.to_owned()),
            Reply::Asked { questions } => {
                Done::Said(format!("Still open:\n\n{}", put_all(&asked(questions))))
            }
            reply => {
                let entry = Entry::Wait(keys);
                Done::Said(outcome(&entry, reply, self.line, self.shelf, &mut vec![]).await)
            }
        })
    }
}

fn put_all(questions: &[Question]) -> String {
    questions.iter().map(put_question).collect::<Vec<_>>().join("\n\n")
}
