//! The rules. Each command changes facts; [`settle`] then works out what follows from them.

mod accounts;
mod audit;
mod budget;
mod children;
mod converse;
mod ending;
mod erase;
mod holds;
mod nodes;
mod notes;
mod notices;
mod operate;
mod parking;
mod questions;
mod reports;
mod schedules;
mod settle;
mod submit;
mod subscriptions;
mod timers;
mod turns;
mod tx;

pub use operate::kept_on_retry;

use crate::{
    Command, Digest, Event, Key, Outcome, Record, Refusal, Rules, Subscription, TaskId, Timestamp,
    TurnId,
};
use tx::Tx;

/// The records that the driver has at hand.
pub trait Records {
    fn get(&self, key: &Key) -> Lookup<'_>;
}

pub enum Lookup<'a> {
    Found(&'a Record),
    /// The board has no such record.
    Absent,
    /// The driver has not looked yet.
    NotLoaded,
}

pub struct Context<'a> {
    pub records: &'a dyn Records,
    pub rules: &'a Rules,
    pub now: Timestamp,
    /// Gives 128 unguessable bits.
    pub random: &'a mut dyn FnMut() -> u128,
}

/// What one command does. It touches a bounded number of records: longer work, such as
/// cancelling ten thousand children, is left on a record that is due at once.
#[derive(Debug)]
pub struct Decision {
    pub outcome: Outcome,
    /// None deletes the record.
    pub writes: Vec<(Key, Option<Record>)>,
    pub events: Vec<Event>,
    pub effects: Vec<Effect>,
}

/// What the driver does once the decision is stored. Each can be rebuilt from the records.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// The task wants a [`Command::Lease`].
    Ready { agent: String, task: TaskId },
    /// The runner's slot is free. With `stop`, it was not the runner that ended the turn.
    TurnEnded { turn: TurnId, stop: Option<String> },
    /// Send this, and report with [`Command::Delivered`].
    Deliver { notifier: String, digest: Digest },
    /// Deliver what the subscription has yet to hear, and report with [`Command::Carried`].
    Carry { task: TaskId, subscription: Box<Subscription> },
}

#[derive(Debug)]
pub enum Halt {
    Load(Vec<Key>),
    Refused(Refusal),
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

type Ruling<T = ()> = Result<T, Halt>;

pub fn decide(context: Context<'_>, command: &Command) -> Result<Decision, Halt> {
    let mut tx = Tx::new(context);
    let mut outcome = apply(&mut tx, command)?;
    settle::all(&mut tx)?;
    subscriptions::alert(&mut tx)?;
    audit::observe(&mut tx, command, &outcome)?;
    if let Outcome::Accepted(accepted) = &mut outcome {
        accepted.seq = tx.task(accepted.task)?.seq;
    }
    Ok(tx.finish(outcome))
}

fn apply(tx: &mut Tx<'_>, command: &Command) -> Ruling<Outcome> {
    match command {
        // The hub's hints may be older than the deletion of their task.
        Command::Lease { task, .. }
        | Command::Recover { task, .. }
        | Command::Tick(Key::Task(task))
            if tx.is_gone(*task)? => {}
        Command::Converse(request) => return converse::converse(tx, request),
        Command::Retry { task, by, message, memos, artifacts } => {
            return operate::retry(tx, *task, by, message, memos, artifacts);
        }
        Command::Lease { task, runner } => return turns::lease(tx, *task, runner),
        Command::Report { turn, number, report } => {
            return reports::report(tx, *turn, *number, report);
        }
        Command::Schedule(run) => return schedules::run(tx, run),
        Command::Cancel { task, by } => operate::cancel(tx, *task, by)?,
        Command::Pause { task, by, paused } => operate::pause(tx, *task, by, *paused)?,
        Command::PauseAgent { agent, by, paused } => operate::pause_agent(tx, agent, by, *paused)?,
        Command::Probe { agent } => parking::probe_now(tx, agent)?,
        Command::Renew(turn) => turns::renew(tx, *turn)?,
        Command::Disconnected(turn) => turns::disconnected(tx, *turn)?,
        Command::Recover { task, restarted } => turns::recover(tx, *task, *restarted)?,
        Command::Present(runners) => nodes::present(tx, runners.as_deref())?,
        Command::Bookmark { name, place } => nodes::bookmark(tx, name, *place)?,
        Command::Notes(changes) => notes::change(tx, changes, None)?,
        Command::NotesOf(task, changes) => notes::change(tx, changes, Some(tx.task(*task)?.id))?,
        Command::Subscribe(task, order) => subscriptions::subscribe(tx, *task, order)?,
        Command::Unsubscribe(task, name) => subscriptions::unsubscribe(tx, *task, name)?,
        Command::Carried(report) => subscriptions::carried(tx, report)?,
        Command::Signal { task, key, value } => reports::signal(tx, *task, key, value)?,
        Command::Audit { by, action, subject, changes } => {
            audit::other(tx, by, action, subject, changes)?;
        }
        Command::Erase(erasure) => erase::erase(tx, erasure)?,
        Command::Tick(key) => timers::tick(tx, key)?,
        Command::Delivered { notifier, digest, error } => {
            notices::delivered(tx, notifier, *digest, error.as_deref())?;
        }
    }
    Ok(Outcome::Done)
}
