//! Gathering what a turn needs in order to begin.

use parlor_board::{
    Artifact, Key, Memo, MemoBody, Message, Refusal, RefusalKind, Role, Task, TaskId, Transcript,
    TurnId, What, stored_size,
};
use parlor_store::TaskQuery;
use parlor_wire::frames::{Said, TaskResult, Turn};

use crate::{Hub, refusal, show};

const HISTORY_TASKS: usize = 50;
const HISTORY_BYTES: u64 = 4 << 20;

/// A turn that has been leased to a runner.
pub struct Assignment {
    pub(crate) task: Task,
    /// At hand when the task was submitted in the same commit, which saves a read.
    pub(crate) request: Option<Message>,
}

impl Assignment {
    pub fn turn(&self) -> TurnId {
        TurnId { task: self.task.id, number: self.task.attempts.turns }
    }
}

impl Hub {
    /// None if the board could not be read, in which case the attempt has been reported as failed.
    pub async fn prepare(&self, assignment: Assignment) -> Option<Turn> {
        let turn = assignment.turn();
        match self.patiently(|| self.gather(&assignment)).await {
            Ok(frame) => Some(frame),
            Err(refusal) => {
                self.report_failure(turn, refusal).await;
                None
            }
        }
    }

    async fn gather(&self, Assignment { task, request }: &Assignment) -> Result<Turn, Refusal> {
        let request = async {
            match request {
                Some(request) => Ok(request.clone()),
                None => self.request(task.id).await,
            }
        };
        let memos = async {
            match task.used.memos {
                0 => Ok(Vec::new()),
                _ => self.0.reader.memos(task.id).await.map_err(refusal),
            }
        };
        let (request, memos, history, after) =
            tokio::try_join!(request, memos, self.history(task), self.results(&task.links.after))?;
        let (mut steps, mut slept) = (serde_json::Map::new(), Vec::new());
        for (key, memo) in memos {
            match memo.body {
                MemoBody::Step(value) => drop(steps.insert(key, value)),
                MemoBody::Sleep(until) if until <= task.since => slept.push(key),
                _ => {}
            }
        }
        Ok(Turn {
            task: task.id.to_string(),
            turn: task.attempts.turns,
            attempt: task.attempts.failures + 1,
            thread: task.thread.to_string(),
            caller: show::actor(&task.caller),
            agent: task.agent.clone(),
            parts: show::parts(request.parts),
            metadata: request.metadata,
            message_id: request.id,
            traceparent: self.traceparent(task).map(|parent| parent.to_string()),
            history,
            after,
            steps,
            slept,
        })
    }

    /// The message that began the task.
    pub(crate) async fn request(&self, task: TaskId) -> Result<Message, Refusal> {
        let first = self.0.reader.events(task, 0, 1).await.map_err(refusal)?.pop();
        match first.map(|event| event.what) {
            Some(What::Submitted(message)) => Ok(message),
            _ => Err(RefusalKind::Internal.because(format!("Task {task} has lost its request."))),
        }
    }

    /// The task's artifacts as they stood when the last of the steps among `memos` was saved.
    pub(crate) async fn made_by_steps(
        &self,
        task: TaskId,
        memos: &[(String, Memo)],
    ) -> Result<Vec<Artifact>, Refusal> {
        let steps = memos.iter().filter(|(_, memo)| matches!(memo.body, MemoBody::Step(_)));
        let Some((last_step, _)) = steps.max_by_key(|(_, memo)| memo.order) else {
            return Ok(Vec::new());
        };
        let (mut transcript, mut inherited, mut after) =
            (Transcript::default(), Transcript::default(), 0);
        while let page @ [.., last] =
            &self.0.reader.events(task, after, 1_000).await.map_err(refusal)?[..]
        {
            for event in page {
                match &event.what {
                    What::StepSaved(key) if key == last_step => return Ok(transcript.artifacts),
                    What::Artifact(_) if event.turn == 0 => inherited.apply(event),
                    _ => {}
                }
                transcript.apply(event);
            }
            after = last.seq;
        }
        // The task is itself a retry, and the step came with it.
        Ok(inherited.artifacts)
    }

    /// As many of the thread's latest earlier tasks as fit, each of them whole.
    async fn history(&self, task: &Task) -> Result<Vec<Said>, Refusal> {
        let (mut query, mut earlier) =
            (TaskQuery { thread: Some(task.thread), ..TaskQuery::default() }, Vec::new());
        query.limit = HISTORY_TASKS * 2;
        while earlier.len() < HISTORY_TASKS.min(task.place as usize) {
            let page = self.0.reader.tasks(query.clone()).await.map_err(refusal)?;
            let Some((cursor, _)) = page.last() else { break };
            query.cursor = Some(*cursor);
            earlier.extend(
                page.iter()
                    .filter(|(_, other)| other.place < task.place)
                    .map(|(_, other)| other.id),
            );
        }

        let (mut newest_first, mut bytes) = (Vec::new(), 0);
        for id in earlier.into_iter().take(HISTORY_TASKS) {
            let events = self.0.reader.conversations(vec![id]).await.map_err(refusal)?;
            let exchange = exchange(Transcript::of(events.iter().flatten()));
            bytes += stored_size(&exchange);
            if bytes > HISTORY_BYTES {
                break;
            }
            newest_first.push(exchange);
        }
        Ok(newest_first.into_iter().rev().flatten().collect())
    }

    pub async fn results(&self, ids: &[TaskId]) -> Result<Vec<TaskResult>, Refusal> {
        let mut results = Vec::with_capacity(ids.len());
        // In pieces, so that a wide fan-out does not keep a reader to itself.
        for ids in ids.chunks(256) {
            let tasks = self.records::<Task>(ids.iter().copied().map(Key::Task)).await?;
            let conversations = self.0.reader.conversations(ids.to_vec()).await.map_err(refusal)?;
            for ((id, task), events) in ids.iter().zip(tasks).zip(conversations) {
                let task = task.ok_or_else(|| Refusal::no_task(id))?;
                results.push(show::result(&task, Transcript::of(&events)));
            }
        }
        Ok(results)
    }
}

/// One task as messages: the request, its questions and answers, and the result.
fn exchange(transcript: Transcript) -> Vec<Said> {
    let said = |role: Role, parts| {
        let mut said = Said::default();
        said.role = if role == Role::Caller { "caller" } else { "agent" }.to_owned();
        said.parts = show::parts(parts);
        said
    };
    let result: Vec<_> =
        transcript.artifacts.into_iter().flat_map(|artifact| artifact.parts).collect();
    let spoken = transcript.history.into_iter().map(|entry| said(entry.role, entry.message.parts));
    spoken.chain((!result.is_empty()).then(|| said(Role::Agent, result))).collect()
}
