//! What both APIs' requests have in common. Fields that an agent has no use for are ignored.

use parlor_hub::board::words::clip;
use parlor_hub::board::{Content, Fingerprint, Message, Part, Role, limits, text_of};
use serde_json::{Map, Value};

use super::Error;
use crate::data_url;

/// Characters kept of each earlier message, when they are passed on.
const EARLIER_CHARS: usize = 32_000;

pub struct Request {
    pub model: String,
    pub streams: bool,
    /// Up to and including the last reply.
    pub earlier: Vec<Said>,
    /// The user's messages since. There is at least one.
    pub new: Vec<Said>,
    pub previous: Option<String>,
    /// The caller's name for the thread.
    pub conversation: Option<String>,
    pub fingerprint: Fingerprint,
    instructions: Vec<String>,
    metadata: Map<String, Value>,
}

pub struct Said {
    pub role: Role,
    pub parts: Vec<Part>,
}

impl Request {
    /// `field` is the one that holds the messages.
    pub fn read(body: &Value, field: &'static str) -> Result<Self, Error> {
        let needs = |field: &'static str, what: &str| {
            Error::invalid(format!("`{field}` must be {what}.")).param(field)
        };
        let model = body["model"].as_str().ok_or_else(|| needs("model", "the name of an agent"))?;
        let mut instructions = Vec::from_iter(body["instructions"].as_str().map(str::to_owned));
        let mut said = match &body[field] {
            Value::String(text) if field == "input" => {
                vec![Said { role: Role::Caller, parts: vec![Part::text(text)] }]
            }
            Value::Array(items) => messages(items, &mut instructions)
                .map_err(|why| Error::invalid(why).param(field))?,
            _ => return Err(needs(field, "a list of messages")),
        };
        let replied = said.iter().rposition(|it| it.role == Role::Agent);
        let new = said.split_off(replied.map_or(0, |at| at + 1));
        let is_blank = |part: &Part| part.as_text().is_some_and(|text| text.trim().is_empty());
        if new.last().is_none_or(|last| last.parts.iter().all(is_blank)) {
            return Err(needs(field, "a conversation that ends with something from the user"));
        }
        if new.iter().map(|said| said.parts.len()).sum::<usize>() > limits::PARTS {
            return Err(needs(
                field,
                &format!("at most {} parts since the last reply", limits::PARTS),
            ));
        }
        let conversation = body["conversation"].as_str().or(body["conversation"]["id"].as_str());
        Ok(Self {
            model: model.to_owned(),
            streams: body["stream"] == true,
            earlier: said,
            new,
            previous: body["previous_response_id"].as_str().map(str::to_owned),
            conversation: conversation.map(str::to_owned),
            fingerprint: Fingerprint::of(body),
            instructions,
            metadata: body["metadata"].as_object().cloned().unwrap_or_default(),
        })
    }

    /// The last message alone. Any before it are tries that were refused, or that the thread has.
    pub fn last(&self) -> Message {
        self.message(&self.new[self.new.len() - 1..])
    }

    pub fn all_new(&self) -> Message {
        self.message(&self.new)
    }

    /// For a new thread, which knows nothing of what came before.
    pub fn with_earlier(&self) -> Message {
        let line = |said: &Said| {
            let who = if said.role == Role::Caller { "User" } else { "Assistant" };
            let has_files = said.parts.iter().any(|part| part.as_text().is_none());
            let files = if has_files { " [with files, which are left out]" } else { "" };
            format!("{who}: {}{files}", clip(&text_of(&said.parts), EARLIER_CHARS))
        };
        let mut message = self.all_new();
        if !self.earlier.is_empty() {
            let lines: Vec<String> = self.earlier.iter().map(line).collect();
            message.metadata.insert("earlier".to_owned(), lines.join("\n\n").into());
        }
        message
    }

    fn message(&self, said: &[Said]) -> Message {
        let mut metadata = self.metadata.clone();
        if !self.instructions.is_empty() {
            metadata.insert("instructions".to_owned(), self.instructions.join("\n\n").into());
        }
        Message { id: None, parts: said.iter().flat_map(|it| it.parts.clone()).collect(), metadata }
    }
}

fn messages(items: &[Value], instructions: &mut Vec<String>) -> Result<Vec<Said>, String> {
    let is_result = |item: &Value| {
        item["role"] == "tool" || item["type"].as_str().is_some_and(|it| it.ends_with("_output"))
    };
    if items.last().is_some_and(is_result) {
        return Err(
            "An agent runs its own tools and never calls yours, so it takes no results.".into()
        );
    }
    let mut said = Vec::new();
    for item in items {
        match item["role"].as_str() {
            Some("system" | "developer") => instructions.push(text_of(&parts(&item["content"])?)),
            Some("user") => said.push(Said { role: Role::Caller, parts: parts(&item["content"])? }),
            Some("assistant") => {
                said.push(Said { role: Role::Agent, parts: parts(&item["content"])? })
            }
            // Reasoning, and calls from the time when another model had the chat.
            Some("tool" | "function") => {}
            None if item["type"].as_str().is_some_and(|kind| kind != "message") => {}
            _ => {
                return Err(
                    "Each message needs a `role`: user, assistant, system or developer.".into()
                );
            }
        }
    }
    Ok(said)
}

fn parts(content: &Value) -> Result<Vec<Part>, String> {
    match content {
        Value::Null => Ok(Vec::new()),
        Value::String(text) => Ok(vec![Part::text(text)]),
        Value::Array(parts) => parts.iter().map(part).collect(),
        _ => Err("A message's `content` must be text, or a list of parts.".to_owned()),
    }
}

fn part(given: &Value) -> Result<Part, String> {
    let kind = given["type"].as_str().unwrap_or_default();
    let lacks = |field: &str| format!("A part of type `{kind}` needs `{field}`, as text.");
    let text =
        |holder: &Value, field| holder[field].as_str().map(Part::text).ok_or_else(|| lacks(field));
    // Chat Completions nests what Responses has flat.
    let inner = if given[kind].is_object() { &given[kind] } else { given };
    let source = |fields: &[&str]| match fields.iter().find_map(|field| inner[field].as_str()) {
        Some(source) => file(source, inner["filename"].as_str()),
        None if inner["file_id"].is_string() => {
            Err("This hub has no uploads, so send the file itself in place of `file_id`."
                .to_owned())
        }
        None => Err(lacks(fields[0])),
    };
    match kind {
        "text" | "input_text" | "output_text" => text(given, "text"),
        "refusal" => text(given, "refusal"),
        "image_url" => source(&["url", "image_url"]).map(named),
        "input_image" => source(&["image_url"]).map(named),
        "file" | "input_file" => source(&["file_data", "file_url"]),
        "input_audio" => {
            let format = inner["format"].as_str().unwrap_or("wav");
            let media_type = mime_guess::from_ext(format).first_raw().map(str::to_owned);
            Ok(Part { media_type, name: Some(format!("audio.{format}")), ..source(&["data"])? })
        }
        _ => Err(format!("There is no part of type `{}`.", clip(kind, 60))),
    }
}

/// A picture comes with no name, and programs go by the extension.
fn named(picture: Part) -> Part {
    let format = picture.media_type.as_deref().and_then(|it| it.split(['/', '+', ';']).nth(1));
    Part { name: format.map(|format| format!("image.{format}")), ..picture }
}

/// A link is passed on as a link; the door fetches nothing.
fn file(source: &str, name: Option<&str>) -> Result<Part, String> {
    let (media_type, content) =
        match source.starts_with("https://") || source.starts_with("http://") {
            true => (None, Content::Url(source.to_owned())),
            false => data_url::decode(source)
                .map(|(media_type, bytes)| (media_type, Content::Bytes(bytes)))
                .ok_or("A file must be base64, a data URL in base64, or an http(s) URL.")?,
        };
    let guessed = || Some(mime_guess::from_path(name?).first_raw()?.to_owned());
    let (media_type, name) = (media_type.or_else(guessed), name.map(str::to_owned));
    Ok(Part { media_type, name, ..Part::new(content) })
}
