//! What every store derives from records: where they are kept, and the columns that index them.

use parlor_board::{
    Addressee, Fingerprint, Key, Question, QuestionId, Reason, Record, State, Stored, Task, TaskId,
    ThreadId,
};
use serde::Serialize;

use crate::{Error, Result};

/// A page of events ends once it holds this many bytes.
pub(crate) const PAGE_BYTES: usize = 4 << 20;

/// Where a key's row is.
pub(crate) enum Place<'a> {
    Task(String),
    Question(String),
    Memo(String, &'static str, &'a str),
    Record(&'static str, String),
}

pub(crate) fn place(key: &Key) -> Place<'_> {
    match key {
        Key::Task(id) => Place::Task(id.to_string()),
        Key::Question(id) => Place::Question(id.to_string()),
        Key::Memo(task, kind, key) => Place::Memo(task.to_string(), kind.as_str(), key),
        Key::Thread(id) => Place::Record("thread", id.to_string()),
        Key::Receipt(id) => Place::Record("receipt", id.to_string()),
        Key::Account(id) => Place::Record("account", id.to_string()),
        Key::Hold(name) => Place::Record("hold", name.clone()),
        Key::Agent(name) => Place::Record("agent", name.clone()),
        Key::Schedule(name) => Place::Record("schedule", name.clone()),
        Key::Nodes => Place::Record("nodes", String::new()),
        Key::Bookmark(name) => Place::Record("bookmark", name.clone()),
        Key::Outbox(name) => Place::Record("outbox", name.clone()),
        Key::Note(name) => Place::Record("note", name.clone()),
        Key::Subscription(task, name) => Place::Record("subscription", format!("{task}/{name}")),
    }
}

/// The key of anything but a memo.
pub(crate) fn key_of(kind: &str, name: String) -> Result<Key> {
    Ok(match kind {
        "task" => Key::Task(parse_id(&name, TaskId::parse)?),
        "question" => Key::Question(parse_id(&name, QuestionId::parse)?),
        "thread" => Key::Thread(parse_id(&name, ThreadId::parse)?),
        "receipt" => Key::Receipt(parse_id(&name, Fingerprint::parse)?),
        "account" => Key::Account(parse_id(&name, Fingerprint::parse)?),
        "hold" => Key::Hold(name),
        "agent" => Key::Agent(name),
        "schedule" => Key::Schedule(name),
        "nodes" => Key::Nodes,
        "bookmark" => Key::Bookmark(name),
        "outbox" => Key::Outbox(name),
        "note" => Key::Note(name),
        "subscription" => {
            let (task, name) = name.split_once('/').unwrap_or_default();
            Key::Subscription(parse_id(task, TaskId::parse)?, name.to_owned())
        }
        _ => return Err(Error::Damaged(format!("`{kind}` is not a kind of record"))),
    })
}

/// The keys under `prefix` that come later than `after` lie strictly between these two.
pub(crate) fn between(prefix: String, after: String) -> (String, String) {
    // `0` is the character after the slash.
    let before = format!("{}0", prefix.trim_end_matches('/'));
    (after.max(prefix), before)
}

pub(crate) fn parse_id<T>(text: &str, parse: fn(&str) -> Option<T>) -> Result<T> {
    parse(text).ok_or_else(|| Error::Damaged(format!("`{text}` is not an id")))
}

pub(crate) fn parse_state(text: &str) -> Result<State> {
    let known = State::ALL.into_iter().find(|known| known.as_str() == text);
    known.ok_or_else(|| Error::Damaged(format!("`{text}` is not a state")))
}

pub(crate) fn parse_reason(text: Option<&str>) -> Option<Reason> {
    Reason::ALL.into_iter().find(|known| Some(known.as_str()) == text)
}

pub(crate) fn unpack<T: Stored>(record: Record) -> Result<T> {
    T::from_record(record).ok_or_else(|| Error::Damaged("a record is in the wrong place".into()))
}

/// SQL has no unsigned numbers.
pub(crate) fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// The columns of a task that never change.
#[derive(Serialize)]
pub(crate) struct Origin {
    pub id: String,
    pub agent: String,
    pub thread: String,
    pub parent: Option<String>,
    /// None for a root itself.
    pub root: Option<String>,
    pub priority: i32,
    pub lane: String,
    pub created_at: i64,
    /// In lower case, for searches.
    pub title: String,
}

impl Origin {
    pub fn of(task: &Task) -> Self {
        Self {
            id: task.id.to_string(),
            agent: task.agent.clone(),
            thread: task.thread.to_string(),
            parent: task.parent().map(|parent| parent.to_string()),
            root: task.parent().map(|_| task.root().to_string()),
            priority: task.priority,
            lane: task.lane(),
            created_at: task.created_at.0,
            title: task.title.to_lowercase(),
        }
    }
}

/// The columns of a task that change.
#[derive(PartialEq, Serialize)]
pub(crate) struct Standing {
    pub state: &'static str,
    pub reason: Option<&'static str>,
    pub since: i64,
    pub ready_at: Option<i64>,
    /// The status that its caller sees, if it came through a door.
    pub stage: Option<&'static str>,
    pub status_at: Option<i64>,
}

impl Standing {
    pub fn of(task: &Task) -> Self {
        Self {
            state: task.state().as_str(),
            reason: task.own_reason().map(Reason::as_str),
            since: task.since.0,
            ready_at: task.queue.ready_since.map(|at| at.0),
            stage: task.shown.map(|shown| shown.stage.as_str()),
            status_at: task.shown.map(|shown| shown.at.0),
        }
    }
}

pub(crate) fn in_inbox(question: &Question) -> bool {
    question.closure.is_none() && !matches!(question.addressee, Addressee::Task(_))
}
