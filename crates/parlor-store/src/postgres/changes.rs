//! A commit as the arguments of the function `commit_batch`.

use parlor_board::{Event, Question, Record, Task};
use serde::Serialize;
use tokio_postgres::types::ToSql;

use super::Options;
use super::rows::escape;
use crate::Result;
use crate::layout::{Origin, Standing, in_inbox, signed};
use crate::survey::Count;

pub(super) const COMMIT: &str =
    "SELECT * FROM commit_batch($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)";

/// In each list, `row` counts on from the head, and is 0 for what is listed already.
#[derive(Default)]
pub(super) struct Changes {
    pub expected_keys: Vec<String>,
    pub expected_versions: Vec<Option<i64>>,
    keys: Vec<String>,
    due_ats: Vec<Option<i64>>,
    bodies: Vec<Option<String>>,
    tasks: Vec<TaskRow>,
    questions: Vec<QuestionRow>,
    events: Vec<EventRow>,
    event_bodies: Vec<String>,
    /// The size of the bodies.
    pub bytes: usize,
}

#[derive(Serialize)]
struct TaskRow {
    row: i64,
    #[serde(flatten)]
    origin: Origin,
    #[serde(flatten)]
    standing: Standing,
    counts: Vec<Count>,
}

#[derive(Serialize)]
struct QuestionRow {
    row: i64,
    id: String,
    task: String,
    root: String,
    in_inbox: bool,
}

#[derive(Serialize)]
struct EventRow {
    row: i64,
    seq: u64,
    turn: u32,
    for_caller: bool,
    task: String,
    state: &'static str,
}

pub(super) type Arguments = Vec<Box<dyn ToSql + Send + Sync>>;

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.events.is_empty()
    }

    pub fn expect(&mut self, path: String, version: Option<u64>) {
        self.expected_keys.push(path);
        self.expected_versions.push(version.map(signed));
    }

    /// None deletes the record.
    pub fn write(&mut self, path: String, record: Option<&Record>) -> Result<()> {
        let body = record.map(serde_json::to_string).transpose()?;
        self.bytes += body.as_ref().map_or(0, String::len);
        self.keys.push(path);
        self.due_ats.push(record.and_then(Record::due_at).map(|time| time.0));
        self.bodies.push(body);
        Ok(())
    }

    pub fn list_task(&mut self, row: i64, task: &Task) {
        let mut origin = Origin::of(task);
        (origin.agent, origin.lane) = (escape(&origin.agent), escape(&origin.lane));
        origin.title = escape(&origin.title);
        // A task is listed when its standing changes, so only once after it has ended.
        let escaped = |count: Count| Count { source: escape(&count.source), ..count };
        let counts = Count::of(task).into_iter().map(escaped).collect();
        self.tasks.push(TaskRow { row, origin, standing: Standing::of(task), counts });
    }

    pub fn list_question(&mut self, row: i64, question: &Question) {
        self.questions.push(QuestionRow {
            row,
            id: question.id.to_string(),
            task: question.task.to_string(),
            root: question.root.to_string(),
            in_inbox: in_inbox(question),
        });
    }

    pub fn append(&mut self, row: i64, event: &Event) -> Result<()> {
        let body = serde_json::to_string(event)?;
        self.bytes += body.len();
        self.event_bodies.push(body);
        self.events.push(EventRow {
            row,
            seq: event.seq,
            turn: event.turn,
            for_caller: event.is_for_caller(),
            task: event.task.to_string(),
            state: event.state.as_str(),
        });
        Ok(())
    }

    /// The parameters of [`COMMIT`].
    pub fn arguments(self, version: u64, options: &Options) -> Result<Arguments> {
        Ok(vec![
            Box::new(self.expected_keys),
            Box::new(self.expected_versions),
            Box::new(signed(version)),
            Box::new(self.keys),
            Box::new(self.due_ats),
            Box::new(self.bodies),
            Box::new(serde_json::to_string(&self.tasks)?),
            Box::new(serde_json::to_string(&self.questions)?),
            Box::new(serde_json::to_string(&self.events)?),
            Box::new(self.event_bodies),
            Box::new(options.node.clone()),
            Box::new(options.notify),
        ])
    }
}

pub(super) fn borrow(arguments: &Arguments) -> Vec<&(dyn ToSql + Sync)> {
    arguments.iter().map(|argument| argument.as_ref() as _).collect()
}
