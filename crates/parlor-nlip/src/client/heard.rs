//! What a reply means.

use std::time::Duration;

use parlor_hub::board::words::clip;
use parlor_hub::board::{Content, Part, QuestionId, TaskId, text_of};
use parlor_net::outbound::{Error, ErrorKind, Remote};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Memory, Response};
use crate::contents::{Contents, take_labelled};
use crate::wire::FACTS;

/// How AG2's server marks a question.
const AG2_QUESTION: &str = "INPUT_REQUIRED";

pub struct Heard {
    pub standing: Standing,
    /// The progress, the question or the complaint.
    pub words: String,
    /// The result.
    pub parts: Vec<Part>,
}

/// NLIP itself knows only a reply and an error. The rest is read from the marks of Parlor and AG2.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Done,
    Working,
    Asking {
        choices: Vec<String>,
        schema: Option<Value>,
    },
    /// It turned the message away unread, and may take it later.
    Busy(Option<Duration>),
    /// A gateway lost touch with it.
    Unsure,
    Rejected,
    Failed,
}

/// What Parlor's door says for programs.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Facts {
    task: String,
    state: String,
    text: String,
    question: String,
    open: u64,
    choices: Value,
    schema: Option<Value>,
    status: Option<u16>,
}

impl Heard {
    pub(crate) fn of(
        response: Response,
        memory: &mut Memory,
        remote: &Remote,
    ) -> Result<Self, Error> {
        let Response { status, retry_after, contents } = response;
        let bad_status = status.filter(|status| !(200..300).contains(status));
        let read = contents.and_then(|Contents { is_error, tokens, parts, .. }| {
            memory.keep_tokens(tokens);
            Ok((is_error, parts?))
        });
        let (is_error, mut parts) = match (read, bad_status) {
            (Ok(read), _) => read,
            (Err(words), Some(_)) => (true, vec![Part::text(words)]),
            (Err(why), None) => {
                let words = format!("{} did not reply in NLIP: {why}", remote.name());
                return Err(Error::new(ErrorKind::Malformed, remote.redact(&words)));
            }
        };
        let facts = take_facts(&mut parts);
        if !facts.state.is_empty() {
            let is_live = ["working", "asking"].contains(&facts.state.as_str());
            memory.task = TaskId::parse(&facts.task).filter(|_| is_live).map(|id| id.to_string());
            let named = QuestionId::parse(&facts.question).filter(|_| facts.open > 1);
            memory.question = named.map(|id| id.to_string());
        }
        let brief = |standing, words| Ok(Self { standing, words, parts: Vec::new() });
        if is_error || bad_status.is_some() {
            let status = bad_status.or(facts.status);
            let standing = match (facts.state.as_str(), status) {
                ("rejected", _) => Standing::Rejected,
                ("", Some(401 | 403 | 408 | 429 | 503)) => Standing::Busy(retry_after),
                ("", Some(502 | 504)) => Standing::Unsure,
                _ => Standing::Failed,
            };
            let status = status.map(|status| format!(" ({status})")).unwrap_or_default();
            let words = remote.redact(complaint(&parts).trim());
            let words = format!("{} replied with an error{status}: {words}", remote.name());
            return brief(standing, clip(&words, 1_000));
        }
        let Facts { state, text, choices, schema, .. } = facts;
        let choices = parlor_net::choices::read(&choices).unwrap_or_default();
        let schema = schema.filter(|schema| schema.is_object() && choices.is_empty());
        if let Some(question) = take_labelled(&mut parts, AG2_QUESTION) {
            return brief(Standing::Asking { choices, schema }, text_of(&[question]));
        }
        match state.as_str() {
            "working" => brief(Standing::Working, text),
            "asking" => brief(Standing::Asking { choices, schema }, text),
            _ => {
                Ok(Self { standing: Standing::Done, words: String::new(), parts: distinct(parts) })
            }
        }
    }
}

fn take_facts(parts: &mut Vec<Part>) -> Facts {
    let facts = take_labelled(parts, FACTS).map(|part| part.content);
    let Some(Content::Data(facts)) = facts else { return Facts::default() };
    // Parlor's door adds this for AG2's client, which it cannot tell from others.
    take_labelled(parts, "ag2_context");
    serde_json::from_value(facts).unwrap_or_default()
}

fn complaint(parts: &[Part]) -> String {
    match (text_of(parts), parts.first().map(|part| &part.content)) {
        (text, Some(Content::Data(data))) if text.is_empty() => data.to_string(),
        (text, _) => text,
    }
}

/// Servers repeat a part's text at the top level, for clients that show nothing else.
fn distinct(mut parts: Vec<Part>) -> Vec<Part> {
    let [first, rest @ ..] = &parts[..] else { return parts };
    if first.as_text().is_some() && rest.iter().any(|part| part.as_text() == first.as_text()) {
        parts.remove(0);
    }
    parts
}
