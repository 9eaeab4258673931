//! Carrying a task's changes to its subscribers.

use std::time::Duration;

use async_trait::async_trait;
use parlor_board::{Carried, Change, Command, Refusal, Stop, Subscribe, Subscription, TaskId};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::{Hub, Update, View, Visit, local};

/// Together they are shorter than the time after which the board takes an attempt for lost.
const ATTEMPT: Duration = Duration::from_secs(5);
const ONE_PARCEL: Duration = Duration::from_secs(12);
/// Attempts at once.
pub(crate) const AT_ONCE: usize = 256;

#[async_trait]
pub trait Courier: Send + Sync {
    /// It has 12 seconds. After a crash it may be given the same parcel again.
    async fn deliver(&self, hub: &Hub, parcel: &Parcel<'_>) -> Result<(), Undelivered>;
}

/// One change, for one subscriber.
pub struct Parcel<'a> {
    pub name: &'a str,
    pub target: &'a Value,
    /// As the task's caller.
    pub visit: &'a Visit,
    /// The task just after the change.
    pub view: &'a View,
    pub update: Update,
}

/// The words are shown to operators, so they must hold no secret.
#[derive(Debug)]
pub enum Undelivered {
    /// It is tried again, with back-off, for a day. Later changes wait behind it.
    Later(String),
    /// It is dropped, and the next change is tried.
    Never(String),
}

pub(crate) async fn carry(hub: Hub, task: TaskId, subscription: Subscription) {
    let (name, round) = (subscription.order.name.clone(), subscription.round);
    let (mut sent, deadline) = (subscription.sent, Instant::now() + ATTEMPT);
    let stop = match timeout(ATTEMPT, hub.0.carrying.acquire()).await {
        Ok(_slot) => attempt(&hub, task, &subscription, &mut sent, deadline)
            .await
            .unwrap_or_else(|refusal| Some(Stop::Failed(refusal.message))),
        Err(_) => Some(Stop::OutOfTime),
    };
    hub.tell(Command::Carried(Carried { task, name, round, sent, stop })).await;
}

async fn attempt(
    hub: &Hub,
    id: TaskId,
    subscription: &Subscription,
    sent: &mut u64,
    deadline: Instant,
) -> Result<Option<Stop>, Refusal> {
    let (task, order) = (hub.task(id).await?, &subscription.order);
    let visit = Visit {
        hub: hub.clone(),
        pass: Default::default(),
        by: task.caller.clone(),
        agent: task.agent.clone(),
    };
    let mut view = View::of(&task, &[]);
    for event in visit.past(&task, task.seq).await? {
        view.transcript.apply(&event);
        let is_owed = event.seq > *sent && order.on.wants(&event);
        let Some(change) = Change::of(&event).filter(|_| is_owed) else {
            continue;
        };
        if Instant::now() > deadline {
            return Ok(Some(Stop::OutOfTime));
        }
        let update = Update { seq: event.seq, at: event.at, change };
        let (name, target) = (&order.name, &order.target);
        let parcel = Parcel { name, target, visit: &visit, view: &view, update };
        let late = || Undelivered::Later(format!("it took over {} seconds", ONE_PARCEL.as_secs()));
        let outcome = timeout(ONE_PARCEL, hand_over(hub, order, &parcel)).await;
        match outcome.unwrap_or_else(|_| Err(late())) {
            Ok(()) => *sent = event.seq,
            Err(Undelivered::Later(why)) => return Ok(Some(Stop::Failed(why))),
            Err(Undelivered::Never(why)) => {
                *sent = event.seq;
                return Ok(Some(Stop::Refused(why)));
            }
        }
    }
    Ok(None)
}

async fn hand_over(hub: &Hub, order: &Subscribe, parcel: &Parcel<'_>) -> Result<(), Undelivered> {
    if order.courier == local::COURIER {
        return local::clean_up(hub, parcel).await;
    }
    match hub.fleet().couriers.get(&order.courier) {
        Some(courier) => courier.deliver(hub, parcel).await,
        None => Err(Undelivered::Later(format!("nothing here carries `{}`", order.courier))),
    }
}
