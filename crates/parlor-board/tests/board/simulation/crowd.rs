//! Small trees that do nothing but take and release holds. The rarer deadlocks need more
//! contention than whole programs give.

use parlor_board::*;

use crate::driver::Dice;
use crate::verbs::*;

/// Whatever waits were allowed, the tasks can all finish, children before their parents.
pub fn jostle(seed: u64, traced: bool) {
    let (mut board, mut dice) = (board(), Dice(seed));
    board.traced = traced;
    let mut turns = vec![board.begin(), board.begin()];
    for at in 0..5 {
        let parent = dice.pick(&turns).unwrap();
        turns.push(board.child(parent, &at.to_string()));
    }
    for _ in 0..14 {
        let (turn, name) = (dice.pick(&turns).unwrap(), dice.pick(&["a", "b"]).unwrap());
        let report = if dice.percent(80) { hold(name) } else { release(name) };
        if let Err(refusal) = board.report(turn, report) {
            assert_eq!(refusal.kind, RefusalKind::Cycle);
        }
    }
    loop {
        let live = Vec::from_iter(board.all::<Task>().filter(|task| task.is_live()));
        let is_free = |task: &&&Task| task.children.live == 0 && task.waits.holds.is_empty();
        let Some(free) = dice.pick(&Vec::from_iter(live.iter().filter(is_free))) else {
            return assert!(
                live.is_empty(),
                "a deadlock: {:?}",
                [board.hold("a"), board.hold("b")]
            );
        };
        board.cancel(free.id);
    }
}
