//! The fair pick among ready tasks of one priority.

use std::collections::VecDeque;

use parlor_board::TaskId;

/// Takes one task from each lane in turn, and goes round again, until it has `limit`.
pub(crate) fn take_turns(lanes: Vec<(String, Vec<TaskId>)>, limit: usize) -> Vec<(TaskId, String)> {
    let mut round: VecDeque<_> =
        lanes.into_iter().map(|(lane, tasks)| (lane, tasks.into_iter())).collect();
    let mut picked = Vec::new();
    while picked.len() < limit
        && let Some((lane, mut tasks)) = round.pop_front()
    {
        if let Some(task) = tasks.next() {
            picked.push((task, lane.clone()));
            round.push_back((lane, tasks));
        }
    }
    picked
}
