//! The board's own verbs, as tools.

use parlor_hub::board::RESULT;
use parlor_openai::caller::{Call, Tool};
use parlor_wire::frames::{Ask, Reply, Report};
use parlor_wire::{Content, Part};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Run;
use super::actions::{Setback, read};

/// What `builtins` may list. `hold` brings `release`.
pub const BUILTINS: &[&str] = &["ask", "hold", "attach"];

#[derive(Clone, Copy)]
pub(super) enum Builtin {
    Ask,
    Hold,
    Release,
    Attach,
}

#[derive(Deserialize)]
struct Question {
    question: String,
    choices: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct Attachment {
    name: String,
    text: Option<String>,
}

impl Builtin {
    pub fn chosen(names: &[String]) -> Vec<Self> {
        let all = [
            ("ask", Self::Ask),
            ("hold", Self::Hold),
            ("hold", Self::Release),
            ("attach", Self::Attach),
        ];
        let chosen = all.into_iter().filter(|(name, _)| names.iter().any(|listed| listed == name));
        chosen.map(|(_, builtin)| builtin).collect()
    }

    pub fn tool(self) -> Tool {
        let text = json!({"type": "string"});
        let (name, description, required, properties) = match self {
            Self::Ask => (
                "ask",
                "Ask whoever gave you this task a question, and get their answer. Give `choices` only if the answer must be one of them.",
                "question",
                json!({"question": text, "choices": {"type": "array", "items": text}}),
            ),
            Self::Hold => (
                "hold",
                "Take a named lock that all agents share, such as `repo:src/auth`, waiting if another has it. It is yours until you release it or finish.",
                "name",
                json!({"name": text}),
            ),
            Self::Release => (
                "release",
                "Give up a lock that you took with `hold`.",
                "name",
                json!({"name": text}),
            ),
            Self::Attach => (
                "attach",
                "Deliver a file with your final reply. Give the `name` of a file in this conversation, or a new name and the file's `text`.",
                "name",
                json!({"name": text, "text": text}),
            ),
        };
        let schema = json!({"type": "object", "properties": properties, "required": [required]});
        Tool { name: name.to_owned(), description: description.to_owned(), schema }
    }

    /// The hold that a call takes or releases.
    pub fn change_of_holds(call: &Call) -> Option<(Self, String)> {
        let builtin = match call.name.as_str() {
            "hold" => Self::Hold,
            "release" => Self::Release,
            _ => return None,
        };
        Some((builtin, call.parse().and_then(read::<Named>).ok()?.name))
    }
}

impl Run<'_> {
    pub(super) async fn use_builtin(
        &self,
        builtin: Builtin,
        key: &str,
        arguments: Map<String, Value>,
    ) -> Result<Vec<Part>, Setback> {
        let (report, done) = match builtin {
            Builtin::Ask => return self.ask(key, read(arguments)?).await,
            Builtin::Hold => {
                (Report::Hold { name: read::<Named>(arguments)?.name }, "You hold it.")
            }
            Builtin::Release => (
                Report::Release { name: read::<Named>(arguments)?.name },
                "You do not hold it now.",
            ),
            Builtin::Attach => (self.attachment(read(arguments)?)?, "Attached."),
        };
        self.request(report).await?;
        Ok(vec![Part::text(done)])
    }

    async fn ask(&self, key: &str, asked: Question) -> Result<Vec<Part>, Setback> {
        if asked.question.trim().is_empty() {
            Err("The question is empty.".to_owned())?;
        }
        let choices = asked.choices.filter(|choices| !choices.is_empty());
        let ask = Ask { key: key.to_owned(), text: asked.question, choices, ..Ask::default() };
        match self.request(Report::Ask(ask)).await? {
            Reply::Answered { answer } => {
                Ok([vec![Part::text(answer.text)], answer.attachments].concat())
            }
            _ => Err("Nobody answered in time.".to_owned())?,
        }
    }

    fn attachment(&self, Attachment { name, text }: Attachment) -> Result<Report, String> {
        let file = match text.filter(|text| !text.is_empty()) {
            None => self.conversation.file(&name)?.clone(),
            Some(text) => {
                let mut file = Part::new(Content::Bytes(text.into_bytes()));
                let media_type = mime_guess::from_path(&name).first_raw().unwrap_or("text/plain");
                (file.media_type, file.name) = (Some(media_type.to_owned()), Some(name));
                file.name = Some(file.file_name("file.txt"));
                file
            }
        };
        let name = file.file_name("");
        let name = if name == RESULT { format!("{name} (file)") } else { name };
        Ok(Report::Artifact { name, parts: vec![file] })
    }
}
