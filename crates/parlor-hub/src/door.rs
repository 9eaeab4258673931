//! What a door may do, and what a stranger may see. Doors keep no state and make no decisions.

use std::sync::Arc;

use http::{HeaderMap, StatusCode, header};
use parlor_board::words::{clip, suggest};
use parlor_board::{
    Actor, By, Change, Chunk, Command, Content, Converse, Event, Intent, Key, Message, Outcome,
    Part, QuestionId, Refusal, RefusalKind, RequestKey, State, Submit, Task, TaskId, Thread,
    ThreadId, Timestamp, Transcript, What,
};
use parlor_store::TaskQuery;

use crate::feeds::Follower;
use crate::{Denied, Fleet, Hub, Principal, Role, refusal};

/// One request by one caller to one agent.
#[derive(Clone)]
pub struct Visit {
    hub: Hub,
    by: By,
    agent: String,
}

/// What a message is meant to do.
pub enum Talk {
    /// Start a task, in a new thread unless one is named.
    Start { thread: Option<String> },
    /// Answer the question that is open in the thread or, with none, start a task in it.
    Continue { thread: String },
    /// Answer a question of this task. It must be named if several are open. A thread, if one is
    /// named, must be the task's.
    Answer { task: String, question: Option<String>, thread: Option<String> },
}

pub struct Conversation {
    /// The task just after the message took effect.
    pub view: View,
    /// Everything since.
    pub updates: Updates,
}

/// A task, cut down to what its caller may see.
#[derive(Clone, Debug)]
pub struct View {
    pub task: TaskId,
    /// The caller's own name for the thread, or else its id.
    pub thread: String,
    pub transcript: Transcript,
}

#[derive(Clone, Debug)]
pub struct Update {
    pub seq: u64,
    pub at: Timestamp,
    pub change: Change,
}

pub struct Updates {
    follower: Follower,
    /// The artifacts whose last chunk has not come.
    drafts: Vec<String>,
    /// The task's completion, while those are being closed.
    held: Option<Arc<Event>>,
}

impl Updates {
    fn after(follower: Follower, past: &[Event]) -> Self {
        let mut updates = Self { follower, drafts: Vec::new(), held: None };
        past.iter().for_each(|event| updates.track(event));
        updates
    }

    /// Waits for the next change. It may be cancelled without loss.
    pub async fn next(&mut self) -> Result<Update, Refusal> {
        loop {
            let event = self.event().await?;
            let (seq, at) = (event.seq, event.at);
            // An agent that streams never says which chunk is its last, so completing says it.
            if matches!(&event.what, What::Ended(end) if end.state == State::Completed)
                && let Some(name) = self.drafts.pop()
            {
                self.held = Some(event);
                let chunk = Chunk { name, parts: Vec::new(), append: true, last: true };
                return Ok(Update { seq, at, change: Change::Artifact(chunk) });
            }
            if let Some(change) = Change::of(&event) {
                return Ok(Update { seq, at, change });
            }
        }
    }

    /// Folds changes into `view` until the task ends or asks. It may be cancelled without loss.
    pub async fn settle(&mut self, view: &mut View) -> Result<(), Refusal> {
        while !view.transcript.status.is_settled() {
            view.transcript.apply(&*self.event().await?);
        }
        Ok(())
    }

    async fn event(&mut self) -> Result<Arc<Event>, Refusal> {
        let event = match self.held.take() {
            Some(held) => held,
            None => self.follower.next().await.map_err(screen)?,
        };
        self.track(&event);
        Ok(event)
    }

    fn track(&mut self, event: &Event) {
        if let What::Artifact(chunk) = &event.what {
            self.drafts.retain(|name| *name != chunk.name);
            self.drafts.extend((!chunk.last).then(|| chunk.name.clone()));
        }
    }
}

impl Fleet {
    /// The agent behind `door`. With no name, the front agent.
    pub fn behind(&self, door: &str, agent: Option<&str>) -> Result<&Role, Denied> {
        let open = || self.roles.values().filter(|role| role.doors.contains_key(door));
        let missing = |message: String| Denied { status: StatusCode::NOT_FOUND, message };
        if let Some(name) = agent.or(self.edge.front.as_deref()) {
            return open().find(|role| role.name == name).ok_or_else(|| {
                let hint = suggest(name, open().map(|role| role.name.as_str())).unwrap_or_default();
                let words =
                    format!("No agent named `{}` answers {door} here. {hint}", clip(name, 60));
                missing(words.trim_end().to_owned())
            });
        }
        match open().collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => Err(missing(format!("No agent answers {door} here."))),
            _ => {
                let paths: Vec<&str> = open().map(|role| role.doors[door].as_str()).collect();
                Err(missing(format!(
                    "Several agents answer {door} here; use one of {}.",
                    paths.join(", ")
                )))
            }
        }
    }
}

impl Hub {
    /// The hub's address as this caller should write it, with no final slash.
    pub fn base_url(&self, headers: &HeaderMap) -> String {
        let edge = &self.fleet().edge;
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
        let asked = || host.map(|host| format!("http://{host}"));
        edge.public_url.clone().or_else(asked).unwrap_or_else(|| edge.local_url.clone())
    }

    /// Whether such a request is turned away unless it has a key.
    pub fn needs_key(&self, role: &Role, headers: &HeaderMap) -> bool {
        !role.anonymous && !self.is_local(headers)
    }

    pub fn admit(
        &self,
        door: &str,
        agent: Option<&str>,
        headers: &HeaderMap,
    ) -> Result<Visit, Denied> {
        let fleet: Arc<Fleet> = self.fleet();
        let role = fleet.behind(door, agent)?;
        let is_anonymous =
            !headers.contains_key(header::AUTHORIZATION) && !self.needs_key(role, headers);
        let actor = if is_anonymous {
            Actor::Stranger("anonymous".to_owned())
        } else if let Principal::Operator(operator) = self.authenticate(headers)? {
            operator.by.actor
        } else {
            let message = "That token is for serving an agent, not for calling one.".to_owned();
            return Err(Denied { status: StatusCode::FORBIDDEN, message });
        };
        let by = By { actor, via: Some(door.to_owned()) };
        Ok(Visit { hub: self.clone(), by, agent: role.name.clone() })
    }
}

impl Visit {
    /// A name for a new thread that nobody can guess.
    pub fn new_thread_name() -> String {
        ThreadId::from_bits(rand::random()).to_string()
    }

    /// Stores the message, and gives the task that it started or answered. A message that has an
    /// id is safe to send twice.
    pub async fn converse(&self, talk: Talk, message: Message) -> Result<Conversation, Refusal> {
        self.try_converse(talk, message).await.map_err(screen)
    }

    async fn try_converse(
        &self,
        talk: Talk,
        mut message: Message,
    ) -> Result<Conversation, Refusal> {
        let agent = self.agent.clone();
        let intent = match talk {
            Talk::Start { thread } => Intent::Submit(Submit { agent, thread, ..Submit::default() }),
            Talk::Continue { thread } => Intent::Continue { agent, thread },
            Talk::Answer { task, question, thread } => self.answer(&task, question, thread).await?,
        };
        self.hub.stow(&mut message.parts).await?;
        let key = message.id.clone().map(RequestKey::Loose);
        let request = Converse { by: self.by.clone(), intent, message, key };
        let applied = self.hub.apply(Command::Converse(request), true).await;
        let applied = applied.map_err(|refusal| match refusal.kind {
            // The task was found, so what is missing is the question that the message names.
            RefusalKind::NotFound => Refusal { kind: RefusalKind::Invalid, ..refusal },
            _ => refusal,
        })?;
        let (Outcome::Accepted(accepted), Some((task, live))) = (applied.outcome, applied.followed)
        else {
            return Err(RefusalKind::Internal.because("A message was accepted without a task."));
        };
        if accepted.repeated || accepted.question.is_some() {
            let past = self.past(&task, accepted.seq).await?;
            let updates = Updates::after(Follower::joined(&self.hub, live, accepted.seq), &past);
            return Ok(Conversation { view: View::of(&task, &past), updates });
        }
        // A new task's whole history is in the commit that was just published.
        let (mut view, mut follower) = (View::of(&task, &[]), Follower::joined(&self.hub, live, 0));
        for _ in 0..accepted.seq {
            view.transcript.apply(&*follower.next().await?);
        }
        Ok(Conversation { view, updates: Updates::after(follower, &[]) })
    }

    async fn answer(
        &self,
        task: &str,
        question: Option<String>,
        thread: Option<String>,
    ) -> Result<Intent, Refusal> {
        let task = self.own(task).await?;
        let is_its = |name: &String| {
            task.thread_name.as_ref() == Some(name) || ThreadId::parse(name) == Some(task.thread)
        };
        if let Some(other) = thread.filter(|name| !is_its(name)) {
            let message =
                format!("Task {} is not part of the conversation `{}`.", task.id, clip(&other, 60));
            return Err(RefusalKind::Invalid.because(message));
        }
        let unknown =
            |id: &str| Refusal { kind: RefusalKind::Invalid, ..Refusal::no_question(clip(id, 60)) };
        let question = question.map(|id| QuestionId::parse(&id).ok_or_else(|| unknown(&id)));
        Ok(Intent::Answer { task: task.id, question: question.transpose()? })
    }

    pub async fn view(&self, task: &str) -> Result<View, Refusal> {
        let task = self.own(task).await.map_err(screen)?;
        Ok(View::of(&task, &self.past(&task, task.seq).await.map_err(screen)?))
    }

    /// The task as it is now, and everything after that, with nothing lost in between.
    pub async fn follow(&self, task: &str) -> Result<Conversation, Refusal> {
        let task = self.own(task).await.map_err(screen)?;
        let past = self.past(&task, task.seq).await.map_err(screen)?;
        let updates = Updates::after(Follower::new(&self.hub, task.id, task.seq), &past);
        Ok(Conversation { view: View::of(&task, &past), updates })
    }

    pub async fn cancel(&self, task: &str) -> Result<View, Refusal> {
        let cancel =
            Command::Cancel { task: self.own(task).await.map_err(screen)?.id, by: self.by.clone() };
        self.hub.decide(cancel).await.map_err(screen)?;
        self.view(task).await
    }

    /// The newest task in one of the caller's threads.
    pub async fn latest(&self, thread: &str) -> Result<Option<TaskId>, Refusal> {
        let mut id = ThreadId::named(&self.by.actor, &self.agent, thread);
        if let Some(exact) = ThreadId::parse(thread)
            && let Some(found) =
                self.hub.record::<Thread>(Key::Thread(exact)).await.map_err(screen)?
            && (&found.caller, &found.agent) == (&self.by.actor, &self.agent)
        {
            id = exact;
        }
        let query = TaskQuery { thread: Some(id), limit: 1, ..TaskQuery::default() };
        let newest = self.hub.0.reader.tasks(query).await.map_err(refusal).map_err(screen)?;
        Ok(newest.first().map(|(_, task)| task.id))
    }

    /// Turns the blobs among a task's parts back into bytes, for protocols that carry files inline.
    /// They share one limit, so pass all the parts of one reply together.
    pub async fn inline(&self, mut parts: Vec<&mut Part>) -> Result<(), Refusal> {
        parts.retain(|part| matches!(part.content, Content::Blob { .. }));
        let mut files: Vec<Part> = parts.iter().map(|part| Part::clone(part)).collect();
        self.hub.inline(&mut files).await.map_err(screen)?;
        parts.into_iter().zip(files).for_each(|(part, file)| *part = file);
        Ok(())
    }

    /// Doors take whole ids only: for a caller with no key, knowing the id is the permission.
    async fn own(&self, id: &str) -> Result<Task, Refusal> {
        let found = match TaskId::parse(id) {
            Some(id) => self.hub.record::<Task>(Key::Task(id)).await?,
            None => None,
        };
        found
            .filter(|task| task.agent == self.agent && task.is_visible_to(&self.by.actor))
            .ok_or_else(|| Refusal::no_task(clip(id, 60)))
    }

    /// The events for the caller, up to and including `seq`.
    async fn past(&self, task: &Task, seq: u64) -> Result<Vec<Event>, Refusal> {
        let events = self.hub.0.reader.conversations(vec![task.id]).await.map_err(refusal)?;
        Ok(events.into_iter().flatten().filter(|event| event.seq <= seq).collect())
    }
}

impl View {
    fn of(task: &Task, past: &[Event]) -> Self {
        let thread = task.thread_name.clone().unwrap_or_else(|| task.thread.to_string());
        Self { task: task.id, thread, transcript: Transcript::of(past) }
    }
}

/// Takes out of a refusal what is for operators alone.
fn screen(refusal: Refusal) -> Refusal {
    match refusal.kind {
        RefusalKind::Internal => {
            tracing::error!("{refusal}");
            refusal.kind.because("Something went wrong inside the hub.")
        }
        RefusalKind::Unavailable => {
            refusal.kind.because("The hub cannot do that just now; try again shortly.")
        }
        _ => refusal.hint(None),
    }
}
