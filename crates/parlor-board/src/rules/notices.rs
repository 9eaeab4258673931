//! Notifications: gathered with the change that caused them, and retried until delivered.

use std::time::Duration;

use super::subscriptions::{DELIVERY_LEASE, retry_gap};
use super::{Effect, Ruling, Tx};
use crate::words::clip;
use crate::{
    Delivery, Digest, Fingerprint, Key, Notice, NoticeKind, Outbox, QuestionId, Rules, TaskId,
    Timestamp, limits,
};

const SAMPLES: usize = 10;
/// A storm that never lets up still gives a message after this many grouping periods.
const LONGEST_GATHERING: u32 = 12;

pub(super) fn is_wanted(rules: &Rules, kind: NoticeKind) -> bool {
    rules.notifiers.values().any(|notifier| notifier.on.contains(&kind))
}

/// `words` continue a sentence that begins with the task's name.
pub(super) fn about_task(
    tx: &mut Tx<'_>,
    kind: NoticeKind,
    id: TaskId,
    question: Option<QuestionId>,
    words: &str,
) -> Ruling {
    let task = tx.task(id)?;
    let text = format!("{} {words}", task.label());
    post(tx, &Notice { kind, agent: task.agent.clone(), task: Some(id), question, text })
}

pub(super) fn post(tx: &mut Tx<'_>, notice: &Notice) -> Ruling {
    let (now, rules) = (tx.now, tx.rules);
    for (name, policy) in
        rules.notifiers.iter().filter(|(_, policy)| policy.on.contains(&notice.kind))
    {
        let id = Fingerprint::from_bits(tx.random());
        let outbox = tx.edit_or_default::<Outbox>(&Key::Outbox(name.clone()))?;
        let digest = outbox.gathering.get_or_insert_with(|| Digest {
            id,
            first_at: now,
            last_at: now,
            questions: 0,
            failures: 0,
            stalls: 0,
            samples: Vec::new(),
        });
        digest.last_at = now;
        *match notice.kind {
            NoticeKind::Question => &mut digest.questions,
            NoticeKind::Failure => &mut digest.failures,
            NoticeKind::Stall => &mut digest.stalls,
        } += 1;
        if digest.samples.len() < SAMPLES {
            digest.samples.push(notice.clone());
        }
        if outbox.sending.is_none() {
            outbox.due_at = Some(gathered_at(digest, policy.group));
        }
    }
    Ok(())
}

fn gathered_at(digest: &Digest, group: Duration) -> Timestamp {
    (digest.last_at + group).min(digest.first_at + group.saturating_mul(LONGEST_GATHERING))
}

pub(super) fn tick(tx: &mut Tx<'_>, name: &str) -> Ruling {
    let (now, key) = (tx.now, Key::Outbox(name.to_owned()));
    let is_configured = tx.rules.notifiers.contains_key(name);
    let Some(outbox) = tx.edit::<Outbox>(&key)? else { return Ok(()) };
    if outbox.due_at.is_none_or(|due| due > now) {
        return Ok(());
    }
    if outbox.sending.is_none() {
        let delivery = |digest| Delivery { digest, attempts: 0, last_error: None };
        outbox.sending = outbox.gathering.take().map(delivery);
    }
    let Some(delivery) = outbox.sending.as_mut().filter(|_| is_configured) else {
        tx.delete(key);
        return Ok(());
    };
    delivery.attempts = delivery.attempts.saturating_add(1);
    outbox.due_at = Some(now + DELIVERY_LEASE);
    let digest = delivery.digest.clone();
    tx.effects.push(Effect::Deliver { notifier: name.to_owned(), digest });
    Ok(())
}

pub(super) fn delivered(
    tx: &mut Tx<'_>,
    name: &str,
    digest: Fingerprint,
    error: Option<&str>,
) -> Ruling {
    let now = tx.now;
    let group = tx.rules.notifiers.get(name).map_or(Duration::ZERO, |policy| policy.group);
    let Some(outbox) = tx.edit::<Outbox>(&Key::Outbox(name.to_owned()))? else { return Ok(()) };
    let Some(delivery) = outbox.sending.as_mut().filter(|sent| sent.digest.id == digest) else {
        return Ok(());
    };
    if let Some(error) = error {
        delivery.last_error = Some(clip(error, limits::LINE_CHARS));
        outbox.due_at = Some(now + retry_gap(delivery.attempts));
    } else {
        outbox.sending = None;
        outbox.due_at = outbox.gathering.as_ref().map(|next| gathered_at(next, group));
    }
    Ok(())
}
