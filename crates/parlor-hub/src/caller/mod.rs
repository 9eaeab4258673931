//! Parlor's own API for a stranger: its own tasks, cut down to what it may see.

mod files;
mod look;

use parlor_board::words::clip;
use parlor_board::{
    Accepted, Addressee, By, Command, Converse, Intent, Key, Message, Outcome, Question,
    QuestionId, Refusal, RefusalKind, RequestKey, Submit, Task, TaskId,
};
use parlor_wire as wire;

use crate::door::screen;
use crate::{Caller, Denied, time};

impl Caller {
    /// Counts one request against its rate.
    pub fn counted(self) -> Result<Self, Denied> {
        self.hub.count_request(&self.pass).map(|()| self)
    }

    /// Also says whether the request was a repeat.
    pub async fn submit(&self, request: wire::Submit) -> Result<(wire::Task, bool), Refusal> {
        let wire::Submit { agent, text, parts, metadata, thread, key, .. } = request;
        if !self.hub.fleet().roles.get(&agent).is_some_and(|role| self.may_call(role)) {
            let message = format!("There is no agent `{}` for this key.", clip(&agent, 60));
            return Err(RefusalKind::UnknownAgent.because(message));
        }
        if request.priority > 0 {
            return Err(RefusalKind::Forbidden.because("Only an operator may raise a priority."));
        }
        let deadline = request.deadline.map(|text| time::ahead("deadline", &text)).transpose()?;
        let priority = request.priority;
        let mut submit = Submit { agent, thread, deadline, priority, ..Submit::default() };
        for other in &request.after {
            let id = TaskId::parse(other).ok_or_else(|| Refusal::no_task(clip(other, 60)));
            submit.after.push(id?);
        }
        let message = Message { metadata, ..self.message(text, parts).await? };
        let accepted = self.converse(Intent::Submit(submit), message, key).await?;
        Ok((self.task(&accepted.task.to_string()).await?, accepted.repeated))
    }

    pub async fn answer(&self, request: wire::SubmitAnswer) -> Result<wire::Question, Refusal> {
        let wire::SubmitAnswer { to, text, parts, key } = request;
        let named = self.question(QuestionId::parse(&to)).await?;
        let task = self.own(&named.as_ref().map_or(to.clone(), |it| it.root.to_string())).await?;
        if text.is_none() && parts.is_empty() {
            return Err(RefusalKind::Invalid.because("An answer needs `text` or `parts`."));
        }
        let intent = Intent::Answer { task: task.id, question: named.map(|it| it.id) };
        let accepted = self.converse(intent, self.message(text, parts).await?, key).await?;
        let answered = self.question(accepted.question).await?;
        let answered = answered.ok_or_else(|| Refusal::no_question(clip(&to, 60)))?;
        Ok(self.show_question(&task, answered))
    }

    pub async fn cancel(&self, id: &str) -> Result<wire::Task, Refusal> {
        let cancel = Command::Cancel { task: self.own(id).await?.id, by: self.by() };
        self.hub.decide(cancel).await.map_err(screen)?;
        self.task(id).await
    }

    fn by(&self) -> By {
        By { actor: self.actor.clone(), via: Some("api".to_owned()) }
    }

    async fn converse(
        &self,
        intent: Intent,
        message: Message,
        key: Option<String>,
    ) -> Result<Accepted, Refusal> {
        let (key, terms) = (key.map(RequestKey::Strict), self.pass.terms.clone());
        let request =
            Converse { by: self.by(), intent, message, key, extras: Default::default(), terms };
        match self.hub.decide(Command::Converse(request)).await.map_err(screen)? {
            Outcome::Accepted(accepted) => Ok(accepted),
            _ => Err(RefusalKind::Internal.because("A message was accepted without a task.")),
        }
    }

    /// Whole ids only: completing a prefix would tell of other callers' tasks.
    async fn own(&self, id: &str) -> Result<Task, Refusal> {
        let found = self.hub.records::<Task>(TaskId::parse(id).map(Key::Task)).await;
        let found = found.map_err(screen)?.pop().flatten();
        found.filter(|task| self.owns(task)).ok_or_else(|| Refusal::no_task(clip(id, 60)))
    }

    fn owns(&self, task: &Task) -> bool {
        let fleet = self.hub.fleet();
        task.is_visible_to(&self.actor)
            && fleet.roles.get(&task.agent).is_none_or(|role| self.may_call(role))
    }

    async fn question(&self, id: Option<QuestionId>) -> Result<Option<Question>, Refusal> {
        let found = self.hub.records::<Question>(id.map(Key::Question)).await.map_err(screen)?;
        Ok(found.into_iter().flatten().find(|question| self.is_asked(question)))
    }

    fn is_asked(&self, question: &Question) -> bool {
        matches!(&question.addressee, Addressee::Caller(caller) if *caller == self.actor)
    }
}
