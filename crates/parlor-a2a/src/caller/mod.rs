//! `kind = "a2a"`: a stranger as an agent on the board.
//!
//! One task here is one task there. What a later turn needs in order to pick it up again is saved
//! in steps: `sent`, then `asked-N` and `answered-N` for each of its questions.

pub(crate) mod difference;
mod follow;
mod send;
mod trust;

use std::sync::Arc;

use async_trait::async_trait;
use parlor_hub::board::{State, Status};
use parlor_hub::local::{Agent, LocalTurn, fault};
use parlor_hub::{Hub, Parcel, Undelivered};
use parlor_net::outbound::Remote;
use parlor_wire::frames::Report;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::{Client, Route, Trouble};
use crate::wire::error::Code;
use crate::{Binding, PublicKey};

#[derive(Clone, PartialEq)]
pub struct Caller {
    remote: Remote,
    pub binding: Option<Binding>,
    /// One of them must have signed the card, if there are any.
    pub keys: Vec<PublicKey>,
    /// Even the first card waits for approval.
    pub review: bool,
    /// A message that it gets twice does its work once.
    pub idempotent: bool,
    cache: Arc<trust::Cache>,
}

/// The remote task.
#[derive(Clone, Serialize, Deserialize)]
struct Sent {
    route: Route,
    task: String,
    context: String,
}

/// One turn's work.
struct Errand<'a> {
    caller: &'a Caller,
    turn: &'a LocalTurn,
}

impl Caller {
    pub fn new(remote: Remote) -> Self {
        let (keys, cache) = Default::default();
        Self { remote, binding: None, keys, review: false, idempotent: false, cache }
    }

    fn client(&self, route: Route) -> Client {
        Client { remote: self.remote.clone(), route }
    }
}

#[async_trait]
impl Agent for Caller {
    async fn run(&self, turn: &LocalTurn) -> Result<Report, Report> {
        let errand = Errand { caller: self, turn };
        match errand.saved::<Sent>("sent") {
            Some(sent) => errand.until_stopped(errand.resume(sent)).await,
            None => errand.begin().await,
        }
    }

    async fn check(&self) -> Result<(), String> {
        self.look(true).await.map(drop).map_err(|(_, why)| why)
    }

    /// Cancels the remote task, if this one ended before it.
    async fn clean_up(&self, _: &Hub, parcel: &Parcel<'_>) -> Result<(), Undelivered> {
        let status = &parcel.view.transcript.status;
        let is_over =
            matches!(status, Status::Ended { state: State::Completed | State::Rejected, .. });
        let Some(sent) = Sent::deserialize(parcel.target).ok().filter(|_| !is_over) else {
            return Ok(());
        };
        let Err(trouble) = self.client(sent.route).cancel(&sent.task).await else { return Ok(()) };
        let why = format!("cannot cancel its task at {}: {trouble}", self.remote.name());
        match trouble.code() {
            Some(Code::TaskNotFound | Code::TaskNotCancelable) => Ok(()),
            // An agent that cannot cancel often says so with an internal error.
            Some(Code::Internal) => Err(Undelivered::Never(why)),
            _ if trouble.is_passing() => Err(Undelivered::Later(why)),
            _ => Err(Undelivered::Never(why)),
        }
    }
}

impl Errand<'_> {
    /// Keys name the task, since `retry` hands steps and answers on, and must begin afresh.
    fn key(&self, name: &str) -> String {
        format!("{name}@{}", self.turn.id.task.short())
    }

    fn saved<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(self.turn.frame.steps.get(&self.key(name))?).ok()
    }

    async fn save(&self, name: &str, value: impl Serialize) -> Result<(), Report> {
        self.turn.request(Report::Step { key: self.key(name), value: json!(value) }).await.map(drop)
    }

    /// How many steps there are of `name-1`, `name-2` and so on.
    fn count(&self, name: &str) -> usize {
        let is_saved =
            |n: &usize| self.turn.frame.steps.contains_key(&self.key(&format!("{name}-{n}")));
        (1..).take_while(is_saved).count()
    }

    async fn until_stopped<T>(
        &self,
        work: impl Future<Output = Result<T, Report>>,
    ) -> Result<T, Report> {
        self.turn.stop.run_until_cancelled(work).await.unwrap_or(Err(Report::Abandon))
    }

    fn place(&self) -> String {
        self.caller.remote.name()
    }

    /// Ends the turn as an attempt that failed. Enough alike will park the agent.
    fn again(&self, trouble: &Trouble) -> Report {
        let error = fault(code(trouble), format!("calling {} failed: {trouble}", self.place()));
        let after =
            if let Trouble::Http { retry_after, .. } = trouble { *retry_after } else { None };
        let after_ms = after.map(|after| after.as_secs().min(3_600) * 1_000);
        Report::Retry { error, after_ms }
    }

    fn give_up(&self, trouble: &Trouble) -> Report {
        fail(code(trouble), format!("calling {} failed: {trouble}", self.place()))
    }
}

fn code(trouble: &Trouble) -> &'static str {
    match (trouble, trouble.status()) {
        (Trouble::Nonsense(_), _) => "nonsense",
        (_, Some(401 | 403)) => "credentials",
        (_, Some(429)) => "rate_limit",
        (Trouble::Net(_), _) | (_, Some(502..=504)) => "unreachable",
        _ => "refused",
    }
}

/// The words are for operators.
fn fail(code: &str, words: String) -> Report {
    Report::Fail { message: None, error: Some(fault(code, words)) }
}
