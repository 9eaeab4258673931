//! Everything that happens because time has passed.

use std::time::Duration;

use super::{
    Ruling, Tx, budget, ending, nodes, notes, notices, operate, parking, questions, subscriptions,
    turns,
};
use crate::words::span;
use crate::{
    AgentState, By, Closure, Contact, Fault, Key, NoticeKind, Phase, Policy, Receipt, Rules, Task,
    TaskId, Timestamp, Turn, What,
};

/// A task's timers, in the order in which they count when several are due.
#[derive(Clone, Copy)]
enum Timer {
    /// An ended task has children to cancel or dependents to tell.
    Aftermath,
    /// A resumed task has descendants to let go.
    LetGo,
    Deadline,
    TreeTime,
    Lease,
    Timeout,
    /// The turn is alive but has not advanced.
    Silence,
    Backoff,
    Sleep,
    /// The task is ready but no runner has taken it.
    Neglect,
    /// It has put a descendant's question aside to wait for something that may wait for the asker.
    Unanswered,
}

fn timers(task: &Task, rules: &Rules, now: Timestamp) -> Vec<(Timer, Timestamp)> {
    let policy = rules.policy(&task.agent);
    let (queue, turn) = (&task.queue, task.turn());
    // Keeping an earlier time stops a busy record from going to the back of the queue.
    let at_once = task.due_at.map_or(now, |due| due.min(now));
    if !task.is_live() {
        return ending::has_aftermath(task)
            .then_some((Timer::Aftermath, at_once))
            .into_iter()
            .collect();
    }
    let lets_go = queue.pause.is_none() && queue.keeps_back.is_some();
    let is_watched = !queue.stall_noticed && notices::is_wanted(rules, NoticeKind::Stall);
    let owes_answer = task.phase == Phase::Waiting
        && task.waits.questions.is_empty()
        && !task.questions.referred.is_empty();
    [
        (Timer::LetGo, lets_go.then_some(at_once)),
        (Timer::Deadline, task.deadline),
        (Timer::TreeTime, tree_time_ends(task, policy)),
        (Timer::Lease, turn.map(|turn| turn.lease_until)),
        (Timer::Timeout, turn.map(|turn| turn.timeout_at)),
        (
            Timer::Silence,
            turn.filter(|turn| !turn.silent).map(|turn| turn.advanced_at + policy.stall_after),
        ),
        (Timer::Backoff, queue.backoff_until),
        (Timer::Sleep, task.waits.until),
        (
            Timer::Neglect,
            queue.ready_since.filter(|_| is_watched).map(|since| since + policy.stall_after),
        ),
        (Timer::Unanswered, (is_watched && owes_answer).then(|| task.since + policy.stall_after)),
    ]
    .into_iter()
    .filter_map(|(timer, time)| Some((timer, time?)))
    .collect()
}

fn tree_time_ends(task: &Task, policy: &Policy) -> Option<Timestamp> {
    let left = policy.budget.time?.saturating_sub(Duration::from_millis(task.tree.elapsed_ms));
    Some(task.tree.clock_from? + left)
}

pub(super) fn next_due(task: &Task, rules: &Rules, now: Timestamp) -> Option<Timestamp> {
    timers(task, rules, now).into_iter().map(|(_, time)| time).min()
}

/// A tick is only a hint to look. One that comes early, late or twice does no harm.
pub(super) fn tick(tx: &mut Tx<'_>, key: &Key) -> Ruling {
    let now = tx.now;
    match key {
        Key::Task(id) => tick_task(tx, *id),
        Key::Question(id) => {
            let question = tx.question(*id)?;
            if question.closure.is_none() && question.deadline.is_some_and(|time| time <= now) {
                questions::close(tx, *id, &By::HUB, Closure::Expired)?;
            }
            Ok(())
        }
        Key::Receipt(_) => {
            if tx.read::<Receipt>(key)?.is_some_and(|receipt| receipt.expires_at <= now) {
                tx.delete(key.clone());
            }
            Ok(())
        }
        Key::Agent(name) => parking::tick(tx, name),
        Key::Outbox(name) => notices::tick(tx, name),
        Key::Note(_) => notes::tick(tx, key),
        Key::Subscription(task, name) => subscriptions::tick(tx, *task, name),
        _ => Ok(()),
    }
}

/// Handles one timer. Any other that is due leaves the task due, and gets the next tick.
fn tick_task(tx: &mut Tx<'_>, id: TaskId) -> Ruling {
    let (now, rules, policy) = (tx.now, tx.rules, tx.policy(id)?);
    let task = tx.task_mut(id)?;
    let Some((timer, _)) = timers(task, rules, now).into_iter().find(|(_, time)| *time <= now)
    else {
        return Ok(());
    };
    match timer {
        Timer::Aftermath => ending::aftermath(tx, id)?,
        Timer::LetGo => operate::let_go(tx, id)?,
        Timer::Deadline => {
            let words = "Its deadline passed.";
            ending::fail(tx, id, Some(words), Fault::new("deadline", words))?;
        }
        Timer::TreeTime => {
            let limit = span(policy.budget.time.unwrap_or_default());
            let refusal = budget::exceeded(&task.agent, "time", &limit);
            ending::fail_refused(tx, id, &refusal)?;
        }
        Timer::Lease => match task.turn().cloned() {
            Some(Turn { contact: Contact::HubAway, .. }) => {
                turns::interrupt(tx, id, "its worker did not come back after the hub was away")?;
            }
            Some(turn) if nodes::elsewhere(tx, &turn)? == Some(false) => {
                turns::interrupt(tx, id, "the node that it ran on went away")?;
            }
            Some(Turn { contact: Contact::Closed, .. }) => {
                turns::kill(tx, id, Fault::new("worker_lost", "its worker disconnected"))?;
            }
            _ => {
                let words = format!("its worker sent no heartbeat for {}", span(rules.lease));
                turns::kill(tx, id, Fault::new("lease_expired", words))?;
            }
        },
        Timer::Timeout => {
            let words = format!("the turn ran past its timeout of {}", span(policy.timeout));
            turns::kill(tx, id, Fault::new("timeout", words))?;
        }
        Timer::Silence => {
            task.turn_mut().into_iter().for_each(|turn| turn.silent = true);
            let words = format!("has reported no progress for {}", span(policy.stall_after));
            tx.emit(id, &By::HUB, What::Silent)?;
            notices::about_task(tx, NoticeKind::Stall, id, None, &words)?;
        }
        Timer::Backoff => task.queue.backoff_until = None,
        Timer::Unanswered => {
            task.queue.stall_noticed = true;
            let words =
                format!("has left a child's question open for {}", span(policy.stall_after));
            notices::about_task(tx, NoticeKind::Stall, id, None, &words)?;
        }
        Timer::Sleep => (task.waits.until, task.waits.remote) = (None, None),
        Timer::Neglect => {
            task.queue.stall_noticed = true;
            let agent = Key::Agent(task.agent.clone());
            let is_known = |state: &AgentState| state.pause.is_some() || state.parked.is_some();
            if !tx.read::<AgentState>(&agent)?.is_some_and(is_known) {
                let words = format!("has waited {} for a worker", span(policy.stall_after));
                notices::about_task(tx, NoticeKind::Stall, id, None, &words)?;
            }
        }
    }
    Ok(())
}
