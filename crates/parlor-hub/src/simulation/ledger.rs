//! What the hub has told the world, to hold against what it stored.

use std::cell::RefCell;
use std::collections::BTreeMap;

use parlor_board::{Event, Hold, Key, State, Task, TaskId, Transcript, What};
use parlor_wire::frames::Turn;

use crate::Hub;

#[derive(Default)]
pub(super) struct Ledger {
    accepted: RefCell<BTreeMap<TaskId, usize>>,
    streamed: RefCell<Vec<Event>>,
    /// For each task and step, the first turn that was told that it was saved.
    saved: RefCell<BTreeMap<(String, String), u32>>,
}

impl Ledger {
    pub fn accepted(&self, task: TaskId, number: usize) {
        self.accepted.borrow_mut().insert(task, number);
    }

    pub fn streamed(&self, event: &Event) {
        self.streamed.borrow_mut().push(event.clone());
    }

    pub fn saved(&self, turn: &Turn, step: &str) {
        self.saved.borrow_mut().entry((turn.task.clone(), step.to_owned())).or_insert(turn.turn);
    }

    pub fn running(&self, turn: &Turn, step: &str) {
        let saved_in = self.saved.borrow().get(&(turn.task.clone(), step.to_owned())).copied();
        assert!(saved_in.is_none_or(|it| it > turn.turn), "the saved step `{step}` ran again");
    }

    /// Gives every stored event.
    pub async fn check(&self, hub: &Hub, tasks: usize) -> Vec<Event> {
        let feed = hub.0.reader.feed(0, usize::MAX).await.unwrap();
        let events: Vec<Event> = feed.into_iter().map(|(_, _, event)| event).collect();
        for event in self.streamed.borrow().iter() {
            assert!(events.contains(event), "an event was streamed but not stored: {event:?}");
        }
        for event in &events {
            if let What::Progress(text) = &event.what {
                assert_eq!(*text, event.turn.to_string(), "a stale turn wrote {event:?}");
            }
        }
        let count = |is: fn(&What) -> bool| events.iter().filter(|event| is(&event.what)).count();
        let submitted = count(|what| matches!(what, What::Submitted(_)));
        assert_eq!(submitted, 2 * tasks, "a repeated request started another task");
        assert_eq!(
            count(|what| matches!(what, What::Ended(_))),
            submitted,
            "a task did not end once"
        );

        for (id, number) in self.accepted.take() {
            let task: Task = hub.task(id).await.expect("an accepted task was lost");
            let result = Transcript::of(events.iter().filter(|event| event.task == id)).text();
            assert_eq!((task.state(), result), (State::Completed, format!("{number} a{number}")));
        }
        let hold = hub.record::<Hold>(Key::Hold(super::workers::HOLD.to_owned())).await.unwrap();
        assert_eq!(hold, None, "a hold was leaked");
        events
    }
}
