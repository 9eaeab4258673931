//! Writing A2A 1.0's objects. They borrow from the board's, so that nothing large is copied.

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use parlor_hub::board::{self, Change, Content, Form, QuestionId, State, TaskId, Timestamp};
use parlor_hub::{Update, View, time};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

/// The result of a send, or one event of a stream.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Event<'a> {
    Task(Task<'a>),
    StatusUpdate {
        #[serde(flatten)]
        ids: Ids<'a>,
        status: Status<'a>,
    },
    #[serde(rename_all = "camelCase")]
    ArtifactUpdate {
        #[serde(flatten)]
        ids: Ids<'a>,
        artifact: Artifact<'a>,
        append: bool,
        last_chunk: bool,
    },
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ids<'a> {
    pub task_id: TaskId,
    pub context_id: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Task<'a> {
    id: TaskId,
    context_id: &'a str,
    status: Status<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    artifacts: Vec<Artifact<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    history: Vec<Message<'a>>,
}

#[derive(Serialize)]
pub struct Status<'a> {
    state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<Message<'a>>,
    timestamp: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Artifact<'a> {
    artifact_id: &'a str,
    name: &'a str,
    parts: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Message<'a> {
    message_id: String,
    #[serde(flatten)]
    ids: Ids<'a>,
    role: &'static str,
    parts: Vec<Part<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Metadata<'a>>,
}

#[derive(Serialize)]
enum Metadata<'a> {
    #[serde(rename = "parlor")]
    Question { question: QuestionId, open: usize },
    #[serde(untagged)]
    Given(&'a Map<String, Value>),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(flatten)]
    body: Body<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    filename: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    media_type: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<&'a Map<String, Value>>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Body<'a> {
    Text(&'a str),
    Raw(#[serde(serialize_with = "as_base64")] &'a [u8]),
    Url(&'a str),
    Data(Data<'a>),
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Data<'a> {
    Choices(Vec<String>),
    Schema(&'a Value),
    #[serde(untagged)]
    Given(&'a Value),
}

pub fn task(view: &View) -> Task<'_> {
    let ids = Ids { task_id: view.task, context_id: &view.thread };
    let now = &view.transcript;
    Task {
        id: view.task,
        context_id: &view.thread,
        status: status(ids, &now.status, now.status_seq, now.status_at),
        artifacts: now.artifacts.iter().map(|each| artifact(&each.name, &each.parts)).collect(),
        history: now.history.iter().map(|each| said(ids, each)).collect(),
    }
}

pub fn update<'a>(ids: Ids<'a>, update: &'a Update) -> Event<'a> {
    match &update.change {
        Change::Status(now) => {
            Event::StatusUpdate { ids, status: status(ids, now, update.seq, update.at) }
        }
        Change::Artifact(chunk) => Event::ArtifactUpdate {
            ids,
            artifact: artifact(&chunk.name, &chunk.parts),
            append: chunk.append,
            last_chunk: chunk.last,
        },
    }
}

fn status<'a>(ids: Ids<'a>, status: &'a board::Status, seq: u64, at: Timestamp) -> Status<'a> {
    let says = |text: &'a str| from_agent(ids, seq, vec![Body::Text(text).into()]);
    let (state, message) = match status {
        board::Status::Submitted => ("TASK_STATE_SUBMITTED", None),
        board::Status::Working(progress) => ("TASK_STATE_WORKING", progress.as_deref().map(says)),
        board::Status::Asking(board::Asking { question, prompt, open }) => {
            let mut message = says(&prompt.text);
            message.parts.extend(form(&prompt.form).map(|form| Body::Data(form).into()));
            message.metadata = Some(Metadata::Question { question: *question, open: *open });
            ("TASK_STATE_INPUT_REQUIRED", Some(message))
        }
        board::Status::Ended { state, message } => (ended(*state), message.as_deref().map(says)),
    };
    Status { state, message, timestamp: time::format(at) }
}

fn ended(state: State) -> &'static str {
    match state {
        State::Completed => "TASK_STATE_COMPLETED",
        State::Canceled => "TASK_STATE_CANCELED",
        State::Rejected => "TASK_STATE_REJECTED",
        _ => "TASK_STATE_FAILED",
    }
}

/// It goes in a part, since many callers show their model nothing else.
fn form(form: &Form) -> Option<Data<'_>> {
    match form {
        Form::Free => None,
        Form::Choices(_) | Form::Approval => Some(Data::Choices(form.choices())),
        Form::Schema(schema) => Some(Data::Schema(schema)),
    }
}

/// Its id comes from its event, so that every reader is given the same one.
fn from_agent<'a>(ids: Ids<'a>, seq: u64, parts: Vec<Part<'a>>) -> Message<'a> {
    let message_id = format!("{}-{seq}", ids.task_id);
    Message { message_id, ids, role: "ROLE_AGENT", parts, metadata: None }
}

fn said<'a>(ids: Ids<'a>, said: &'a board::Said) -> Message<'a> {
    let mut message = from_agent(ids, said.seq, parts(&said.message.parts));
    if said.role == board::Role::Caller {
        message.role = "ROLE_USER";
    }
    if let Some(id) = &said.message.id {
        message.message_id.clone_from(id);
    }
    message.metadata = filled(&said.message.metadata).map(Metadata::Given);
    message
}

fn artifact<'a>(name: &'a str, content: &'a [board::Part]) -> Artifact<'a> {
    Artifact { artifact_id: name, name, parts: parts(content) }
}

/// A2A has no message or artifact without a part.
fn parts(parts: &[board::Part]) -> Vec<Part<'_>> {
    if parts.is_empty() { vec![Body::Text("").into()] } else { parts.iter().map(part).collect() }
}

fn part(part: &board::Part) -> Part<'_> {
    let body = match &part.content {
        Content::Text(text) => Body::Text(text),
        Content::Data(data) => Body::Data(Data::Given(data)),
        Content::Bytes(bytes) => Body::Raw(bytes),
        Content::Url(url) => Body::Url(url),
        // Every operation inlines its blobs first.
        Content::Blob { .. } => Body::Text("[A file is left out.]"),
    };
    Part {
        body,
        filename: part.name.as_deref(),
        media_type: part.media_type.as_deref(),
        metadata: filled(&part.metadata),
    }
}

impl<'a> From<Body<'a>> for Part<'a> {
    fn from(body: Body<'a>) -> Self {
        Self { body, filename: None, media_type: None, metadata: None }
    }
}

fn filled(metadata: &Map<String, Value>) -> Option<&Map<String, Value>> {
    Some(metadata).filter(|metadata| !metadata.is_empty())
}

fn as_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&Base64Display::new(bytes, &BASE64_STANDARD))
}
