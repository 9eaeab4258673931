//! Deleting what has ended. The hub searches; the board checks what it found.

use super::{Ruling, Tx, ending, notes};
use crate::{Erasure, Key, Note, Receipt, RefusalKind, Task, TaskId, Thread};

pub(super) fn erase(tx: &mut Tx<'_>, erasure: &Erasure) -> Ruling {
    let Erasure { tasks, leftovers, notes: changes } = erasure;
    tx.preload(tasks.iter().copied().map(Key::Task).chain(leftovers.iter().cloned()))?;
    let mut near = Vec::new();
    for id in tasks {
        let Some(task) = tx.read::<Task>(&Key::Task(*id))? else { continue };
        near.push(Key::Thread(task.thread));
        near.extend(task.links.after.iter().copied().map(Key::Task));
        near.extend(task.subscriptions.iter().map(|name| Key::Subscription(*id, name.clone())));
    }
    tx.preload(near)?;
    tasks.iter().try_for_each(|id| erase_task(tx, *id))?;

    let mut owners = Vec::new();
    for key in leftovers {
        owners.extend(owner(tx, key)?.map(|owner| (key, owner)));
    }
    tx.preload(owners.iter().map(|(_, owner)| owner.clone()))?;
    for (key, owner) in owners {
        if tx.read::<Task>(&owner)?.is_none() && tx.read::<Thread>(&owner)?.is_none() {
            tx.delete(key.clone());
        }
    }
    notes::change(tx, changes, None)
}

fn owner(tx: &Tx<'_>, key: &Key) -> Ruling<Option<Key>> {
    Ok(match key {
        Key::Note(name) => tx.read::<Note>(key)?.and_then(|note| note.owner(name)),
        _ => tx.read::<Receipt>(key)?.map(|receipt| Key::Task(receipt.task)),
    })
}

/// The store takes the task's events and memos with it, and a root's questions.
fn erase_task(tx: &mut Tx<'_>, id: TaskId) -> Ruling {
    let Some(task) = tx.read::<Task>(&Key::Task(id))?.cloned() else { return Ok(()) };
    if task.is_live() || ending::has_aftermath(&task) {
        let words = format!("Task {} is still at work, so it cannot be deleted.", id.short());
        return Err(RefusalKind::Conflict.because(words).into());
    }
    for other in &task.links.after {
        if let Some(other) = tx.edit::<Task>(&Key::Task(*other))? {
            other.links.dependents.retain(|dependent| *dependent != id);
        }
    }
    task.subscriptions.into_iter().for_each(|name| tx.delete(Key::Subscription(id, name)));
    let key = Key::Thread(task.thread);
    if let Some(thread) = tx.edit::<Thread>(&key)? {
        thread.erased += 1;
        if thread.erased >= thread.tasks {
            tx.delete(key);
        }
    }
    tx.delete(Key::Task(id));
    Ok(())
}
