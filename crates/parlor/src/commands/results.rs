//! Hands over what a task gave back: its text, its files, or why it has none.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use parlor_sdk::{Client, File};
use parlor_wire::frames::TaskResult;
use parlor_wire::{Content, Part, State, Task};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::args::Delivery;
use crate::exit::{Failure, Outcome, Status};
use crate::ui::{Line, Stream, Tone, harmless, note, print_result, words};

/// Makes the folder, so that a bad one is found before any work is done.
pub fn prepare(delivery: &Delivery) -> Result<(), Failure> {
    delivery.out.as_deref().map_or(Ok(()), make_folder)
}

pub fn make_folder(folder: &Path) -> Result<(), Failure> {
    fs::create_dir_all(folder).map_err(|error| {
        Failure::usage(format!("Cannot make the folder {}: {error}.", folder.display()))
    })
}

pub fn of(task: Task) -> TaskResult {
    let mut result = TaskResult::default();
    (result.task, result.agent, result.state) = (task.id, task.agent, task.state);
    (result.text, result.artifacts) = (task.text, task.artifacts);
    (result.message, result.error) = (task.message, task.error);
    result
}

/// With `--json`, stdout is left to the caller.
pub async fn deliver(client: &Client, result: &TaskResult, delivery: &Delivery) -> Outcome {
    if result.state != State::Completed {
        return Err(failure(result));
    }
    let mut parts: Vec<&Part> = result.artifacts.iter().flat_map(|it| &it.parts).collect();
    if !delivery.format.json {
        let has_text = parts.iter().filter_map(|part| part.as_text()).any(|text| !text.is_empty());
        let data = parts.extract_if(.., |part| !has_text && data_of(part).is_some());
        let json: String = data.filter_map(data_of).map(|data| format!("{data}\n")).collect();
        let text = if json.is_empty() { &result.text } else { &json };
        print_result(text)?;
        if let Some(message) = result.message.as_ref().filter(|message| *message != text) {
            let follows_result = Stream::Out.is_terminal() || !text.ends_with('\n');
            note(|page| {
                if follows_result { page.blank() } else { page }.say(Tone::Faint.of(message))
            });
        }
    }
    let saved_later = format!("parlor wait {} --out DIR", Stream::Err.id(&result.task));
    hand_over(client, parts, delivery, &saved_later).await?;
    Ok(Status::DONE)
}

fn data_of(part: &Part) -> Option<&Value> {
    if let Content::Data(data) = &part.content { Some(data) } else { None }
}

pub fn failure(result: &TaskResult) -> Failure {
    let id = Stream::Err.id(&result.task);
    let verb = match result.state {
        State::Failed => "failed".to_owned(),
        other => format!("was {other}"),
    };
    let mut causes: Vec<&str> = result.message.as_deref().into_iter().collect();
    causes.extend(result.error.as_ref().map(|fault| fault.message.as_str()));
    causes.dedup();
    let ending =
        if causes.is_empty() { ".".to_owned() } else { format!(": {}", causes.join("\n")) };
    Failure::refused(format!("Task {id} ({}) {verb}{ending}", result.agent))
        .hint(format!("See what happened with `parlor show {id}`."))
}

/// Saves the files, or says how to, and mentions whatever else the text left out.
pub async fn hand_over(
    client: &Client,
    parts: impl IntoIterator<Item = &Part>,
    delivery: &Delivery,
    how_to_save: &str,
) -> Result<(), Failure> {
    let mut has_unsaved = false;
    for part in parts {
        match (client.file(part), &delivery.out) {
            (Some(file), Some(folder)) => {
                let path = save(&file, folder).await?;
                note(|page| page.row(Tone::Good.of("Saved ").then(path.to_string_lossy())));
            }
            _ if delivery.format.json => {}
            (Some(_), None) => {
                has_unsaved = true;
                note(|page| page.row(Tone::Alert.of("Not saved: ").then(describe(client, part))));
            }
            (None, _) if matches!(part.content, Content::Url(_)) => {
                note(|page| page.row(Line::from("Link: ").then(describe(client, part))));
            }
            (None, _) if data_of(part).is_some() => {
                note(|page| page.say("There is JSON besides the text. See it with --json."));
            }
            (None, _) => {}
        }
    }
    if has_unsaved {
        note(|page| page.say("To save files, run:").command(how_to_save));
    }
    Ok(())
}

/// A part as a person reads it.
pub fn describe(client: &Client, part: &Part) -> Line {
    match (&part.content, client.file(part)) {
        (_, Some(file)) => Line::from(file.name()).then(particulars(&file)),
        (Content::Text(text) | Content::Url(text), _) => text.into(),
        (Content::Data(data), _) => format!("{data:#}").into(),
        (Content::Bytes(_) | Content::Blob(_), None) => Line::default(),
    }
}

pub fn particulars(file: &File) -> Line {
    let kind = file.media_type().map(|kind| format!("{kind}, ")).unwrap_or_default();
    Tone::Faint.of(format!(" ({kind}{})", words::size(file.size())))
}

/// Takes the first free name of `a.txt`, `a-2.txt` and so on, and only once the file is whole. A
/// file that is already there is not saved twice, since a script repeats its calls in each turn.
pub async fn save(file: &File, folder: &Path) -> Result<PathBuf, Failure> {
    let name = harmless(&file.name());
    let cannot = |error: io::Error| {
        Failure::refused(format!("Cannot save {name} in {}: {error}.", folder.display()))
    };
    let create = |path: &Path| fs::File::create_new(path);
    let mut draft: NamedTempFile =
        tempfile::Builder::new().make_in(folder, create).map_err(cannot)?;
    file.save(draft.path()).await?;
    let (stem, extension) = name.split_at(name.find('.').unwrap_or(name.len()));
    let (mut path, mut number) = (folder.join(&name), 1);
    while !is_copy(draft.path(), &path) {
        match draft.persist_noclobber(&path) {
            Ok(_) => break,
            Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => draft = taken.file,
            Err(other) => return Err(cannot(other.error)),
        }
        number += 1;
        path = folder.join(format!("{stem}-{number}{extension}"));
    }
    Ok(path)
}

fn is_copy(one: &Path, other: &Path) -> bool {
    let size = |path| fs::symlink_metadata(path).ok().filter(|it| it.is_file()).map(|it| it.len());
    size(one) == size(other) && matches!((fs::read(one), fs::read(other)), (Ok(a), Ok(b)) if a == b)
}
