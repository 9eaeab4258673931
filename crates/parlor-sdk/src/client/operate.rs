//! The routes that only the `parlor` command needs. They are not part of the public API.

use parlor_wire::frames::{BeginStep, Reply, Report, StepLookup, TurnRequest};
use parlor_wire::{
    Agent, AuditFilter, AuditPage, Bulk, BulkResult, ConsoleLink, Erase, Erased, Event, Filter,
    Key, NewKey, Question, Reloaded, RetryOptions, Stall, Submit, SubmitAnswer, Task, TaskPage,
};

use super::Follow;
use crate::{Client, Error};

/// A key makes a request safe to send again when its reply is lost.
fn made_up_key() -> String {
    format!("{:032x}", rand::random::<u128>())
}

#[doc(hidden)]
impl Client {
    pub async fn submit(&self, mut submit: Submit) -> Result<Task, Error> {
        submit.key.get_or_insert_with(made_up_key);
        self.transport.post(&["tasks"], &submit).await
    }

    pub async fn submit_answer(&self, mut answer: SubmitAnswer) -> Result<Question, Error> {
        answer.key.get_or_insert_with(made_up_key);
        self.transport.post(&["answers"], &answer).await
    }

    pub async fn retry_with(&self, task: &str, options: &RetryOptions) -> Result<Task, Error> {
        self.transport.post_once(&["tasks", task, "retry"], Some(options)).await
    }

    pub async fn list(&self, filter: &Filter) -> Result<TaskPage, Error> {
        self.transport.get(&["tasks"], filter).await
    }

    /// One page, which is empty after the last event.
    pub async fn events(&self, task: &str, after: u64) -> Result<Vec<Event>, Error> {
        self.transport.get(&["tasks", task, "events"], &[("after", after), ("limit", 1000)]).await
    }

    pub async fn questions(&self, task: &str) -> Result<Vec<Question>, Error> {
        self.transport.get(&["tasks", task, "questions"], &()).await
    }

    pub async fn tree(&self, task: &str) -> Result<Vec<Task>, Error> {
        self.transport.get(&["tasks", task, "tree"], &()).await
    }

    pub async fn stalls(&self) -> Result<Vec<Stall>, Error> {
        self.transport.get(&["why"], &()).await
    }

    pub async fn bulk(&self, bulk: &Bulk) -> Result<BulkResult, Error> {
        self.transport.post_once(&["bulk"], Some(bulk)).await
    }

    pub async fn agents(&self) -> Result<Vec<Agent>, Error> {
        self.transport.get(&["agents"], &()).await
    }

    pub async fn pause_agent(&self, agent: &str) -> Result<Agent, Error> {
        self.transport.post_once(&["agents", agent, "pause"], None::<&()>).await
    }

    pub async fn resume_agent(&self, agent: &str) -> Result<Agent, Error> {
        self.transport.post_once(&["agents", agent, "resume"], None::<&()>).await
    }

    pub async fn keys(&self) -> Result<Vec<Key>, Error> {
        self.transport.get(&["keys"], &()).await
    }

    pub async fn create_key(&self, key: &NewKey) -> Result<Key, Error> {
        self.transport.post_once(&["keys"], Some(key)).await
    }

    pub async fn revoke_key(&self, name: &str) -> Result<Key, Error> {
        self.transport.post_once(&["keys", name, "revoke"], None::<&()>).await
    }

    pub async fn audit(&self, filter: &AuditFilter) -> Result<AuditPage, Error> {
        self.transport.get(&["audit"], filter).await
    }

    pub async fn erase(&self, request: &Erase) -> Result<Erased, Error> {
        self.transport.post_once(&["erasures"], Some(request)).await
    }

    pub async fn console_link(&self) -> Result<ConsoleLink, Error> {
        self.transport.post_once(&["console-links"], None::<&()>).await
    }

    pub async fn reload(&self) -> Result<Reloaded, Error> {
        self.transport.post_once(&["reload"], None::<&()>).await
    }

    /// Every event on the board from now on, or from [`Follow::after`] a cursor.
    pub fn watch(&self) -> Follow {
        Follow::board(self.clone())
    }

    /// A refusal is an error, whether it came as a status or as a reply.
    pub async fn turn_report(&self, report: Report) -> Result<Reply, Error> {
        match self.transport.post_once(&["turn", "reports"], Some(&TurnRequest { report })).await? {
            Reply::Refused { error } => Err(Error::refused(error)),
            reply => Ok(reply),
        }
    }

    pub async fn turn_step(&self, key: &str) -> Result<StepLookup, Error> {
        self.transport.post_once(&["turn", "steps"], Some(&BeginStep { key: key.into() })).await
    }
}
