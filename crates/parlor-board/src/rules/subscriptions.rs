//! Deliveries of a task's changes: due with the change that causes them, and retried in order.

use std::time::Duration;

use super::tx::check_room;
use super::{Effect, Ruling, Tx};
use crate::limits::check_name;
use crate::words::clip;
use crate::{
    By, Carried, Key, Mishap, RefusalKind, Stop, Subscribe, Subscription, TaskId, Trigger, Trouble,
    What, limits, stored_size,
};

/// An attempt that nobody reports on, because the hub died, is made again after this long.
pub(super) const DELIVERY_LEASE: Duration = Duration::from_secs(20);
const LONGEST_RETRY_GAP: Duration = Duration::from_secs(300);
const PATIENCE: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) fn retry_gap(attempts: u32) -> Duration {
    Duration::from_millis(500).saturating_mul(2u32.saturating_pow(attempts)).min(LONGEST_RETRY_GAP)
}

/// It hears of what happens from now on. One that waits only for the end hears of it in any case.
pub(super) fn subscribe(tx: &mut Tx<'_>, id: TaskId, order: &Subscribe) -> Ruling {
    check_name("subscription", &order.name)?;
    if stored_size(&order.target) > limits::TARGET_BYTES {
        let words = format!("A subscription's limit is {} KiB.", limits::TARGET_BYTES >> 10);
        return Err(RefusalKind::Limit.because(words).into());
    }
    let (key, now) = (Key::Subscription(id, order.name.clone()), tx.now);
    if tx.task(id)?.subscriptions.contains(&order.name)
        && let Some(known) = tx.edit::<Subscription>(&key)?
    {
        known.order = order.clone();
        return Ok(());
    }
    let task = tx.task_mut(id)?;
    check_room(task.subscriptions.len(), limits::SUBSCRIPTIONS, "subscriptions to one task")?;
    task.subscriptions.push(order.name.clone());
    let (order, is_late) = (order.clone(), order.on == Trigger::End && !task.is_live());
    let (sent, due_at) = if is_late { (0, Some(now)) } else { (task.seq, None) };
    tx.put(key, Subscription { order, sent, round: 0, has_news: is_late, trouble: None, due_at });
    Ok(())
}

pub(super) fn unsubscribe(tx: &mut Tx<'_>, id: TaskId, name: &str) -> Ruling {
    let key = Key::Subscription(id, name.to_owned());
    if tx.read::<Subscription>(&key)?.is_some() {
        tx.task_mut(id)?.subscriptions.retain(|other| other != name);
        tx.delete(key);
    }
    Ok(())
}

/// Makes due every subscription that wants one of this decision's events.
pub(super) fn alert(tx: &mut Tx<'_>) -> Ruling {
    let (now, mut alerted) = (tx.now, Vec::new());
    for event in tx.events() {
        for name in &tx.task(event.task)?.subscriptions {
            let key = Key::Subscription(event.task, name.clone());
            let known = tx.read::<Subscription>(&key)?;
            if known.is_some_and(|it| event.seq > it.sent && it.order.on.wants(event)) {
                alerted.push(key);
            }
        }
    }
    for key in alerted {
        if let Some(subscription) = tx.edit::<Subscription>(&key)? {
            subscription.has_news = true;
            subscription.due_at.get_or_insert(now);
        }
    }
    Ok(())
}

pub(super) fn tick(tx: &mut Tx<'_>, task: TaskId, name: &str) -> Ruling {
    let (now, key) = (tx.now, Key::Subscription(task, name.to_owned()));
    let Some(subscription) = tx.edit::<Subscription>(&key)? else { return Ok(()) };
    if subscription.due_at.is_some_and(|due| due <= now) {
        subscription.round += 1;
        (subscription.has_news, subscription.due_at) = (false, Some(now + DELIVERY_LEASE));
        let subscription = Box::new(subscription.clone());
        tx.effects.push(Effect::Carry { task, subscription });
    }
    Ok(())
}

pub(super) fn carried(tx: &mut Tx<'_>, report: &Carried) -> Ruling {
    let (now, key) = (tx.now, Key::Subscription(report.task, report.name.clone()));
    if tx.read::<Subscription>(&key)?.is_none_or(|it| it.round != report.round) {
        return Ok(());
    }
    let latest = tx.task(report.task)?.seq;
    let Some(subscription) = tx.edit::<Subscription>(&key)? else { return Ok(()) };
    subscription.sent = subscription.sent.max(report.sent);
    subscription.due_at = (subscription.has_news || report.stop.is_some()).then_some(now);
    let before = subscription.trouble.take();
    let mishap = match &report.stop {
        None => before.map(|_| Mishap::Recovered),
        Some(Stop::OutOfTime) => {
            subscription.trouble = before;
            None
        }
        Some(Stop::Refused(error)) => Some(Mishap::GaveUp(clip(error, limits::LINE_CHARS))),
        Some(Stop::Failed(error)) => {
            let error = clip(error, limits::LINE_CHARS);
            let (since, attempts) = before.map_or((now, 1), |it| (it.since, it.attempts + 1));
            if now.since(since) >= PATIENCE {
                (subscription.sent, subscription.due_at) = (latest, None);
                Some(Mishap::GaveUp(error))
            } else {
                subscription.trouble = Some(Trouble { since, attempts, error: error.clone() });
                subscription.due_at = Some(now + retry_gap(attempts));
                (attempts == 1).then_some(Mishap::Retrying(error))
            }
        }
    };
    let Subscribe { name, courier, on, .. } = subscription.order.clone();
    let is_spent = on == Trigger::End && subscription.due_at.is_none();
    if let Some(mishap) = mishap {
        tx.emit(report.task, &By::HUB, What::Delivery { name, courier, mishap })?;
    }
    if is_spent { unsubscribe(tx, report.task, &report.name) } else { Ok(()) }
}
