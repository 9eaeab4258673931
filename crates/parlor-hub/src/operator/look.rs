//! Reading the board.

use std::collections::BTreeSet;

use parlor_board::{
    Key, Question, Reason, Refusal, ScheduleState, Serving, State, Task, TaskId, Transcript,
};
use parlor_store::{QuestionQuery, Tally, TaskQuery};
use parlor_wire as wire;

use super::{Operator, PAGE};
use crate::show::{self, Standing, Standings, build};
use crate::{Role, refusal, time};

const DEFAULT_PAGE: usize = 100;
const QUESTIONS_ON_A_TASK: usize = 100;

impl Operator {
    pub async fn task(&self, id: &str) -> Result<wire::Task, Refusal> {
        self.whole_by_id(self.task_id(id).await?).await
    }

    pub(super) async fn whole_by_id(&self, id: TaskId) -> Result<wire::Task, Refusal> {
        self.whole(self.hub.task(id).await?).await
    }

    /// The task with its open questions and its artifacts.
    pub(super) async fn whole(&self, task: Task) -> Result<wire::Task, Refusal> {
        let open = task.questions_for(&self.by.actor).into_iter().take(QUESTIONS_ON_A_TASK);
        let questions = self.hub.records::<Question>(open.map(Key::Question)).await?;
        let events = self.hub.0.reader.conversations(vec![task.id]).await.map_err(refusal)?;
        let transcript =
            Transcript::of(events.iter().flatten().filter(|event| event.seq <= task.seq));
        let mut shown =
            show::task(&task, &self.hub.standings_for(std::slice::from_ref(&task)).await?);
        shown.questions = questions.into_iter().flatten().map(show::question).collect();
        shown.text = transcript.text();
        shown.artifacts = show::artifacts(transcript);
        Ok(shown)
    }

    pub(super) async fn listed(&self, tasks: &[Task]) -> Result<Vec<wire::Task>, Refusal> {
        let standings = self.hub.standings_for(tasks).await?;
        Ok(tasks.iter().map(|task| show::task(task, &standings)).collect())
    }

    pub async fn tasks(&self, filter: &wire::Filter) -> Result<wire::TaskPage, Refusal> {
        let limit = filter.limit.map_or(DEFAULT_PAGE, |limit| limit as usize).clamp(1, PAGE);
        let query = TaskQuery { limit: limit + 1, ..self.query(filter).await? };
        let found = self.hub.0.reader.tasks(query).await.map_err(refusal)?;
        let next = (found.len() > limit).then(|| found[limit - 1].0.to_string());
        let tasks: Vec<Task> = found.into_iter().take(limit).map(|(_, task)| task).collect();
        Ok(wire::TaskPage { tasks: self.listed(&tasks).await?, next })
    }

    pub async fn tree(&self, id: &str) -> Result<Vec<wire::Task>, Refusal> {
        let root = self.hub.task(self.task_id(id).await?).await?.root();
        let query = TaskQuery {
            root: Some(root),
            oldest_first: true,
            limit: PAGE - 1,
            ..TaskQuery::default()
        };
        let mut tasks = vec![self.hub.task(root).await?];
        tasks.extend(
            self.hub
                .0
                .reader
                .tasks(query)
                .await
                .map_err(refusal)?
                .into_iter()
                .map(|(_, task)| task),
        );
        self.listed(&tasks).await
    }

    pub async fn events(
        &self,
        id: &str,
        after: u64,
        limit: Option<usize>,
    ) -> Result<Vec<wire::Event>, Refusal> {
        let task = self.hub.task(self.task_id(id).await?).await?;
        let events =
            self.hub.0.reader.events(task.id, after, limit.unwrap_or(PAGE).min(PAGE)).await;
        Ok(events.map_err(refusal)?.iter().map(show::event).collect())
    }

    pub async fn questions(&self, id: &str) -> Result<Vec<wire::Question>, Refusal> {
        let task = self.hub.task(self.task_id(id).await?).await?;
        self.find_questions(match task.root() {
            root if root == task.id => QuestionQuery::Tree(root),
            root => QuestionQuery::Task { root, task: task.id },
        })
        .await
    }

    pub async fn inbox(&self) -> Result<Vec<wire::Question>, Refusal> {
        self.find_questions(QuestionQuery::Inbox).await
    }

    async fn find_questions(&self, query: QuestionQuery) -> Result<Vec<wire::Question>, Refusal> {
        let found = self.hub.0.reader.questions(query, PAGE).await.map_err(refusal)?;
        Ok(found.into_iter().map(show::question).collect())
    }

    /// The live tasks, and how every agent stands that is configured or has any.
    pub(super) async fn census(&self) -> Result<(Vec<Tally>, Standings), Refusal> {
        let tallies = self.hub.0.reader.census().await.map_err(refusal)?;
        let mut agents: BTreeSet<String> = self.hub.fleet().roles.keys().cloned().collect();
        agents.extend(tallies.iter().map(|tally| tally.agent.clone()));
        Ok((tallies, self.hub.standings(agents.into_iter().collect()).await?))
    }

    pub async fn agents(&self) -> Result<Vec<wire::Agent>, Refusal> {
        let (tallies, standings) = self.census().await?;
        let mut agents = Vec::new();
        for (name, role) in &standings.fleet.roles {
            agents.push(self.describe(role, standings.agents.get(name), &tallies).await?);
        }
        Ok(agents)
    }

    async fn describe(
        &self,
        role: &Role,
        standing: Option<&Standing>,
        tallies: &[Tally],
    ) -> Result<wire::Agent, Refusal> {
        let fleet = self.hub.fleet();
        let base = fleet.edge.doors_url();
        let door = |(name, path): (&String, &String)| wire::Door {
            name: name.clone(),
            url: format!("{base}{path}"),
        };
        let total = |state: State| {
            let own =
                tallies.iter().filter(|tally| tally.agent == role.name && tally.state == state);
            own.map(|tally| tally.count).sum()
        };
        let mut schedules = Vec::new();
        for (name, schedule) in
            fleet.schedules.iter().filter(|(_, schedule)| schedule.agent == role.name)
        {
            let state = self.hub.record::<ScheduleState>(Key::Schedule(name.clone())).await?;
            schedules.push(wire::Schedule {
                name: name.clone(),
                cron: format!("{} ({})", schedule.timing.line, schedule.timing.zone),
                next_at: state.as_ref().map(|state| time::format(state.next_at)),
                last_task: state
                    .as_ref()
                    .and_then(|state| state.last_task)
                    .map(|id| id.to_string()),
                skipped: state.and_then(|state| state.skipped),
            });
        }
        let worker = |runner: &Serving| wire::ConnectedWorker {
            name: runner.name.clone(),
            version: runner.version.clone(),
            slots: runner.slots,
            busy: runner.busy,
        };
        let trouble = standing.map(Standing::reason).filter(|reason| *reason != Reason::Capacity);
        Ok(build!(wire::Agent {
            name: role.name.clone(),
            kind: role.kind.clone(),
            description: role.description.clone(),
            status: trouble.map_or("ready", Reason::as_str).to_owned(),
            doors: role.doors.iter().map(door).collect(),
            calls: fleet.rules.policy(&role.name).calls.clone(),
            queued: total(State::Queued),
            running: total(State::Running),
            waiting: total(State::Waiting),
            workers: standing.iter().flat_map(|standing| &standing.runners).map(worker).collect(),
            schedules: schedules,
        }))
    }
}
