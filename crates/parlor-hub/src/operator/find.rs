//! From what people type to ids and queries.

use parlor_board::words::{clip, suggest};
use parlor_board::{
    ID_LENGTH, Key, Question, QuestionId, Reason, Refusal, RefusalKind, State, TaskId, Thread,
    ThreadId,
};
use parlor_store::{IdKind, Stalled, TaskQuery};
use parlor_wire::Filter;

use super::Operator;
use crate::{refusal, time};

/// Anything shorter is taken for a thread's name, even if an id happens to begin so.
const THREAD_PREFIX: usize = 6;

impl Operator {
    /// The one id, of any of these kinds, that begins with `typed`.
    async fn complete(
        &self,
        kinds: &[IdKind],
        typed: &str,
    ) -> Result<Option<(IdKind, String)>, Refusal> {
        let (prefix, mut found) = (typed.trim().to_lowercase(), Vec::new());
        for kind in kinds.iter().filter(|_| (1..=ID_LENGTH).contains(&prefix.len())) {
            let ids =
                self.hub.0.reader.complete(*kind, prefix.clone(), 4).await.map_err(refusal)?;
            found.extend(ids.into_iter().map(|id| (*kind, id)));
        }
        if found.len() > 1 {
            let some: Vec<&str> = found.iter().map(|(_, id)| id.as_str()).collect();
            let message =
                format!("Several ids begin with `{prefix}`, such as {}.", some.join(", "));
            return Err(RefusalKind::Ambiguous
                .because(message)
                .hint("Type more of it.".to_owned()));
        }
        Ok(found.pop())
    }

    pub(super) async fn task_id(&self, typed: &str) -> Result<TaskId, Refusal> {
        if let Some(id) = TaskId::parse(typed) {
            return Ok(id);
        }
        let found = self.complete(&[IdKind::Task], typed).await?;
        found.and_then(|(_, id)| TaskId::parse(&id)).ok_or_else(|| {
            Refusal::no_task(format!("`{}`", clip(typed, 60)))
                .hint("See `parlor board`.".to_owned())
        })
    }

    /// What an answer is for: a task, and one of its questions if that is what was named.
    pub(super) async fn answer_target(
        &self,
        typed: &str,
    ) -> Result<(TaskId, Option<QuestionId>), Refusal> {
        let target = match self.complete(&[IdKind::Task, IdKind::Question], typed).await? {
            Some((IdKind::Task, id)) => TaskId::parse(&id).map(|task| (task, None)),
            Some((_, id)) => {
                let questions =
                    self.hub.records::<Question>(QuestionId::parse(&id).map(Key::Question)).await?;
                questions
                    .into_iter()
                    .flatten()
                    .next()
                    .map(|question| (question.task, Some(question.id)))
            }
            None => None,
        };
        target.ok_or_else(|| {
            let message = format!("There is no task or question `{}`.", clip(typed, 60));
            RefusalKind::NotFound.because(message).hint("See `parlor inbox`.".to_owned())
        })
    }

    /// A thread's whole id if `typed` is the start of one, and otherwise the name that it is.
    pub(super) async fn thread_name(&self, agent: &str, typed: String) -> Result<String, Refusal> {
        let named = Key::Thread(ThreadId::named(&self.by.actor, agent, &typed));
        if typed.len() < THREAD_PREFIX || self.hub.record::<Thread>(named).await?.is_some() {
            return Ok(typed);
        }
        Ok(self.complete(&[IdKind::Thread], &typed).await?.map_or(typed, |(_, id)| id))
    }

    async fn thread_id(&self, agent: Option<&str>, typed: &str) -> Result<ThreadId, Refusal> {
        let fleet = self.hub.fleet();
        let agents = fleet.roles.keys().filter(|name| agent.is_none_or(|agent| agent == *name));
        let named: Vec<ThreadId> =
            agents.map(|name| ThreadId::named(&self.by.actor, name, typed)).collect();
        let threads = self.hub.records::<Thread>(named.iter().copied().map(Key::Thread)).await?;
        let mut existing =
            named.into_iter().zip(threads).filter_map(|(id, thread)| thread.map(|_| id));
        let shown = clip(typed, 60);
        match (existing.next(), existing.next()) {
            (Some(id), None) => Ok(id),
            (Some(_), Some(_)) => Err(RefusalKind::Ambiguous
                .because(format!("You have a thread named `{shown}` with several agents."))
                .hint("Name the agent too.".to_owned())),
            _ => {
                let found = self.complete(&[IdKind::Thread], typed).await?;
                let missing =
                    || RefusalKind::NotFound.because(format!("There is no thread `{shown}`."));
                found.and_then(|(_, id)| ThreadId::parse(&id)).ok_or_else(missing)
            }
        }
    }

    /// The query's `limit` is left for the caller to set.
    pub(super) async fn query(&self, filter: &Filter) -> Result<TaskQuery, Refusal> {
        let mut query = plain_query(filter)?;
        if let Some(agent) = &filter.agent
            && let Err(unknown) = self.hub.fleet().rules.check_agent(agent)
        {
            // An agent that was removed may still have tasks.
            let any = TaskQuery { agent: Some(agent.clone()), limit: 1, ..TaskQuery::default() };
            if self.hub.0.reader.tasks(any).await.map_err(refusal)?.is_empty() {
                return Err(unknown);
            }
        }
        if let Some(thread) = &filter.thread {
            query.thread = Some(self.thread_id(filter.agent.as_deref(), thread).await?);
        }
        if let Some(parent) = &filter.parent {
            query.parent = Some(self.task_id(parent).await?);
        }
        let reasons = choose("reason", filter.reason.as_deref(), &Reason::ALL, Reason::as_str)?;
        if !reasons.is_empty() {
            let (_, standings) = self.census().await?;
            let alike = standings
                .agents
                .into_iter()
                .filter(|(_, standing)| reasons.contains(&standing.reason()));
            query.stalled =
                Some(Stalled { ready_agents: alike.map(|(agent, _)| agent).collect(), reasons });
        }
        Ok(query)
    }
}

/// The part of a filter that needs nothing looked up.
pub(crate) fn plain_query(filter: &Filter) -> Result<TaskQuery, Refusal> {
    Ok(TaskQuery {
        agent: filter.agent.clone(),
        states: choose("state", filter.state.as_deref(), &State::ALL, State::as_str)?,
        created_since: filter
            .since
            .as_deref()
            .map(|since| time::ago("since", since))
            .transpose()?,
        cursor: filter.cursor.as_deref().map(cursor).transpose()?,
        ..TaskQuery::default()
    })
}

pub(super) fn cursor(typed: &str) -> Result<u64, Refusal> {
    let invalid = |_| {
        RefusalKind::Invalid
            .because(format!("`{}` is not a cursor that the hub gave.", clip(typed, 60)))
    };
    typed.parse().map_err(invalid)
}

/// Reads a list of words with commas.
fn choose<T: Copy>(
    field: &str,
    typed: Option<&str>,
    all: &[T],
    name: fn(T) -> &'static str,
) -> Result<Vec<T>, Refusal> {
    let one = |word: &str| {
        let word =
            word.trim().to_lowercase().replace(['-', ' '], "_").replace("cancelled", "canceled");
        all.iter().copied().find(|known| name(*known) == word).ok_or_else(|| {
            let hint = suggest(&word, all.iter().copied().map(name));
            RefusalKind::Invalid
                .because(format!("`{}` is not a {field}.", clip(&word, 60)))
                .hint(hint)
        })
    };
    typed.into_iter().flat_map(|typed| typed.split(',')).map(one).collect()
}
