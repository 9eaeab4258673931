//! Changing the board.

use futures_util::future::join_all;
use parlor_board::{
    Accepted, Command, Converse, Intent, Key, Message, Outcome, Question, Refusal, RefusalKind,
    RequestKey, State, Submit, Task, TaskId, kept_on_retry,
};
use parlor_store::TaskQuery;
use parlor_wire::{self as wire, Action, RetryOptions};

use super::Operator;
use crate::{refusal, show, time};

/// Tasks of a bulk action that go to the commit loop together.
const AT_ONCE: usize = 200;

impl Operator {
    /// Also says whether the request was a repeat.
    pub async fn submit(&self, request: wire::Submit) -> Result<(wire::Task, bool), Refusal> {
        let mut submit = Submit {
            priority: request.priority,
            deadline: request
                .deadline
                .map(|deadline| time::ahead("deadline", &deadline))
                .transpose()?,
            agent: request.agent,
            ..Submit::default()
        };
        if let Some(thread) = request.thread {
            submit.thread = Some(self.thread_name(&submit.agent, thread).await?);
        }
        for other in &request.after {
            submit.after.push(self.task_id(other).await?);
        }
        let message = Message {
            metadata: request.metadata,
            ..self.message(request.text, request.parts).await?
        };
        let accepted = self.converse(Intent::Submit(submit), message, request.key).await?;
        Ok((self.whole_by_id(accepted.task).await?, accepted.repeated))
    }

    pub async fn answer(&self, request: wire::SubmitAnswer) -> Result<wire::Question, Refusal> {
        if request.text.is_none() && request.parts.is_empty() {
            return Err(RefusalKind::Invalid.because("An answer needs `text` or `parts`."));
        }
        let (task, question) = self.answer_target(&request.to).await?;
        let message = self.message(request.text, request.parts).await?;
        let accepted =
            self.converse(Intent::Answer { task, question }, message, request.key).await?;
        let answered =
            self.hub.records::<Question>(accepted.question.map(Key::Question)).await?.pop();
        answered.flatten().map(show::question).ok_or_else(|| Refusal::no_question(request.to))
    }

    async fn message(
        &self,
        text: Option<String>,
        mut parts: Vec<wire::Part>,
    ) -> Result<Message, Refusal> {
        parts.splice(..0, text.map(wire::Part::text));
        Ok(Message::new(self.hub.take_parts(parts).await?))
    }

    async fn converse(
        &self,
        intent: Intent,
        message: Message,
        key: Option<String>,
    ) -> Result<Accepted, Refusal> {
        let request = Converse {
            by: self.by.clone(),
            intent,
            message,
            key: key.map(RequestKey::Strict),
            extras: Default::default(),
            terms: self.pass.terms.clone(),
        };
        match self.hub.decide(Command::Converse(request)).await? {
            Outcome::Accepted(accepted) => Ok(accepted),
            _ => Err(RefusalKind::Internal.because("A message was accepted without a task.")),
        }
    }

    /// Gives the task as it then is or, for a retry, the new one.
    pub async fn act(
        &self,
        action: Action,
        id: &str,
        retry: &RetryOptions,
    ) -> Result<wire::Task, Refusal> {
        let task = self.hub.task(self.task_id(id).await?).await?;
        self.whole_by_id(self.perform(action, &task, retry, false).await?).await
    }

    async fn perform(
        &self,
        action: Action,
        task: &Task,
        retry: &RetryOptions,
        dry_run: bool,
    ) -> Result<TaskId, Refusal> {
        let (id, by) = (task.id, self.by.clone());
        let command = match action {
            Action::Cancel => Command::Cancel { task: id, by },
            Action::Pause | Action::Resume => {
                Command::Pause { task: id, by, paused: action == Action::Pause }
            }
            Action::Retry => {
                task.check_retry()?;
                let memos = match (retry.fresh, retry.from_step.as_deref()) {
                    (true, Some(_)) => {
                        return Err(
                            RefusalKind::Invalid.because("A retry is either fresh or from a step.")
                        );
                    }
                    (true, None) => Vec::new(),
                    (false, from) => {
                        kept_on_retry(self.hub.0.reader.memos(id).await.map_err(refusal)?, from)?
                    }
                };
                let artifacts = self.hub.made_by_steps(id, &memos).await?;
                Command::Retry {
                    task: id,
                    by,
                    message: self.hub.request(id).await?,
                    memos,
                    artifacts,
                }
            }
        };
        if dry_run {
            return Ok(id);
        }
        Ok(if let Outcome::Accepted(new) = self.hub.decide(command).await? { new.task } else { id })
    }

    pub async fn bulk(&self, request: &wire::Bulk) -> Result<wire::BulkResult, Refusal> {
        let wire::Bulk { action, retry, dry_run, .. } = request;
        let mut result = wire::BulkResult { tasks: Vec::new(), refused: Vec::new() };
        for ids in self.targets(request).await?.chunks(AT_ONCE) {
            let tasks = self.hub.records::<Task>(ids.iter().copied().map(Key::Task)).await?;
            let mut outcomes = Vec::new();
            if *action == Action::Retry {
                // One by one, so that a task's retry comes after the retries of those it came after.
                for task in tasks.iter().flatten() {
                    outcomes.push(self.perform(*action, task, retry, *dry_run).await);
                }
            } else {
                let each =
                    tasks.iter().flatten().map(|task| self.perform(*action, task, retry, *dry_run));
                outcomes = join_all(each.collect::<Vec<_>>()).await;
            }
            let mut done = Vec::new();
            for (id, outcome) in ids.iter().zip(outcomes) {
                match outcome {
                    Ok(task) => done.push(Key::Task(task)),
                    Err(why) => result
                        .refused
                        .push(wire::BulkRefusal { task: id.to_string(), error: show::error(&why) }),
                }
            }
            let done: Vec<Task> = self.hub.records(done).await?.into_iter().flatten().collect();
            result.tasks.extend(self.listed(&done).await?);
        }
        Ok(result)
    }

    /// Chosen before any is acted on, so that a retry that fails at once is not taken too.
    async fn targets(
        &self,
        wire::Bulk { action, filter, .. }: &wire::Bulk,
    ) -> Result<Vec<TaskId>, Refusal> {
        let mut query =
            TaskQuery { oldest_first: true, limit: super::PAGE, ..self.query(filter).await? };
        if query.states.is_empty() {
            let usual = |state: &State| {
                if *action == Action::Retry { *state == State::Failed } else { state.is_live() }
            };
            query.states = State::ALL.into_iter().filter(usual).collect();
        }
        let fits = |task: &Task| match action {
            Action::Cancel => task.is_live(),
            Action::Pause => task.is_live() && task.queue.pause.is_none(),
            Action::Resume => task.queue.pause.is_some() || task.queue.backoff_until.is_some(),
            Action::Retry => task.check_retry().is_ok(),
        };
        let (mut targets, most) =
            (Vec::new(), filter.limit.map_or(usize::MAX, |limit| limit as usize));
        while targets.len() < most {
            let page = self.hub.0.reader.tasks(query.clone()).await.map_err(refusal)?;
            let Some((cursor, _)) = page.last() else { break };
            query.cursor = Some(*cursor);
            let taken = page.iter().map(|(_, task)| task).filter(|task| fits(task));
            targets.extend(taken.map(|task| (task.ancestors().len(), task.id)));
        }
        targets.truncate(most);
        // Dependents, which are newer, and parents go first. Cancelled second, they would fail.
        if *action == Action::Cancel {
            targets.reverse();
            targets.sort_by_key(|(depth, _)| *depth);
        }
        Ok(targets.into_iter().map(|(_, id)| id).collect())
    }

    pub async fn pause_agent(&self, agent: &str, paused: bool) -> Result<wire::Agent, Refusal> {
        self.hub
            .decide(Command::PauseAgent { agent: agent.to_owned(), by: self.by.clone(), paused })
            .await?;
        let found = self.agents().await?.into_iter().find(|found| found.name == agent);
        found.ok_or_else(|| {
            RefusalKind::UnknownAgent.because(format!("`{agent}` has just been removed."))
        })
    }
}
