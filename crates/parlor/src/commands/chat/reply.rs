//! Showing what came back, from whichever kind of agent.

use std::path::Path;

use parlor_sdk::File;
use parlor_wire::{Content, Part};
use serde_json::Value;

use crate::commands::results;
use crate::exit::Failure;
use crate::ui::{Line, Page, Stream, Tone, note, print_result};

pub enum Reply {
    Question {
        text: String,
        choices: Vec<String>,
        schema: Option<Value>,
    },
    Result {
        /// Without the text that is already on the screen.
        parts: Vec<Part>,
        files: Vec<File>,
        last_words: String,
    },
    Failed(Failure),
}

impl Reply {
    /// What the agent says goes to stdout, and all else to stderr.
    pub async fn show(self, folder: &Path) -> Result<(), Failure> {
        match self {
            Self::Failed(failure) => return Err(failure),
            Self::Question { text, choices, schema } => {
                let mut page = Page::new(Stream::Out);
                page.say(Tone::Strong.of(text));
                for (number, choice) in (1..).zip(choices) {
                    page.item(Tone::Active.of(format!("  {number}. ")), choice);
                }
                if let Some(schema) = schema {
                    page.item(
                        "  ",
                        Tone::Faint.of(format!("The answer must fit this schema: {schema}")),
                    );
                }
                return page.print();
            }
            Self::Result { parts, files, last_words } => {
                for text in parts.iter().filter_map(as_words).filter(|text| !text.trim().is_empty())
                {
                    print_result(&format!("{}\n", text.trim_end()))?;
                }
                if !last_words.is_empty() {
                    note(|page| page.say(Tone::Faint.of(last_words)));
                }
                for file in files {
                    results::make_folder(folder)?;
                    let path = results::save(&file, folder).await?;
                    let about =
                        Line::from(path.to_string_lossy()).then(results::particulars(&file));
                    note(|page| page.row(Tone::Good.of("Saved ").then(about)));
                }
            }
        }
        if Stream::Err.is_terminal() {
            note(|page| page.blank());
        }
        Ok(())
    }
}

fn as_words(part: &Part) -> Option<String> {
    match &part.content {
        Content::Text(text) | Content::Url(text) => Some(text.clone()),
        Content::Data(data) => Some(format!("{data:#}")),
        Content::Bytes(_) | Content::Blob(_) => None,
    }
}
