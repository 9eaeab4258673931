//! The hub's log, on stderr.

use std::fmt::{self, Debug};
use std::io::IsTerminal;
use std::sync::OnceLock;
use std::sync::mpsc::{self, SyncSender};

use parlor_hub::board::{Closure, Event, Task, TaskId, Trace, What};
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::metrics;

/// Lines about tasks that may wait to be written. More are dropped, and counted.
const BACKLOG: usize = 10_000;

static SETTINGS: OnceLock<Settings> = OnceLock::new();
static MILESTONES: OnceLock<SyncSender<Milestone>> = OnceLock::new();

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub is_json: bool,
    pub level: Level,
}

pub fn is_json() -> bool {
    SETTINGS.get().is_some_and(|settings| settings.is_json)
}

/// Only the first call counts.
pub fn start(settings: Settings) {
    let Settings { is_json, level } = *SETTINGS.get_or_init(|| settings);
    // Libraries may put what they send into their finer lines. The NATS client logs every retry,
    // and the bus says for itself what matters.
    let wanted = Targets::new()
        .with_default(level.min(Level::INFO))
        .with_target("parlor", level)
        .with_target("async_nats", LevelFilter::OFF);
    let has_colour = std::io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let lines = tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    let _ = match is_json {
        true => lines.event_format(Json).finish().with(wanted).try_init(),
        false => lines.with_ansi(has_colour).with_target(false).finish().with(wanted).try_init(),
    };
    if level >= if is_json { Level::INFO } else { Level::DEBUG } {
        // A thread of its own, so that a slow reader of the log never holds up a commit.
        let (sender, milestones) = mpsc::sync_channel(BACKLOG);
        std::thread::spawn(|| milestones.into_iter().for_each(Milestone::log));
        let _ = MILESTONES.set(sender);
    }
}

/// It names things, and holds none of what was said.
struct Milestone {
    event: &'static str,
    task: TaskId,
    agent: String,
    actor: String,
    door: Option<String>,
    turn: u32,
    error: Option<String>,
    span: Trace,
}

pub(crate) fn tell_of(events: &[(&Task, &Event)]) {
    let Some(sender) = MILESTONES.get() else { return };
    for milestone in events.iter().filter_map(|(task, event)| Milestone::of(task, event)) {
        if sender.try_send(milestone).is_err() {
            metrics::count(&metrics::LOG_LINES_DROPPED, &[], 1.0);
        }
    }
}

impl Milestone {
    fn of(task: &Task, event: &Event) -> Option<Self> {
        let (name, fault) = match &event.what {
            What::Submitted(_) => ("submitted", None),
            What::Asked { .. } => ("asked", None),
            What::Closed { closure: Closure::Answered(_), .. } => ("answered", None),
            What::Crashed { fault, .. } => ("crashed", Some(fault)),
            What::Ended(end) => (end.state.as_str(), end.fault.as_ref()),
            _ => return None,
        };
        Some(Self {
            event: name,
            task: task.id,
            agent: task.agent.clone(),
            actor: event.by.actor.to_string(),
            door: event.by.via.clone(),
            turn: event.turn,
            error: fault.map(|fault| fault.code.clone()),
            span: task.span(),
        })
    }

    fn log(self) {
        let Self { event, task, agent, actor, door, turn, error, span } = self;
        let (trace_id, span_id) = (format!("{:032x}", span.id), format!("{:016x}", span.span));
        tracing::info!(
            event, %task, agent, actor, door, turn, error, trace_id, span_id,
            "{agent} ({}): {event}", task.short()
        );
    }
}

/// One flat object on each line.
struct Json;

impl<S, N> FormatEvent<S, N> for Json
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        _: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &tracing::Event<'_>,
    ) -> fmt::Result {
        let mut fields = Fields(Map::new());
        fields.set("time", format!("{:.3}", jiff::Timestamp::now()));
        fields.set("level", event.metadata().level().as_str().to_lowercase());
        event.record(&mut fields);
        writeln!(writer, "{}", Value::Object(fields.0))
    }
}

struct Fields(Map<String, Value>);

impl Fields {
    fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.to_owned(), value.into());
    }
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.set(field.name(), format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value);
    }
}
