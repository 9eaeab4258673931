//! `why`.

use jiff::{SignedDuration, Timestamp};
use parlor_sdk::Client;
use parlor_wire::{Filter, Task};

use crate::args::Format;
use crate::exit::{Outcome, Status};
use crate::ui::Stream::Out;
use crate::ui::{Line, Page, Tone, note, print_json};

const RECENT: SignedDuration = SignedDuration::from_hours(1);

pub async fn task(task: &str, format: Format) -> Outcome {
    let why = Client::new()?.why(task).await?;
    if format.json {
        print_json(&why)?;
        return Ok(Status::DONE);
    }
    let mut page = Page::new(Out);
    page.say(&why.text);
    if let Some(advice) = &why.advice {
        page.blank().say(format!("{advice}:"));
    }
    if let Some(command) = &why.command {
        page.command(command);
    }
    page.print()?;
    Ok(Status::DONE)
}

pub async fn board(format: Format) -> Outcome {
    let client = Client::new()?;
    let stalls = client.stalls().await?;
    if format.json {
        print_json(&stalls)?;
        return Ok(Status::DONE);
    }
    let mut page = Page::new(Out);
    if stalls.is_empty() {
        page.say("Nothing is stalled.");
    }
    let widest = stalls.iter().map(|stall| stall.reason.len() + 2).max().unwrap_or(0);
    for stall in &stalls {
        let reason = Tone::Alert.of(&stall.reason).pad(widest);
        let command = Tone::Active.of(stall.command.as_deref().unwrap_or_default());
        if !Out.is_terminal() {
            page.row(reason.then(&stall.text).then("  ").then(command).flatten());
            continue;
        }
        page.item(reason, &stall.text);
        if !command.is_empty() {
            page.row(Line::default().pad(widest).then(command).flatten());
        }
    }
    page.print()?;
    mention_failure(&client).await
}

/// A failed task is not stalled, but it may be the one that the reader is looking for.
async fn mention_failure(client: &Client) -> Outcome {
    let filter = Filter { state: Some("failed".to_owned()), limit: Some(1), ..Filter::default() };
    let is_news = |task: &Task| {
        let ended = task.since.parse::<Timestamp>();
        task.retried_as.is_none()
            && ended.is_ok_and(|ended| Timestamp::now().duration_since(ended) < RECENT)
    };
    if client.list(&filter).await?.tasks.iter().any(is_news) {
        let words = "Something failed in the last hour. To see what:";
        note(|page| page.say(words).command("parlor board --state failed"));
    }
    Ok(Status::DONE)
}
