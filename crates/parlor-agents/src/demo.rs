//! The built-in summariser: four saved steps, with a question after the second.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parlor_hub::board::words::{clip, count};
use parlor_wire::frames::{Ask, Report};
use parlor_wire::{Content, Part};

use crate::summary;
use parlor_hub::local::{Agent, LocalTurn, retry};

const LARGEST_DOCUMENT: u64 = 16 << 20;
/// Work on less text than this takes less time than handing it to another thread.
const SMALL: usize = 8 << 10;

pub(crate) struct Demo {
    pub pace: Duration,
}

#[async_trait]
impl Agent for Demo {
    async fn run(&self, turn: &LocalTurn) -> Result<Report, Report> {
        turn.stop.run_until_cancelled(self.summarise(turn)).await.unwrap_or(Err(Report::Abandon))
    }
}

impl Demo {
    async fn summarise(&self, turn: &LocalTurn) -> Result<Report, Report> {
        let progress = |text: String| turn.tell(Report::Progress { text });
        let text: Arc<str> = document(turn).await?.into();

        let (sentences, words) = turn.step("read", self.work(&text, summary::measure)).await?;
        progress(format!("Read {} in {}.", count(words, "word"), count(sentences, "sentence")))
            .await;

        let themes = turn.step("themes", self.work(&text, summary::themes)).await?;
        let leading: Vec<&str> = themes.iter().take(3).map(|theme| theme.word.as_str()).collect();
        progress(match leading[..] {
            [] => "Found no theme that stands out.".to_owned(),
            _ => format!("Found the main themes: {}.", leading.join(", ")),
        })
        .await;

        let ask = Ask {
            key: "length".to_owned(),
            text: "Short or long summary?".to_owned(),
            ..Ask::default()
        };
        let answer = turn.ask_or_suspend(ask).await?.text;
        let wanted = summary::length(&answer, sentences as usize);

        let picked = turn
            .step("pick", self.work(&text, move |text| summary::pick(text, &themes, wanted)))
            .await?;
        progress(format!("Picked {} of {}.", picked.len(), count(sentences, "sentence"))).await;

        let summary =
            turn.step("write", self.work(&text, move |text| summary::write(text, &picked))).await?;
        let length = count(summary.split_whitespace().count() as u64, "word");
        progress(format!("Wrote a summary of {length}.")).await;

        let message =
            format!("You answered \"{}\", so here it is in {length}.", clip(answer.trim(), 1_000));
        Ok(Report::Complete { result: vec![Part::text(summary)], message: Some(message) })
    }

    async fn work<T: Send + 'static>(
        &self,
        text: &Arc<str>,
        work: impl FnOnce(&str) -> T + Send + 'static,
    ) -> Result<T, Report> {
        if !self.pace.is_zero() {
            tokio::time::sleep(self.pace).await;
        }
        if text.len() < SMALL {
            return Ok(work(text));
        }
        let text = text.clone();
        tokio::task::spawn_blocking(move || work(&text))
            .await
            .map_err(|error| retry("panic", error.to_string()))
    }
}

/// The attached files or, with none, the text.
async fn document(turn: &LocalTurn) -> Result<String, Report> {
    let reject = |why: String| Report::Reject { message: Some(why) };
    let (mut files, mut room) = (Vec::new(), LARGEST_DOCUMENT);
    for part in &turn.frame.parts {
        let name = || part.file_name("The file");
        let bytes = match &part.content {
            Content::Text(_) => continue,
            Content::Bytes(bytes) => bytes.clone(),
            Content::Blob(blob) => {
                let too_large =
                    || reject(format!("I summarise at most {} MiB.", LARGEST_DOCUMENT >> 20));
                room = room.checked_sub(blob.size).ok_or_else(too_large)?;
                turn.hub.read_blob(&blob.id).await.map_err(|error| retry("blob", error.message))?
            }
            Content::Url(_) | Content::Data(_) => {
                return Err(reject(
                    "I summarise text and text files, not links or data.".to_owned(),
                ));
            }
        };
        let unreadable = |why: &dyn std::fmt::Display| {
            reject(format!("{} cannot be summarised: {why}.", name()))
        };
        if bytes.starts_with(b"%PDF-") {
            return Err(unreadable(&"it is a PDF, so send its text"));
        }
        files.push(parlor_net::text::decode(&bytes).map_err(|why| unreadable(&why))?);
    }
    let text =
        if files.is_empty() { parlor_wire::text_of(&turn.frame.parts) } else { files.join("\n\n") };
    if text.trim().is_empty() {
        return Err(reject(
            "There is nothing to summarise. Send some text, or a text file.".to_owned(),
        ));
    }
    Ok(text)
}
