//! Keeps a task's next turn from starting while its last turn's process is still dying.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use parlor_hub::board::TaskId;

#[derive(Default)]
pub(crate) struct Occupied(Mutex<HashMap<TaskId, Weak<tokio::sync::Mutex<()>>>>);

impl Occupied {
    pub fn seat(&self, task: TaskId) -> Arc<tokio::sync::Mutex<()>> {
        let mut seats = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        seats.retain(|_, seat| seat.strong_count() > 0);
        let seat = seats.get(&task).and_then(Weak::upgrade).unwrap_or_default();
        seats.insert(task, Arc::downgrade(&seat));
        seat
    }
}
