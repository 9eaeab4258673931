//! What a stranger sees. Each view is built up from what is safe, so a new field stays hidden.

use futures_util::{Stream, stream};
use parlor_board::{
    By, Closure, Event, Key, Question, Refusal, RefusalKind, Runner, State, Task, Transcript, What,
};
use parlor_store::{QuestionQuery, TaskQuery};
use parlor_wire as wire;

use crate::access::Seat;
use crate::door::screen;
use crate::feeds::Follower;
use crate::operator::find;
use crate::show::{self, build};
use crate::{Caller, Role, TaskItem, refusal};

const DEFAULT_PAGE: usize = 100;
const PAGE: usize = 1_000;

fn unreadable(error: parlor_store::Error) -> Refusal {
    screen(refusal(error))
}

impl Caller {
    pub async fn task(&self, id: &str) -> Result<wire::Task, Refusal> {
        self.whole(&self.own(id).await?).await
    }

    pub async fn tasks(&self, filter: &wire::Filter) -> Result<wire::TaskPage, Refusal> {
        if filter.reason.is_some() || filter.parent.is_some() || filter.thread.is_some() {
            let message = "Only an operator may filter by `reason`, `parent` or `thread`.";
            return Err(RefusalKind::Forbidden.because(message));
        }
        let limit = filter.limit.map_or(DEFAULT_PAGE, |limit| limit as usize).clamp(1, PAGE);
        let lane = Some(Task::lane_of(&self.actor, &self.actor));
        let query = TaskQuery { lane, limit: limit + 1, ..find::plain_query(filter)? };
        let found = self.hub.0.reader.tasks(query).await.map_err(unreadable)?;
        let next = (found.len() > limit).then(|| found[limit - 1].0.to_string());
        let own = found.iter().take(limit).map(|(_, task)| task).filter(|task| self.owns(task));
        Ok(wire::TaskPage { tasks: own.map(listed).collect(), next })
    }

    pub fn agents(&self) -> Vec<wire::Agent> {
        let fleet = self.hub.fleet();
        let door = |(name, path): (&String, &String)| wire::Door {
            name: name.clone(),
            url: format!("{}{path}", fleet.edge.doors_url()),
        };
        let agent = |role: &Role| {
            build!(wire::Agent {
                name: role.name.clone(),
                description: role.description.clone(),
                doors: role.doors.iter().map(door).collect(),
            })
        };
        fleet.roles.values().filter(|role| self.may_call(role)).map(agent).collect()
    }

    pub async fn questions(&self, id: &str) -> Result<Vec<wire::Question>, Refusal> {
        let task = self.own(id).await?;
        let all = self.hub.0.reader.questions(QuestionQuery::Tree(task.id), PAGE).await;
        let own = all.map_err(unreadable)?.into_iter().filter(|question| self.is_asked(question));
        Ok(own.map(|question| self.show_question(&task, question)).collect())
    }

    /// There are gaps in `seq` where events are left out.
    pub async fn events(
        &self,
        id: &str,
        mut after: u64,
        limit: Option<usize>,
    ) -> Result<Vec<wire::Event>, Refusal> {
        let (task, mut shown) = (self.own(id).await?, Vec::new());
        while shown.is_empty() {
            let page = self.hub.0.reader.events(task.id, after, limit.unwrap_or(PAGE).min(PAGE));
            let page = page.await.map_err(unreadable)?;
            let Some(last) = page.last() else { break };
            after = last.seq;
            for event in &page {
                shown.extend(self.show_event(&task, event).await?);
            }
        }
        Ok(shown)
    }

    pub async fn follow(
        &self,
        id: &str,
        after: u64,
        until_question: bool,
    ) -> Result<impl Stream<Item = TaskItem> + use<>, Refusal> {
        let (task, _seat) = (self.own(id).await?, self.hub.seat(&self.pass)?);
        let follower = Follower::new(&self.hub, task.id, after.min(task.seq));
        let following = Following { caller: self.clone(), follower, until_question, task, _seat };
        Ok(stream::unfold(Some(following), async |following| {
            let mut following = following?;
            let item = following.next().await.ok()?;
            let goes_on = matches!(item, TaskItem::Event(_));
            Some((item, goes_on.then_some(following)))
        }))
    }

    async fn whole(&self, task: &Task) -> Result<wire::Task, Refusal> {
        let open = task.questions_for(&self.actor).into_iter().take(DEFAULT_PAGE);
        let open = self.hub.records::<Question>(open.map(Key::Question)).await.map_err(screen)?;
        let events = self.hub.0.reader.conversations(vec![task.id]).await.map_err(unreadable)?;
        let transcript = Transcript::of(events.iter().flatten().filter(|it| it.seq <= task.seq));
        let mut shown = listed(task);
        shown.questions =
            open.into_iter().flatten().map(|question| self.show_question(task, question)).collect();
        shown.text = transcript.text();
        shown.artifacts = show::artifacts(transcript);
        for artifact in &shown.artifacts {
            self.share(&artifact.parts).await?;
        }
        Ok(shown)
    }

    /// Whichever task of the tree asked, it is the root's question.
    pub(super) fn show_question(&self, root: &Task, mut question: Question) -> wire::Question {
        (question.task, question.agent, question.key) =
            (root.id, root.agent.clone(), String::new());
        if let Some(Closure::Answered(answer)) = &mut question.closure {
            answer.by = self.masked(root, &answer.by);
        }
        show::question(question)
    }

    fn masked(&self, task: &Task, by: &By) -> By {
        if by.actor == self.actor { by.clone() } else { By::agent(&task.agent) }
    }

    async fn show_event(&self, task: &Task, event: &Event) -> Result<Option<wire::Event>, Refusal> {
        let is_work = matches!(
            event.what,
            What::Work(_)
                | What::StepSaved(_)
                | What::ChildStarted { .. }
                | What::ChildEnded { .. }
        );
        let shows_work = || self.hub.fleet().roles.get(&task.agent).is_some_and(|it| it.show_work);
        if !(event.is_for_caller() || is_work && shows_work()) {
            return Ok(None);
        }
        let mut event = Event { by: self.masked(task, &event.by), ..event.clone() };
        match &mut event.what {
            What::TurnStarted(runner) => {
                *runner = Runner { name: task.agent.clone(), version: None, local: false };
            }
            What::Asked { agent, .. } => agent.clone_from(&task.agent),
            What::Ended(end) => end.fault = None,
            _ => {}
        }
        let shown = show::event(&event);
        self.share(&shown.parts).await?;
        Ok(Some(shown))
    }
}

fn is_asking(task: &Task) -> bool {
    task.state() == State::Waiting && !task.questions.for_caller.is_empty()
}

fn listed(task: &Task) -> wire::Task {
    let question = || {
        build!(wire::Reason {
            kind: "question".to_owned(),
            text: "waits for your answer".to_owned()
        })
    };
    let mut shown = show::outside_of(task);
    shown.reason = is_asking(task).then(question);
    shown
}

struct Following {
    caller: Caller,
    follower: Follower,
    until_question: bool,
    /// The task as last read. The stream ends once its events up to then have all been given.
    task: Task,
    _seat: Seat,
}

impl Following {
    async fn next(&mut self) -> Result<TaskItem, Refusal> {
        let Self { caller, follower, until_question, task, .. } = self;
        loop {
            let has_stopped = !task.is_live() || (*until_question && is_asking(task));
            if has_stopped && follower.seen() >= task.seq {
                return Ok(TaskItem::Task(caller.whole(task).await?.into()));
            }
            let event = caller.pass.during(follower.next()).await?;
            if event.seq > task.seq && matches!(event.what, What::Asking(_) | What::Ended(_)) {
                *task = caller.hub.task(task.id).await?;
            }
            if let Some(shown) = caller.show_event(task, &event).await? {
                return Ok(TaskItem::Event(shown.into()));
            }
        }
    }
}
