//! One reply as a series of beats, which each API then words in its own way.
//!
//! The beats follow from the task's events alone, so a reply can be told again, alike, by any node.

use std::collections::VecDeque;
use std::time::UNIX_EPOCH;

use parlor_hub::board::{Artifact, Change, Fingerprint, Role, State, Status};
use parlor_hub::{Update, Updates, Visit};
use serde_json::{Value, json};

use super::drafts::{Drafts, GAP, join};
use super::place::Place;
use super::{Error, files, marks};

const NOT_PASSED_ON: &str = "(The question was no longer open, so your message was not passed on.)";

pub enum Beat {
    Progress(String),
    Text(String),
    End(End),
}

pub struct End {
    /// Without the drafts that were replaced, which a stream cannot take back.
    pub text: String,
    pub status: Status,
}

pub struct Reply {
    pub model: String,
    /// In seconds.
    pub created: i64,
    /// How the task stood when the reply was opened, unless the reply was already over.
    pub pending: Option<Status>,
    ready: VecDeque<Beat>,
    source: Option<Source>,
}

struct Source {
    visit: Visit,
    place: Place,
    thread: String,
    history: Option<Fingerprint>,
    base_url: String,
    backlog: VecDeque<Update>,
    updates: Updates,
    drafts: Drafts,
    preface: Option<&'static str>,
    drafts_stay: bool,
}

impl Reply {
    /// A reply with no task behind it.
    pub fn canned(model: &str, pieces: Vec<String>) -> Self {
        let status = Status::Ended { state: State::Completed, message: None };
        let end = Beat::End(End { text: pieces.concat(), status });
        let ready = pieces.into_iter().map(Beat::Text).chain([end]).collect();
        let created = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
        Self { model: model.to_owned(), created, pending: None, ready, source: None }
    }

    /// `history` is the hash of the chat that it will become part of.
    pub async fn open(
        visit: Visit,
        place: Place,
        history: Option<Fingerprint>,
        base_url: String,
    ) -> Result<Self, Error> {
        let (mut past, now) = visit.replay(&place.task.to_string()).await?;
        let transcript = now.view.transcript;
        let backlog = past.split_off(past.partition_point(|update| update.seq <= place.number));
        let is_over = (backlog.iter())
            .any(|update| matches!(&update.change, Change::Status(status) if status.is_settled()));
        if !is_over && matches!(transcript.status, Status::Ended { .. }) {
            return Err(super::responses::not_found(&place.id("resp_")));
        }
        let opening = backlog.first().filter(|it| it.seq == place.number + 1).or(past.last());
        let created = opening.map_or(0, |update| update.at.0 / 1_000);
        let follows_message = transcript
            .history
            .iter()
            .any(|said| said.seq == place.number && said.role == Role::Caller);
        let mut source = Source {
            visit,
            place,
            thread: now.view.thread,
            history,
            base_url,
            backlog: backlog.into(),
            updates: now.updates,
            drafts: Drafts::default(),
            preface: (!follows_message).then_some(NOT_PASSED_ON),
            drafts_stay: false,
        };
        for update in past {
            if let Change::Artifact(chunk) = update.change {
                source.drafts.keep(chunk);
            }
        }
        let preface = source.preface.and_then(|words| source.drafts.say(words)).map(Beat::Text);
        let (model, pending) =
            (source.place.agent.clone(), (!is_over).then_some(transcript.status));
        Ok(Self {
            model,
            created,
            pending,
            ready: preface.into_iter().collect(),
            source: Some(source),
        })
    }

    /// Says that the client will keep all that is streamed, and never hear the final text.
    pub fn keep_drafts(&mut self) {
        self.source.iter_mut().for_each(|source| source.drafts_stay = true);
    }

    pub fn id(&self, prefix: &str) -> String {
        self.source.as_ref().map_or_else(|| format!("{prefix}chore"), |it| it.place.id(prefix))
    }

    /// Call it no more after the end, or after an error.
    pub async fn next(&mut self) -> Result<Beat, Error> {
        loop {
            if let Some(beat) = self.ready.pop_front() {
                return Ok(beat);
            }
            let source =
                self.source.as_mut().ok_or_else(|| Error::invalid("The reply is over."))?;
            let update = match source.backlog.pop_front() {
                Some(update) => update,
                None => source.updates.next().await?,
            };
            match update.change {
                Change::Artifact(chunk) => {
                    self.ready.extend(source.drafts.add(chunk).map(Beat::Text))
                }
                Change::Status(Status::Working(Some(text))) => return Ok(Beat::Progress(text)),
                Change::Status(status) if status.is_settled() => {
                    self.ready.extend(source.conclude(status).await?);
                }
                Change::Status(_) => {}
            }
        }
    }

    pub async fn end(&mut self) -> Result<End, Error> {
        loop {
            if let Beat::End(end) = self.next().await? {
                return Ok(end);
            }
        }
    }

    /// An error if the task ended and did not complete.
    pub fn check(&self, status: &Status) -> Result<(), Error> {
        match (status, &self.source) {
            (Status::Ended { state, message }, Some(source)) if *state != State::Completed => {
                Err(Error::of_task(&source.place.task.to_string(), *state, message.as_deref()))
            }
            _ => Ok(()),
        }
    }

    /// For programs, since the API has no status that means "needs an answer".
    pub fn facts(&self, status: &Status) -> Value {
        let Some(source) = &self.source else { return Value::Null };
        let question = match status {
            Status::Asking(asking) => Some(asking.question),
            _ => None,
        };
        json!({"task": source.place.task, "thread": source.thread, "question": question})
    }
}

impl Source {
    async fn conclude(&mut self, status: Status) -> Result<Vec<Beat>, Error> {
        let (is_result, mut words) = match &status {
            Status::Asking(asking) => {
                let reference = marks::reference(asking.question);
                (false, format!("{}{GAP}(ref {reference})", asking.prompt.as_text()))
            }
            Status::Ended { state: State::Completed, message } => {
                (true, message.clone().unwrap_or_default())
            }
            _ => return Ok(vec![Beat::End(End { text: String::new(), status })]),
        };
        let drafts = &self.drafts;
        let is_shown = |artifact: &Artifact| is_result || drafts.is_new(artifact);
        let (all, untold) =
            (drafts.text(is_shown), drafts.text(|it| is_result && !drafts.is_new(it)));
        let attached =
            files::describe(&self.visit, &self.place, &self.base_url, &drafts.artifacts, is_shown)
                .await?;
        if words.trim() == all.trim() {
            words = if all.is_empty() && attached.is_empty() { "Done." } else { "" }.to_owned();
        }
        let preface = self.preface.unwrap_or_default().to_owned();
        let text = join([preface, all, attached.clone(), words.clone()]);
        let rest = self.drafts.say(&join([untold, attached, words])).map(Beat::Text);

        // The client may send its next message as soon as it has this reply's last word.
        match (&status, self.history) {
            (Status::Asking(asking), _) => {
                marks::note_question(&self.visit, &self.place, asking.question).await?;
            }
            (_, Some(history)) => {
                let kept = if self.drafts_stay { &self.drafts.streamed } else { &text };
                marks::note_result(&self.visit, &self.place, history, kept).await?;
            }
            (_, None) => {}
        }
        Ok(rest.into_iter().chain([Beat::End(End { text, status })]).collect())
    }
}
