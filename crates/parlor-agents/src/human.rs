//! A person as an agent: the task is a question in the inbox, and the answer is its result.

use async_trait::async_trait;
use parlor_hub::board::words::clip;
use parlor_wire::frames::{Ask, Report};
use parlor_wire::{Content, Part, text_of};

use parlor_hub::local::{Agent, LocalTurn};

const QUESTION_CHARS: usize = 100_000;

pub(crate) struct Human;

#[async_trait]
impl Agent for Human {
    async fn run(&self, turn: &LocalTurn) -> Result<Report, Report> {
        let parts = &turn.frame.parts;
        let mut text = clip(&text_of(parts), QUESTION_CHARS);
        for part in parts {
            match &part.content {
                Content::Text(_) => {}
                Content::Data(data) => text += &format!("\n{}", clip(&data.to_string(), 500)),
                Content::Url(url) => text += &format!("\n{}", clip(url, 500)),
                Content::Bytes(_) => text += &format!("\n[Attached: {}]", part.file_name("a file")),
                Content::Blob(blob) => {
                    text += &format!("\n[Attached: {}, blob {}]", part.file_name("a file"), blob.id)
                }
            }
        }
        let text = text.trim().to_owned();
        let answer = turn
            .ask_or_suspend(Ask { key: "reply".to_owned(), text, operator: true, ..Ask::default() })
            .await?;
        let result = [vec![Part::text(answer.text)], answer.attachments].concat();
        Ok(Report::Complete { result, message: None })
    }
}
