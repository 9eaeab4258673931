//! What the console reads beyond the API: searches, threads, holds, outlines and counts.

use std::collections::{BTreeMap, HashSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use parlor_board::{
    Actor, Key, Memo, MemoBody, MemoKind, Question, QuestionId, Refusal, State, Task, TaskId,
    Timestamp,
};
use parlor_store::{Endings, Period, TaskQuery, source_of};
use parlor_wire as wire;
use serde_json::Value;
use tokio::sync::watch;

use super::Operator;
use crate::{refusal, show, time};

/// What no index serves is looked for among this many tasks at a time.
const WINDOW: u64 = 20_000;
const SEARCH_WORDS: usize = 8;
const READS_AT_ONCE: usize = 4;
/// Live tasks that are counted among the calls under way.
const LIVE_SAMPLE: usize = 500;

/// What a search asks for beyond a filter.
#[derive(Default)]
pub struct Search {
    /// All of its words are in the task's title, in any letter case.
    pub text: String,
    pub roots_only: bool,
}

pub struct HoldStanding {
    pub name: String,
    pub holder: wire::Task,
    pub waiters: usize,
}

/// One task as its caller sees it.
pub struct Exchange {
    pub task: wire::Task,
    /// The request, progress, questions, answers, pieces of artifacts and the end.
    pub events: Vec<wire::Event>,
    pub artifacts: Vec<wire::Artifact>,
}

impl Operator {
    pub fn actor(&self) -> &Actor {
        &self.by.actor
    }

    pub fn now(&self) -> Timestamp {
        time::now()
    }

    /// Changes when any node has added events.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.hub.0.feeds.commits()
    }

    /// A page may be short, or empty, and still have a `next`.
    pub async fn search(
        &self,
        filter: &wire::Filter,
        search: &Search,
    ) -> Result<wire::TaskPage, Refusal> {
        let (reader, limit) = (&self.hub.0.reader, filter.limit.unwrap_or(100).max(1) as usize);
        let words = search.text.split_whitespace().take(SEARCH_WORDS).map(str::to_lowercase);
        let mut query = TaskQuery {
            words: words.collect(),
            roots_only: search.roots_only,
            limit: limit + 1,
            ..self.query(filter).await?
        };
        let is_unindexed =
            !query.words.is_empty() || query.roots_only || query.created_since.is_some();
        if is_unindexed && query.thread.is_none() && query.parent.is_none() {
            let newest = TaskQuery { cursor: query.cursor, limit: 1, ..TaskQuery::default() };
            let top = reader.tasks(newest).await.map_err(refusal)?.pop();
            query.above = top.and_then(|(row, _)| row.checked_sub(WINDOW));
        }
        let (floor, since) = (query.above.map(|row| row + 1), query.created_since);
        let found = reader.tasks(query).await.map_err(refusal)?;
        let next = match floor {
            _ if found.len() > limit => Some(found[limit - 1].0),
            Some(floor) => {
                let older = TaskQuery { cursor: Some(floor), limit: 1, ..TaskQuery::default() };
                let older = reader.tasks(older).await.map_err(refusal)?.pop();
                older.filter(|(_, task)| Some(task.created_at) >= since).map(|_| floor)
            }
            None => None,
        };
        let tasks: Vec<Task> = found.into_iter().take(limit).map(|(_, task)| task).collect();
        let next = next.map(|row| row.to_string());
        Ok(wire::TaskPage { tasks: self.listed(&tasks).await?, next })
    }

    async fn found(&self, query: TaskQuery) -> Result<Vec<Task>, Refusal> {
        let found = self.hub.0.reader.tasks(query).await.map_err(refusal)?;
        Ok(found.into_iter().map(|(_, task)| task).collect())
    }

    /// What this operator has handed the agent, newest first.
    pub async fn own_tasks(&self, agent: &str, limit: usize) -> Result<Vec<wire::Task>, Refusal> {
        let (agent, me) = (Some(agent.to_owned()), &self.by.actor);
        let lane = Some(Task::lane_of(me, me));
        let query = TaskQuery { agent, lane, roots_only: true, limit, ..TaskQuery::default() };
        self.listed(&self.found(query).await?).await
    }

    /// The task with its ancestors and its first `limit` children, and the first `limit` of the
    /// root's descendants. Siblings are in the order in which they began.
    pub async fn family(&self, id: &str, limit: usize) -> Result<Vec<wire::Task>, Refusal> {
        let task = self.hub.task(self.task_id(id).await?).await?;
        let first = TaskQuery { oldest_first: true, limit, ..TaskQuery::default() };
        let mut family = self.found(TaskQuery { root: Some(task.root()), ..first.clone() }).await?;
        if family.len() == limit {
            family.extend(self.found(TaskQuery { parent: Some(task.id), ..first }).await?);
        }
        let line: Vec<Key> = task.ancestors().iter().copied().map(Key::Task).collect();
        family.extend(self.hub.records::<Task>(line).await?.into_iter().flatten().chain([task]));
        let mut seen = HashSet::new();
        family.retain(|task| seen.insert(task.id));
        self.listed(&family).await
    }

    /// Those of the tasks that exist, as lists give them.
    pub async fn summaries(&self, ids: &[String]) -> Result<Vec<wire::Task>, Refusal> {
        let keys: Vec<Key> = ids.iter().filter_map(|id| TaskId::parse(id).map(Key::Task)).collect();
        let tasks: Vec<Task> = self.hub.records(keys).await?.into_iter().flatten().collect();
        self.listed(&tasks).await
    }

    /// As `task`, without its questions and artifacts.
    pub async fn summary(&self, id: &str) -> Result<wire::Task, Refusal> {
        let tasks = [self.hub.task(self.task_id(id).await?).await?];
        Ok(show::task(&tasks[0], &self.hub.standings_for(&tasks).await?))
    }

    pub async fn question(&self, id: &str) -> Result<wire::Question, Refusal> {
        let key = QuestionId::parse(id).map(Key::Question);
        let found = self.hub.records::<Question>(key).await?.pop().flatten();
        found.map(show::question).ok_or_else(|| Refusal::no_question("with that id"))
    }

    pub async fn exchanges(&self, tasks: Vec<wire::Task>) -> Result<Vec<Exchange>, Refusal> {
        let ids = tasks.iter().filter_map(|task| TaskId::parse(&task.id)).collect();
        let conversations = self.hub.0.reader.conversations(ids).await.map_err(refusal)?;
        let pairs = tasks.into_iter().zip(conversations);
        Ok(pairs
            .map(|(task, events)| Exchange {
                task,
                artifacts: show::artifacts(parlor_board::Transcript::of(&events)),
                events: events.iter().map(show::event).collect(),
            })
            .collect())
    }

    /// For each task, its first events other than logs, progress, usage and artifacts.
    pub async fn outlines(
        &self,
        ids: &[String],
        limit: usize,
    ) -> Result<Vec<Vec<wire::Event>>, Refusal> {
        let ids: Vec<TaskId> = ids.iter().filter_map(|id| TaskId::parse(id)).collect();
        let reads: Vec<_> = ids.iter().map(|id| self.hub.0.reader.outline(*id, limit)).collect();
        let outlines = stream::iter(reads).buffered(READS_AT_ONCE).try_collect::<Vec<_>>().await;
        let shown = outlines.map_err(refusal)?.into_iter();
        Ok(shown.map(|events| events.iter().map(show::event).collect()).collect())
    }

    pub async fn steps(&self, id: &str, keys: &[String]) -> Result<Vec<Option<Value>>, Refusal> {
        let task = self.task_id(id).await?;
        let keys: Vec<Key> =
            keys.iter().map(|key| Key::Memo(task, MemoKind::Step, key.clone())).collect();
        let memos = self.hub.records::<Memo>(keys).await?.into_iter();
        Ok(memos
            .map(|memo| match memo?.body {
                MemoBody::Step(value) => Some(value),
                _ => None,
            })
            .collect())
    }

    pub async fn holds(&self, limit: usize) -> Result<Vec<HoldStanding>, Refusal> {
        let holds = self.hub.0.reader.holds(limit).await.map_err(refusal)?;
        let users: Vec<String> =
            holds.iter().filter_map(|(_, hold)| Some(hold.user()?.to_string())).collect();
        let users = self.summaries(&users).await?;
        Ok(holds
            .into_iter()
            .filter_map(|(name, hold)| {
                let user = hold.user()?.to_string();
                let holder = users.iter().find(|task| task.id == user)?.clone();
                Some(HoldStanding { name, holder, waiters: hold.waiters.len() })
            })
            .collect())
    }

    pub async fn endings(&self, period: Period, since: Timestamp) -> Result<Vec<Endings>, Refusal> {
        self.hub.0.reader.endings(period, since).await.map_err(refusal)
    }

    /// How many of the newest live tasks each source has with each agent.
    pub async fn calls_under_way(&self) -> Result<BTreeMap<(String, String), u64>, Refusal> {
        let states = State::ALL.into_iter().filter(|state| state.is_live()).collect();
        let query = TaskQuery { states, limit: LIVE_SAMPLE, ..TaskQuery::default() };
        let mut calls = BTreeMap::new();
        for task in self.found(query).await? {
            *calls.entry((source_of(&task), task.agent)).or_default() += 1;
        }
        Ok(calls)
    }
}
