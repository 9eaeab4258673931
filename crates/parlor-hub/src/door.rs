//! What a door may do, and what a stranger may see. Doors keep no state and make no decisions.

use parlor_board::words::clip;
use parlor_board::{
    By, Change, Command, Content, Converse, Event, Extras, Intent, Key, Message, Outcome, Part,
    QuestionId, Refusal, RefusalKind, RequestKey, Scope, Submit, Subscribe, Subscription, Task,
    TaskId, Thread, ThreadId, Transcript,
};
use parlor_store::TaskQuery;

use crate::access::Pass;
use crate::engine::queue_is_full;
use crate::feeds::Follower;
use crate::{Hub, Notes, Update, Updates, refusal};

/// One request by one caller to one agent.
#[derive(Clone)]
pub struct Visit {
    pub(crate) hub: Hub,
    pub(crate) by: By,
    pub(crate) agent: String,
    pub(crate) pass: Pass,
}

/// What a message is meant to do.
#[derive(Clone)]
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

impl Visit {
    /// A name for a new thread that nobody can guess.
    pub fn new_thread_name() -> String {
        ThreadId::from_bits(rand::random()).to_string()
    }

    /// Stores the message, and gives the task that it started or answered. A message that has an
    /// id is safe to send twice.
    pub async fn converse(&self, talk: Talk, message: Message) -> Result<Conversation, Refusal> {
        self.converse_with(talk, message, Extras::default()).await
    }

    /// The same, with the door's own records in the same commit.
    pub async fn converse_with(
        &self,
        talk: Talk,
        message: Message,
        extras: Extras,
    ) -> Result<Conversation, Refusal> {
        self.try_converse(talk, message, extras).await.map_err(screen)
    }

    /// For a protocol that carries `traceparent` in its messages.
    pub fn trace_from(&mut self, traceparent: &str) {
        if let Some(trace) = parlor_board::Trace::parse(traceparent) {
            self.pass.terms.trace = Some(trace);
        }
    }

    pub fn agent(&self) -> &str {
        &self.agent
    }

    /// The door's notes about this caller, whichever agent it calls.
    pub fn notes(&self, space: &str) -> Notes {
        self.hub.notes(&Scope::Caller(self.by.actor.clone()), space)
    }

    pub async fn subscribe(&self, task: &str, order: Subscribe) -> Result<(), Refusal> {
        let task = self.own(task).await.map_err(screen)?.id;
        self.hub.decide(Command::Subscribe(task, order)).await.map(drop).map_err(screen)
    }

    /// Those of the task's subscriptions that `courier` carries.
    pub async fn subscriptions(
        &self,
        task: &str,
        courier: &str,
    ) -> Result<Vec<Subscribe>, Refusal> {
        let task = self.own(task).await.map_err(screen)?;
        let keys = task.subscriptions.into_iter().map(|name| Key::Subscription(task.id, name));
        let found = self.hub.records::<Subscription>(keys).await.map_err(screen)?;
        let orders = found.into_iter().flatten().map(|subscription| subscription.order);
        Ok(orders.filter(|order| order.courier == courier).collect())
    }

    pub async fn unsubscribe(&self, task: &str, courier: &str, name: &str) -> Result<(), Refusal> {
        if self.subscriptions(task, courier).await?.iter().any(|order| order.name == name) {
            let task = self.own(task).await.map_err(screen)?.id;
            self.hub.decide(Command::Unsubscribe(task, name.to_owned())).await.map_err(screen)?;
        }
        Ok(())
    }

    async fn try_converse(
        &self,
        talk: Talk,
        mut message: Message,
        extras: Extras,
    ) -> Result<Conversation, Refusal> {
        let (agent, seat) = (self.agent.clone(), self.seat()?);
        let intent = match talk {
            Talk::Start { thread } => Intent::Submit(Submit { agent, thread, ..Submit::default() }),
            Talk::Continue { thread } => Intent::Continue { agent, thread },
            Talk::Answer { task, question, thread } => self.answer(&task, question, thread).await?,
        };
        self.hub.stow(&mut message.parts).await?;
        let key = message.id.clone().map(RequestKey::Loose);
        let (by, terms) = (self.by.clone(), self.pass.terms.clone());
        let request = Converse { by, intent, message, key, extras, terms };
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
            let follower = Follower::joined(&self.hub, live, accepted.seq);
            let updates = Updates::after(follower, &past, &self.pass, seat);
            return Ok(Conversation { view: View::of(&task, &past), updates });
        }
        // A new task's whole history is in the commit that was just published.
        let (mut view, mut follower) = (View::of(&task, &[]), Follower::joined(&self.hub, live, 0));
        for _ in 0..accepted.seq {
            view.transcript.apply(&*follower.next().await?);
        }
        Ok(Conversation { view, updates: Updates::after(follower, &[], &self.pass, seat) })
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
        Ok(self.join(task).await?.1)
    }

    /// The same, and every change up to now, for a protocol that can tell a stream again.
    pub async fn replay(&self, task: &str) -> Result<(Vec<Update>, Conversation), Refusal> {
        let (past, now) = self.join(task).await?;
        let update = |event: &Event| {
            Some(Update { seq: event.seq, at: event.at, change: Change::of(event)? })
        };
        Ok((past.iter().filter_map(update).collect(), now))
    }

    async fn join(&self, task: &str) -> Result<(Vec<Event>, Conversation), Refusal> {
        let task = self.own(task).await.map_err(screen)?;
        let past = self.past(&task, task.seq).await.map_err(screen)?;
        let follower = Follower::new(&self.hub, task.id, task.seq);
        let updates = Updates::after(follower, &past, &self.pass, self.seat()?);
        let view = View::of(&task, &past);
        Ok((past, Conversation { view, updates }))
    }

    pub async fn cancel(&self, task: &str) -> Result<View, Refusal> {
        let cancel =
            Command::Cancel { task: self.own(task).await.map_err(screen)?.id, by: self.by.clone() };
        self.hub.decide(cancel).await.map_err(screen)?;
        self.view(task).await
    }

    /// The newest task in one of the caller's threads.
    pub async fn latest(&self, thread: &str) -> Result<Option<TaskId>, Refusal> {
        let id = self.thread_id(thread).await?;
        let query = TaskQuery { thread: Some(id), limit: 1, ..TaskQuery::default() };
        let newest = self.hub.0.reader.tasks(query).await.map_err(refusal).map_err(screen)?;
        Ok(newest.first().map(|(_, task)| task.id))
    }

    /// The thread that the caller means by `name`, whether or not it exists.
    pub(crate) async fn thread_id(&self, name: &str) -> Result<ThreadId, Refusal> {
        if let Some(exact) = ThreadId::parse(name)
            && let Some(found) =
                self.hub.record::<Thread>(Key::Thread(exact)).await.map_err(screen)?
            && (&found.caller, &found.agent) == (&self.by.actor, &self.agent)
        {
            return Ok(exact);
        }
        Ok(ThreadId::named(&self.by.actor, &self.agent, name))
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
    pub(crate) async fn own(&self, id: &str) -> Result<Task, Refusal> {
        let found = match TaskId::parse(id) {
            Some(id) => self.hub.record::<Task>(Key::Task(id)).await?,
            None => None,
        };
        found
            .filter(|task| task.agent == self.agent && task.is_visible_to(&self.by.actor))
            .ok_or_else(|| Refusal::no_task(clip(id, 60)))
    }

    /// The events for the caller, up to and including `seq`.
    pub(crate) async fn past(&self, task: &Task, seq: u64) -> Result<Vec<Event>, Refusal> {
        let events = self.hub.0.reader.conversations(vec![task.id]).await.map_err(refusal)?;
        Ok(events.into_iter().flatten().filter(|event| event.seq <= seq).collect())
    }
}

impl Hub {
    /// For a door that is given only a task's id, and must choose the visit. It proves no right.
    pub async fn agent_of(&self, task: &str) -> Result<Option<String>, Refusal> {
        let Some(id) = TaskId::parse(task) else { return Ok(None) };
        Ok(self.record::<Task>(Key::Task(id)).await.map_err(screen)?.map(|task| task.agent))
    }
}

impl View {
    pub(crate) fn of(task: &Task, past: &[Event]) -> Self {
        let thread = task.thread_name.clone().unwrap_or_else(|| task.thread.to_string());
        Self { task: task.id, thread, transcript: Transcript::of(past) }
    }
}

/// Takes out of a refusal what is for operators alone.
pub(crate) fn screen(refusal: Refusal) -> Refusal {
    match refusal.kind {
        RefusalKind::Internal => {
            tracing::error!("{refusal}");
            refusal.kind.because("Something went wrong inside the hub.")
        }
        RefusalKind::Unavailable if refusal != queue_is_full() => {
            refusal.kind.because("The hub cannot do that just now; try again shortly.")
        }
        _ => refusal.hint(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stranger_is_told_of_a_limit_but_not_of_the_store() {
        assert!(screen(queue_is_full()).message.contains("limit of 8192 requests"));
        let away = refusal(parlor_store::Error::Unavailable("db.internal refused".to_owned()));
        assert!(!screen(away).to_string().contains("db.internal"));
    }
}
