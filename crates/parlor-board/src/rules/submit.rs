//! Putting a new task on the board.

use super::tx::check_room;
use super::{Ruling, Tx, budget, ending};
use crate::limits::check_name;
use crate::words::{clip, headline, suggest};
use crate::{
    Actor, By, Content, Fingerprint, Key, Lineage, Message, Part, Phase, Refusal, RefusalKind,
    Rules, Shown, Stage, Submit, Task, TaskId, Thread, ThreadId, What, limits,
};

pub(super) struct Opening<'a> {
    pub by: &'a By,
    pub submit: &'a Submit,
    pub message: &'a Message,
    pub lineage: Option<Lineage>,
}

pub(super) fn open(tx: &mut Tx<'_>, opening: Opening<'_>) -> Ruling<TaskId> {
    let Opening { by, submit, message, lineage } = opening;
    tx.rules.check_agent(&submit.agent)?;
    let mut after = submit.after.clone();
    after.sort_unstable();
    after.dedup();
    check_room(after.len().saturating_sub(1), limits::DEPENDENCIES, "dependencies for a task")?;
    tx.preload(after.iter().copied().map(Key::Task))?;
    budget::count_daily_task(tx, &submit.agent)?;

    let id = TaskId::from_bits(tx.random());
    let thread_id = open_thread(tx, &by.actor, submit)?;
    let thread = tx.thread_mut(thread_id)?;
    check_room(thread.line.len(), limits::LINE, "tasks in line for a thread")?;
    let (place, thread_name) = (thread.tasks, thread.name.clone());
    thread.tasks += 1;

    let came_by_door = by.via.as_deref().is_some_and(|via| via != "api");
    let mut task = Task {
        subscriptions: Vec::new(),
        id,
        agent: submit.agent.clone(),
        caller: by.clone(),
        title: title_of(&message.parts),
        thread: thread_id,
        thread_name,
        place,
        priority: submit.priority,
        deadline: submit.deadline,
        created_at: tx.now,
        since: tx.now,
        phase: Phase::Queued,
        seq: 0,
        due_at: None,
        progress: None,
        shown: came_by_door.then_some(Shown { stage: Stage::Submitted, at: tx.now }),
        attempts: Default::default(),
        waits: Default::default(),
        queue: Default::default(),
        questions: Default::default(),
        holds: Vec::new(),
        lineage,
        children: Default::default(),
        links: Default::default(),
        used: Default::default(),
        tree: Default::default(),
        counted: Default::default(),
        trace: None,
    };
    let mut ended = Vec::new();
    for &other in &after {
        if tx.task_for(other, by)?.is_live() {
            let dependents = &mut tx.task_mut(other)?.links.dependents;
            check_room(dependents.len(), limits::LINE, "tasks that come after one task")?;
            dependents.push(id);
            task.waits.dependencies.push(other);
            task.phase = Phase::Waiting;
        } else {
            ended.push(other);
        }
    }
    task.links.after = after;
    tx.put(Key::Task(id), task);
    tx.emit(id, by, What::Submitted(message.clone()))?;
    for other in ended {
        ending::dependency_ended(tx, id, other)?;
    }
    Ok(id)
}

impl Rules {
    pub fn check_agent(&self, name: &str) -> Result<(), Refusal> {
        if self.agents.contains_key(name) {
            return Ok(());
        }
        let message = format!("There is no agent named `{}`.", clip(name, 60));
        let hint = suggest(name, self.agents.keys().map(String::as_str));
        Err(RefusalKind::UnknownAgent.because(message).hint(hint))
    }
}

pub(super) fn check_parts(parts: &[Part]) -> Ruling {
    check_room(parts.len().saturating_sub(1), limits::PARTS, "parts in a message")
}

fn title_of(parts: &[Part]) -> String {
    let described = |part: &Part| match &part.content {
        Content::Text(text) if !text.trim().is_empty() => Some(headline(text, 80)),
        _ => part.name.as_deref().map(|name| headline(name, 80)),
    };
    parts.iter().find_map(described).unwrap_or_default()
}

fn open_thread(tx: &mut Tx<'_>, caller: &Actor, submit: &Submit) -> Ruling<ThreadId> {
    let id = match &submit.thread {
        Some(name) => thread_named(tx, caller, &submit.agent, name)?,
        None => ThreadId::from_bits(tx.random()),
    };
    if submit.thread.is_none() || tx.read::<Thread>(&Key::Thread(id))?.is_none() {
        let thread = Thread {
            agent: submit.agent.clone(),
            caller: caller.clone(),
            name: submit.thread.clone(),
            tasks: 0,
            erased: 0,
            running: None,
            line: Vec::new(),
            ready: None,
            asking: Vec::new(),
        };
        tx.put(Key::Thread(id), thread);
    }
    Ok(id)
}

/// The thread that a caller means by `name`, whether or not it exists yet.
pub(super) fn thread_named(
    tx: &Tx<'_>,
    caller: &Actor,
    agent: &str,
    name: &str,
) -> Ruling<ThreadId> {
    check_name("thread", name)?;
    if let Some(id) = ThreadId::parse(name)
        && let Some(thread) = tx.read::<Thread>(&Key::Thread(id))?
    {
        if thread.caller == *caller && thread.agent == agent {
            return Ok(id);
        }
        // A stranger must not learn that the thread exists, so for one it is just a name.
        if caller.is_operator() {
            let (short, Thread { caller, agent, .. }) = (id.short(), thread);
            let message = format!("Thread {short} is between {caller} and {agent}.");
            let hint = "Name a thread of your own with this agent, or leave it out.".to_owned();
            return Err(RefusalKind::Conflict.because(message).hint(hint).into());
        }
    }
    Ok(ThreadId::named(caller, agent, name))
}

impl ThreadId {
    /// Names are chosen by callers, so they are scoped to one caller and one agent.
    pub fn named(caller: &Actor, agent: &str, name: &str) -> Self {
        Self::from_bits(Fingerprint::of(&(caller, agent, name)).bits())
    }
}
