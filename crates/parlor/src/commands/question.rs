//! Showing questions, and answering them.

use parlor_sdk::Client;
use parlor_sdk::client::Update;
use parlor_wire::{Question, Task};

use super::input;
use crate::args::Format;
use crate::exit::{Failure, Outcome, Status};
use crate::ui::{Keyboard, Line, Page, Stream, Tone, note, print_json, words};

pub async fn answer(to: &str, text: String, format: Format) -> Outcome {
    let from_stdin = text == "-";
    let text = input::text(text)?;
    let text = if from_stdin { text.trim_end_matches('\n') } else { &text };
    let question = Client::new()?.answer(to, text).await?;
    if format.json {
        print_json(&question)?;
    } else {
        let taken = question.answer.as_ref().map_or(text, |answer| &answer.text);
        let said = format!(" {}: {}", question.agent, parlor_board::words::headline(taken, 60));
        note(|page| {
            page.say(Tone::Good.of("Answered").then(said))
                .say("To follow the task:")
                .command(&format!("parlor wait {}", Stream::Err.id(&question.task)))
        });
    }
    Ok(Status::DONE)
}

/// The open questions that no ancestor of the asker is about to answer.
pub fn for_people(task: &Task) -> impl Iterator<Item = &Question> {
    task.questions.iter().filter(|question| !question.to.starts_with("task "))
}

/// Says how to answer later. `was_shown` is true if the first question is already on the screen.
pub fn leave_open(task: &Task, was_shown: bool) {
    note(|page| {
        for (index, question) in for_people(task).enumerate() {
            if index > 0 || !was_shown {
                pose(page, question);
            }
        }
        page.say("The task waits for an answer. To give it, and then follow the task:");
        let id = Stream::Err.id(&task.id);
        for question in for_people(task) {
            let to = if task.questions.len() == 1 { &task.id } else { &question.id };
            page.command(&answer_command(&Stream::Err.id(to), question));
        }
        page.command(&format!("parlor wait {id}"))
    });
}

pub fn answer_command(id: &str, question: &Question) -> String {
    let placeholder = if question.choices.is_empty() { "ANSWER" } else { "CHOICE" };
    format!("parlor answer {id} {placeholder}")
}

fn pose<'a>(page: &'a mut Page, question: &Question) -> &'a mut Page {
    let verb = match (question.approval, question.auth) {
        (true, _) => "asks for approval",
        (_, true) => "asks for authorization",
        _ => "asks",
    };
    page.say(
        Tone::Alert.of(format!("{} {verb}: ", question.agent)).add(Tone::Strong, &question.text),
    );
    terms(page, question, "  ")
}

/// What an answer must fit, and by when.
pub fn terms<'a>(page: &'a mut Page, question: &Question, indent: &str) -> &'a mut Page {
    for (number, choice) in (1..).zip(&question.choices) {
        page.item(Tone::Active.of(format!("{indent}{number}. ")), choice);
    }
    if let Some(schema) = &question.schema {
        page.item(indent, Tone::Faint.of(format!("The answer must fit this schema: {schema}")));
    }
    if let Some(deadline) = &question.deadline {
        let when = page.stream().when(deadline);
        page.item(indent, Tone::Faint.of(format!("Expires: {when}")));
    }
    page
}

/// Asks until the question is closed, here or elsewhere. False if the person gave up with Ctrl-D.
pub async fn prompt(
    client: &Client,
    task: &Task,
    question: &Question,
    keyboard: &mut Keyboard,
) -> Result<bool, Failure> {
    note(|page| pose(page, question));
    let closing = closed(client, task, &question.id);
    tokio::pin!(closing);
    loop {
        let typed = tokio::select! {
            typed = keyboard.prompt() => typed,
            how = &mut closing => {
                keyboard.discard_typing();
                let how = how?;
                note(|page| page.blank().say(how));
                return Ok(true);
            }
        };
        let Some(typed) = typed else {
            note(|page| page.blank());
            return Ok(false);
        };
        if typed.is_empty() {
            continue;
        }
        let Err(error) = client.answer(&question.id, typed).await else { return Ok(true) };
        let is_closed = match error.code() {
            Some("unfit") => false,
            Some("closed" | "ended") => true,
            _ => return Err(error.into()),
        };
        note(|page| page.say(Tone::Alert.of(error.to_string())));
        if is_closed {
            return Ok(true);
        }
    }
}

/// Waits until the question is no longer open, and says what became of it.
async fn closed(client: &Client, task: &Task, id: &str) -> Result<Line, Failure> {
    let mut updates = client.follow(&task.id).after(task.seq).until_end();
    while let Some(update) = updates.next().await? {
        let Update::Event(event) = update else { continue };
        if event.question.as_deref() == Some(id)
            && matches!(event.kind.as_str(), "answered" | "expired" | "withdrawn")
        {
            break;
        }
    }
    let asked = client.questions(&task.id).await?;
    Ok(asked.iter().find(|question| question.id == id).map(fate).unwrap_or_default())
}

/// What became of a question.
pub fn fate(question: &Question) -> Line {
    match (&question.answer, question.state.as_str()) {
        (Some(answer), _) => Tone::Good
            .of("Answered")
            .then(format!(" by {}: ", words::actor(&answer.by)))
            .add(Tone::Strong, &answer.text),
        (None, "open") => Tone::Alert.of("Open").then(format!(", for {}.", question.to)),
        (None, "expired") => Tone::Bad.of("It expired with no answer."),
        (None, state) => Tone::Faint.of(format!("It was {state}.")),
    }
}
