//! Telling a harness what its task is, and what has come of the things that it did.

use parlor_board::words::{clip, headline};
use parlor_wire::frames::{ChildQuestion, Reply, Report, TaskResult, Turn};
use parlor_wire::{Part, Question};

use crate::journal::Entry;
use crate::{Error, Journal, Line, Shelf, Shelved};

/// Characters of earlier messages and results. The newest come first to it.
const ROOM: usize = 60_000;
/// Characters kept of one that finds no room.
const GIST: usize = 200;

#[derive(Default)]
pub struct Story {
    pub chapters: Vec<Chapter>,
    /// From tasks that were handed off.
    pub questions: Vec<Question>,
}

/// What came of one entry of the journal. It stays the same from turn to turn.
pub struct Chapter {
    pub number: u32,
    pub text: String,
    pub files: Vec<Shelved>,
}

impl Story {
    /// Sends the journal again, to learn how each thing stands. None if the task must still wait.
    pub async fn gather(
        journal: &Journal,
        line: &dyn Line,
        shelf: &Shelf,
    ) -> Result<Option<Self>, Error> {
        let mut story = Self::default();
        for (number, entry) in journal.standing() {
            let reply = match entry.report(number) {
                Some(Report::Progress { .. }) | None => Ok(Reply::Ok),
                Some(report) => line.report(report).await,
            };
            let mut files = Vec::new();
            let text = match reply {
                Ok(Reply::Pending) => return Ok(None),
                Ok(Reply::Asked { questions }) => {
                    story.questions.extend(asked(questions));
                    continue;
                }
                Ok(reply) => outcome(entry, reply, line, shelf, &mut files).await,
                Err(Error::Refused(why)) => format!("One thing that you did was refused: {why}"),
                Err(error) => return Err(error),
            };
            story.chapters.push(Chapter { number, text, files });
        }
        Ok(Some(story))
    }

    /// Paragraphs, of which there are none if nothing has happened.
    pub fn tell(&self) -> Vec<String> {
        let texts = self.chapters.iter().map(|chapter| chapter.text.clone()).collect();
        let mut told = section("So far:", texts);
        told.extend(self.questions.iter().map(put_question));
        told
    }
}

pub(crate) fn asked(questions: Vec<ChildQuestion>) -> Vec<Question> {
    questions.into_iter().map(|asked| asked.question).collect()
}

pub(crate) fn put_question(question: &Question) -> String {
    let form = match (&question.choices[..], &question.schema) {
        ([], None) => String::new(),
        ([], Some(schema)) => format!("\nThe answer must be JSON that fits {schema}"),
        (choices, _) => format!("\nChoices: {}", choices.join(" | ")),
    };
    let (agent, id, text) = (&question.agent, &question.id, clip(&question.text, ROOM));
    format!("{agent} asks (question {id}):\n{text}{form}\nReply with the `answer` tool.")
}

pub(crate) async fn outcome(
    entry: &Entry,
    reply: Reply,
    line: &dyn Line,
    shelf: &Shelf,
    files: &mut Vec<Shelved>,
) -> String {
    match (entry, reply) {
        (Entry::Progress(text), _) => format!("You reported: {text}"),
        (Entry::Ask { text, .. }, Reply::Answered { answer }) => {
            let parts = [vec![Part::text(answer.text)], answer.attachments].concat();
            let said = shelf.describe(line, &parts, files).await;
            format!(
                "You asked \"{}\", and {} answered: {said}",
                headline(text, GIST),
                answer.by.name
            )
        }
        (Entry::Ask { text, .. }, _) => {
            format!("You asked \"{}\", and nobody answered in time.", headline(text, GIST))
        }
        (Entry::HandOff { agent, text }, Reply::Started { task }) => {
            format!("You handed \"{}\" to {agent}, as task {task}.", headline(text, GIST))
        }
        (_, Reply::Ended { results }) => {
            let mut told = Vec::new();
            for result in &results {
                told.push(ending(result, line, shelf, files).await);
            }
            told.join("\n")
        }
        (Entry::Hold(name), _) => format!("You have the hold `{name}`."),
        (Entry::Release(name), _) => format!("You released the hold `{name}`."),
        _ => "Done.".to_owned(),
    }
}

async fn ending(
    result: &TaskResult,
    line: &dyn Line,
    shelf: &Shelf,
    files: &mut Vec<Shelved>,
) -> String {
    let mut parts: Vec<Part> =
        result.artifacts.iter().flat_map(|made| made.parts.clone()).collect();
    let why = result.error.as_ref().map(|error| &error.message);
    parts.extend(result.message.as_ref().or(why).map(Part::text));
    let made = shelf.describe(line, &parts, files).await;
    let TaskResult { agent, task, state, .. } = result;
    format!("Task {task} of {agent} ended as {state}:\n{made}")
}

/// Paragraphs that give a task to someone who knows nothing of it, or only of its thread's history.
pub async fn briefing(
    turn: &Turn,
    with_history: bool,
    line: &dyn Line,
    shelf: &Shelf,
    files: &mut Vec<Shelved>,
) -> Vec<String> {
    let (mut history, mut after) = (Vec::new(), Vec::new());
    for said in turn.history.iter().filter(|_| with_history) {
        let who = if said.role == "agent" { "You" } else { "The caller" };
        history.push(format!("{who}: {}", shelf.describe(line, &said.parts, &mut vec![]).await));
    }
    for result in &turn.after {
        after.push(ending(result, line, shelf, files).await);
    }
    let mut told = section("Earlier in this conversation:", history);
    told.extend(section("The task comes after these:", after));
    let (caller, request) = (&turn.caller, shelf.describe(line, &turn.parts, files).await);
    told.push(format!("Task {}, from {} ({}):\n{request}", turn.task, caller.name, caller.kind));
    told
}

fn section(title: &str, mut texts: Vec<String>) -> Vec<String> {
    let mut room = ROOM;
    for text in texts.iter_mut().rev() {
        let (length, kept) = (text.chars().count(), room.max(GIST));
        if length > kept {
            *text =
                format!("{} [{} more characters are left out]", clip(text, kept), length - kept);
        }
        room = room.saturating_sub(length);
    }
    if texts.is_empty() { texts } else { vec![format!("{title}\n- {}", texts.join("\n- "))] }
}
