//! Small values that doors and agent kinds keep.

use super::{Ruling, Tx};
use crate::{Key, Note, NoteChange, RefusalKind, TaskId, limits, stored_size};

pub(super) fn change(tx: &mut Tx<'_>, changes: &[NoteChange], task: Option<TaskId>) -> Ruling {
    tx.preload(changes.iter().map(|change| Key::Note(change.key.clone())))?;
    for NoteChange { key, value, keep, expected } in changes {
        let (key, now) = (Key::Note(key.clone()), tx.now);
        let known = tx.read::<Note>(&key)?.filter(|note| !note.is_expired(now));
        if expected.as_ref().is_some_and(|it| it.as_ref() != known.map(|note| &note.value)) {
            return Err(RefusalKind::Conflict.because("That changed meanwhile; try again.").into());
        }
        let task = task.or(known.and_then(|note| note.task));
        match value {
            Some(value) if stored_size(value) > limits::NOTE_BYTES => {
                let most = limits::NOTE_BYTES >> 20;
                let words = format!("That is too much to keep: the limit is {most} MiB.");
                return Err(RefusalKind::Limit.because(words).into());
            }
            Some(value) => {
                let expires_at = keep.map(|keep| now + keep);
                tx.put(key, Note { value: value.clone(), task, expires_at });
            }
            None => tx.delete(key),
        }
    }
    Ok(())
}

pub(super) fn tick(tx: &mut Tx<'_>, key: &Key) -> Ruling {
    if tx.read::<Note>(key)?.is_some_and(|note| note.is_expired(tx.now)) {
        tx.delete(key.clone());
    }
    Ok(())
}
