//! Staying with a task for the length of one call, in the way that the client allows.

use std::time::Duration;

use parlor_hub::board::{Asking, Change, Extras, Message, Refusal, RefusalKind, Status};
use parlor_hub::{Conversation, Talk, Updates, Visit};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::answers::{Fate, UNANSWERED, submit_all};
use super::{Caller, forms, outcome, tasks};
use crate::server::Call;

/// Clients give up on a call after ten rounds of input.
const MOST_ROUNDS: u32 = 8;
/// Work that is done by then needs no task handle.
const BEFORE_HANDLE: Duration = Duration::from_secs(1);
/// How long a client has to repeat a call that broke.
const REPEAT: Duration = Duration::from_secs(300);

pub(super) struct Attendance<'a> {
    pub caller: &'a Caller,
    pub visit: &'a Visit,
    pub call: &'a Call,
    pub deadline: Instant,
    pub may_become_task: bool,
    /// How many forms this call has been given.
    rounds: u32,
    /// What became of an answer that was not taken.
    pub notice: Option<String>,
}

impl<'a> Attendance<'a> {
    pub fn new(caller: &'a Caller, visit: &'a Visit, call: &'a Call, wait: Duration) -> Self {
        let deadline = Instant::now() + wait;
        Self { caller, visit, call, deadline, may_become_task: false, rounds: 0, notice: None }
    }

    pub async fn converse(self, talk: Talk, message: Message) -> Result<Value, Refusal> {
        if message.id.is_some() {
            let conversation = self.visit.converse(talk, message).await?;
            return self.attend(conversation).await;
        }
        // Callers with no key are all one, and only their address tells them apart.
        let address = self.caller.address.filter(|_| self.visit.is_anonymous());
        let rejoin = self.visit.rejoin(&(&self.call.name, &self.call.arguments, address), REPEAT);
        let mut rejoin = rejoin.through_restarts(self.caller.door.opened);
        let conversation = rejoin.converse(talk, message, Extras::default()).await?;
        let result = self.attend(conversation).await;
        rejoin.replied().await;
        result
    }

    pub async fn attend(
        mut self,
        Conversation { view, mut updates }: Conversation,
    ) -> Result<Value, Refusal> {
        let (task, peer) = (view.task.to_string(), self.call.peer);
        if self.may_become_task {
            self.deadline = self.deadline.min(Instant::now() + BEFORE_HANDLE);
        }
        let mut status = view.transcript.status.clone();
        loop {
            let next = match &status {
                Status::Asking(asking) if self.may_elicit() && !peer.is_modern() => {
                    self.rounds += 1;
                    self.elicit(view.task, asking, &mut updates).await
                }
                Status::Asking(_) | Status::Ended { .. } => break,
                Status::Working(Some(progress)) => {
                    self.call.progress.say(progress);
                    self.next_status(&mut updates).await
                }
                _ => self.next_status(&mut updates).await,
            };
            match next {
                Ok(Some(next)) => status = next,
                // The hub is stopping, and the caller should at least learn the task's id.
                Ok(None) | Err(Refusal { kind: RefusalKind::Unavailable, .. }) => break,
                Err(refusal) => return Err(refusal),
            }
        }
        let view = self.visit.view(&task).await.unwrap_or(view);
        match &view.transcript.status {
            Status::Ended { .. } => {}
            _ if self.may_become_task => return Ok(tasks::handle(&view)),
            Status::Asking(asking) if self.may_elicit() && peer.is_modern() => {
                return Ok(self.input_required(&task, asking));
            }
            _ => {}
        }
        outcome::result(self.visit, view, peer, self.notice).await
    }

    fn may_elicit(&self) -> bool {
        self.call.peer.elicits && self.rounds < MOST_ROUNDS
    }

    /// None at the deadline. It may be cancelled without loss.
    pub async fn next_status(&self, updates: &mut Updates) -> Result<Option<Status>, Refusal> {
        while let Ok(update) = timeout_at(self.deadline, updates.next()).await {
            if let Change::Status(status) = update?.change {
                return Ok(Some(status));
            }
        }
        Ok(None)
    }

    /// The state is not signed, since it grants nothing: it names a task, as `task_wait` does.
    fn input_required(&self, task: &str, asking: &Asking) -> Value {
        json!({
            "resultType": "input_required",
            "inputRequests": forms::requests(asking, self.notice.as_deref()),
            "requestState": format!("{task}/{}", self.rounds + 1),
        })
    }
}

impl Caller {
    /// Goes on with a call that was answered with `input_required`.
    pub async fn resume(&self, call: &Call, wait: Duration) -> Result<Value, Refusal> {
        let state = call.params["requestState"].as_str().and_then(|state| state.split_once('/'));
        let Some((task, Ok(rounds))) = state.map(|(task, rounds)| (task, rounds.parse())) else {
            return Err(
                RefusalKind::Invalid.because("`requestState` is not one that this hub gave.")
            );
        };
        let visit = self.visit_for(task).await?;
        let mut attendance = Attendance { rounds, ..Attendance::new(self, visit, call, wait) };
        match submit_all(visit, task, &call.params["inputResponses"]).await? {
            Fate::Declined | Fate::Dismissed => {
                (attendance.rounds, attendance.notice) = (MOST_ROUNDS, Some(UNANSWERED.to_owned()));
            }
            Fate::Unfit(why) | Fate::Late(why) => attendance.notice = Some(why),
            Fate::Taken => {}
        }
        attendance.attend(visit.follow(task).await?).await
    }
}
