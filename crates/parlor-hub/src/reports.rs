//! Between a runner's frames and the board's commands.
//!
//! Rare paths are boxed, since every report pays for the size of these futures.

use std::pin::Pin;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use parlor_board::words::clip;
use parlor_board::{
    self as board, Chunk, Closure, Command, Ending, Fault, Form, Key, Memo, MemoBody, MemoKind,
    Message, Outcome, Part, Prompt, QuestionId, Refusal, RefusalKind, Spend, TurnId,
};
use parlor_wire::frames::{Ask, ChildQuestion, Reply, Report, StepLookup};

use crate::{Hub, ScriptTurn, lock, show};

/// The reply to a report that has taken its place in the queue. Dropping it changes nothing.
pub struct PendingReply(BoxFuture<'static, Reply>);

impl PendingReply {
    fn refused(refusal: &Refusal) -> Self {
        Self(ready(Reply::Refused { error: show::error(refusal) }).boxed())
    }

    pub fn stale(turn: TurnId) -> Self {
        let message = format!("Turn {} of task {} is over.", turn.number, turn.task.short());
        Self::refused(&RefusalKind::Stale.because(message))
    }
}

impl Future for PendingReply {
    type Output = Reply;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Reply> {
        self.0.poll_unpin(context)
    }
}

impl Hub {
    /// Reports take effect in the order in which these calls return.
    pub async fn report(&self, turn: TurnId, number: Option<u64>, report: Report) -> PendingReply {
        let is_final = report.ends_turn();
        let report = match self.read_report(report).await {
            Ok(report) => report,
            Err(refusal) => {
                return PendingReply(self.clone().refuse(turn, is_final, refusal).boxed());
            }
        };
        let (hub, outcome) =
            (self.clone(), self.enqueue(Command::Report { turn, number, report }).await);
        let reply = async move {
            match async { hub.reply(outcome.await?).await }.await {
                Ok(reply) => reply,
                Err(refusal) => hub.refuse(turn, is_final, refusal).await,
            }
        };
        PendingReply(reply.boxed())
    }

    /// A runner has nothing more to say after its last report, so if that is refused the hub must
    /// end the turn itself.
    async fn refuse(self, turn: TurnId, is_final: bool, refusal: Refusal) -> Reply {
        let error = show::error(&refusal);
        if is_final && refusal.kind != RefusalKind::Stale {
            Box::pin(self.report_failure(turn, refusal)).await;
        }
        Reply::Refused { error }
    }

    pub(crate) async fn report_failure(&self, turn: TurnId, refusal: Refusal) {
        let fault = Fault::new(refusal.kind.as_str(), refusal.to_string());
        let ending = match refusal.kind {
            RefusalKind::Unavailable => Ending::Abandon,
            _ => Ending::Fail { message: None, fault: Some(fault) },
        };
        self.tell(Command::Report { turn, number: None, report: board::Report::End(ending) }).await;
    }

    pub(crate) async fn read_report(&self, report: Report) -> Result<board::Report, Refusal> {
        use board::Report as To;
        let question_id =
            |id: &str| QuestionId::parse(id).ok_or_else(|| Refusal::no_question(clip(id, 60)));
        Ok(match report {
            Report::Progress { text } => To::Progress(text),
            Report::Log { text } => To::Log(text),
            Report::Step { key, value } => To::Step { key, value },
            Report::Artifact { name, parts } => To::Artifact(Chunk {
                name,
                parts: self.take_reported(parts).await?,
                append: false,
                last: true,
            }),
            Report::Stream { name, text } => To::Artifact(Chunk {
                name,
                parts: vec![Part::text(text)],
                append: true,
                last: false,
            }),
            Report::Usage(usage) if usage.cost >= 0.0 => {
                To::Usage(Spend { tokens: usage.tokens, cost: (usage.cost * 1e6).round() as u64 })
            }
            Report::Usage(usage) => {
                return Err(
                    RefusalKind::Invalid.because(format!("A cost cannot be {}.", usage.cost))
                );
            }
            Report::Ask(ask) => To::Ask(read_ask(ask)?),
            Report::Start(start) => To::Start(board::Call {
                key: start.key,
                agent: start.agent,
                message: Message {
                    id: None,
                    parts: self.take_reported(start.parts).await?,
                    metadata: start.metadata,
                },
                answers: start.answers,
                priority: start.priority,
                timeout: start.timeout_ms.map(Duration::from_millis),
            }),
            Report::Wait { keys } => To::Wait(keys),
            Report::Answer { question, parts } => To::Reply {
                question: question_id(&question)?,
                parts: Some(self.take_reported(parts).await?),
            },
            Report::Pass { question } => {
                To::Reply { question: question_id(&question)?, parts: None }
            }
            Report::Hold { name } => To::Hold(name),
            Report::Release { name } => To::Release(name),
            Report::LetGo { name } => To::LetGo(name),
            Report::Sleep { key, ms } => To::Sleep { key, duration: Duration::from_millis(ms) },
            Report::Complete { result, message } => {
                To::End(Ending::Complete { result: self.take_reported(result).await?, message })
            }
            Report::Suspend => To::End(Ending::Wait),
            Report::Retry { error, after_ms } => To::End(Ending::Retry {
                fault: show::stored_fault(error),
                after: after_ms.map(Duration::from_millis),
            }),
            Report::Fail { message, error } => {
                To::End(Ending::Fail { message, fault: error.map(show::stored_fault) })
            }
            Report::Reject { message } => To::End(Ending::Reject { message }),
            Report::Abandon => To::End(Ending::Abandon),
        })
    }

    async fn take_reported(&self, parts: Vec<parlor_wire::Part>) -> Result<Vec<Part>, Refusal> {
        if parts.iter().any(parlor_wire::Part::is_file) {
            Box::pin(self.patiently(|| self.take_parts(parts.clone()))).await
        } else {
            Box::pin(self.take_parts(parts)).await
        }
    }

    pub(crate) async fn reply(&self, outcome: Outcome) -> Result<Reply, Refusal> {
        Ok(match outcome {
            Outcome::Pending => Reply::Pending,
            Outcome::Closed(Closure::Answered(answer)) => {
                Reply::Answered { answer: show::answer(*answer) }
            }
            Outcome::Closed(_) => Reply::Expired,
            Outcome::Started(task) => Reply::Started { task: task.to_string() },
            Outcome::Children(tasks) => {
                Reply::Ended { results: Box::pin(self.patiently(|| self.results(&tasks))).await? }
            }
            Outcome::Referred(questions) => {
                let shown =
                    |(call, question)| ChildQuestion { call, question: show::question(question) };
                Reply::Asked { questions: questions.into_iter().map(shown).collect() }
            }
            Outcome::Exceeded(refusal) => return Err(refusal),
            Outcome::Done | Outcome::Accepted(_) | Outcome::Leased(_) | Outcome::NextRun(_) => {
                Reply::Ok
            }
        })
    }

    /// A report from a script. Its exit status ends its turn, so it cannot do that here.
    pub async fn script_report(&self, turn: &ScriptTurn, report: Report) -> Reply {
        let checked = match &report {
            _ if report.ends_turn() => {
                Err(RefusalKind::Invalid.because("A command ends its turn by exiting."))
            }
            Report::Step { key, .. } | Report::Sleep { key, .. } | Report::Ask(Ask { key, .. }) => {
                check_unused(turn, key).map(|()| Some(key.clone()))
            }
            _ => Ok(None),
        };
        let key = match checked {
            Ok(key) => key,
            Err(refusal) => return PendingReply::refused(&refusal).await,
        };
        if matches!(report, Report::Step { .. })
            && let Err(why) = (turn.keep_files)().await
        {
            return PendingReply::refused(&RefusalKind::Unavailable.because(why)).await;
        }
        let reply = self.report(turn.id, None, report).await.await;
        turn.must_wait.fetch_or(reply == Reply::Pending, Ordering::Relaxed);
        if !matches!(reply, Reply::Pending | Reply::Refused { .. }) {
            lock(&turn.used_keys).extend(key);
        }
        reply
    }

    pub async fn script_step(&self, turn: &ScriptTurn, key: String) -> Result<StepLookup, Refusal> {
        board::limits::check_name("step key", &key)?;
        check_unused(turn, &key)?;
        let idempotency_key = format!("{}:{key}", turn.id.task);
        let memo =
            self.record::<Memo>(Key::Memo(turn.id.task, MemoKind::Step, key.clone())).await?;
        let Some(MemoBody::Step(value)) = memo.map(|memo| memo.body) else {
            return Ok(StepLookup {
                saved: false,
                value: serde_json::Value::Null,
                idempotency_key,
            });
        };
        lock(&turn.used_keys).insert(key);
        Ok(StepLookup { saved: true, value, idempotency_key })
    }
}

fn check_unused(turn: &ScriptTurn, key: &str) -> Result<(), Refusal> {
    if !lock(&turn.used_keys).contains(key) {
        return Ok(());
    }
    Err(RefusalKind::Invalid.because(format!("The key `{key}` was used twice in one turn.")).hint(
        "Give each step and question a key of its own; in a loop, add the counter.".to_owned(),
    ))
}

pub(crate) fn read_ask(ask: Ask) -> Result<board::Ask, Refusal> {
    let form = match (ask.choices, ask.schema, ask.approval) {
        (None, None, false) => Form::Free,
        (Some(choices), None, false) => Form::Choices(choices),
        (None, Some(schema), false) => Form::Schema(schema),
        (None, None, true) => Form::Approval,
        _ => {
            let key = clip(&ask.key, 60);
            let message = format!(
                "The question `{key}` may have only one of choices, a schema and approval."
            );
            return Err(RefusalKind::Invalid.because(message));
        }
    };
    Ok(board::Ask {
        key: ask.key,
        prompt: Prompt { text: ask.text, form, auth: ask.auth },
        timeout: ask.timeout_ms.map(Duration::from_millis),
        to_operators: ask.operator,
        suspends: false,
    })
}
