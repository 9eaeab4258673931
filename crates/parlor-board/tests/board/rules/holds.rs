//! Named locks.

use parlor_board::*;

use crate::driver::Board;
use crate::verbs::*;

fn user(board: &Board, name: &str) -> Option<TaskId> {
    board.hold(name).and_then(Hold::user)
}

fn holding(board: &mut Board, name: &str) -> TurnId {
    let turn = board.begin();
    assert_eq!(board.say(turn, hold(name)), Outcome::Done);
    turn
}

#[test]
fn a_hold_outlives_turns_and_waiters_queue_in_order() {
    let mut board = board();
    let first = holding(&mut board, "repo");
    board.ask(first, ask("style"));
    let waiters = [(); 3].map(|()| {
        let turn = board.begin();
        board.block_on(turn, hold("repo"));
        turn.task
    });
    board.cancel(waiters[1]);
    assert_eq!(board.reason(waiters[0]), Some(Reason::Hold));
    board.cancel(first.task);
    for task in [waiters[0], waiters[2]] {
        assert_eq!(user(&board, "repo"), Some(task));
        let turn = board.lease(task);
        assert_eq!(board.say(turn, hold("repo")), Outcome::Done);
        board.complete(turn);
    }
    assert_eq!(board.hold("repo"), None);
}

#[test]
fn names_match_exactly() {
    let mut board = board();
    for name in ["repo:src", "repo:src/auth", "Repo:src", "repo:src "] {
        holding(&mut board, name);
    }
}

#[test]
fn descendants_borrow_one_at_a_time_ahead_of_outsiders() {
    let mut board = board();
    let (root, outsider) = (holding(&mut board, "repo"), board.begin());
    board.block_on(outsider, hold("repo"));
    let (a, b) = (board.child(root, "a"), board.child(root, "b"));
    assert_eq!(board.say(a, hold("repo")), Outcome::Done);
    board.block_on(b, hold("repo"));
    board.complete(a);
    assert_eq!(user(&board, "repo"), Some(b.task));
    board.cancel(b.task);
    assert_eq!(user(&board, "repo"), Some(root.task));
    board.complete(root);
    assert!(board.is_ready(outsider.task));
}

#[test]
fn a_replayed_release_does_not_give_up_a_hold_that_was_taken_again() {
    let mut board = board();
    let mut turn = board.begin();
    let mut waiter = None;
    for _ in 0..3 {
        for report in [hold("repo"), release("repo"), hold("repo")] {
            assert_eq!(board.say(turn, report), Outcome::Done);
        }
        waiter.get_or_insert_with(|| {
            let other = board.begin();
            board.block_on(other, hold("repo"));
            other.task
        });
        turn = board.next_turn(turn);
        assert_eq!(user(&board, "repo"), Some(turn.task));
    }
    for report in [hold("repo"), release("repo"), hold("repo"), release("repo")] {
        board.say(turn, report);
    }
    assert_eq!(user(&board, "repo"), waiter);
}

#[test]
fn code_that_runs_again_takes_its_released_hold_again() {
    let mut board = board();
    let turn = holding(&mut board, "repo");
    board.say(turn, release("repo"));
    holding(&mut board, "repo");
    let turn = board.next_turn(turn);
    assert_eq!(board.say(turn, hold("repo")), Outcome::Pending);
}

#[test]
fn a_wait_that_would_close_a_cycle_is_refused_and_the_cycle_named() {
    let mut board = board();
    let [a, b, c] = ["a", "b", "c"].map(|name| holding(&mut board, name));
    board.block_on(a, hold("b"));
    board.block_on(b, hold("c"));
    let words = refused(board.report(c, hold("a")), RefusalKind::Cycle);
    for (name, turn) in [("a", a), ("b", b), ("c", c)] {
        assert_says(&words, &format!("`{name}` behind {}", board.task(turn.task).label()));
    }
    board.complete(c);
    assert!(board.is_ready(b.task));
}

#[test]
fn a_cycle_may_run_through_a_child() {
    let mut board = board();
    let (parent, other) = (holding(&mut board, "a"), holding(&mut board, "b"));
    let child = board.child(parent, "child");
    board.block_on(child, hold("b"));
    assert_says(&refused(board.report(other, hold("a")), RefusalKind::Cycle), "its child");
}

#[test]
fn a_cycle_may_run_through_a_borrower_whose_lender_is_still_in_line() {
    let mut board = board();
    holding(&mut board, "a");
    let (ahead, lender) = (board.begin(), board.begin());
    let (helper, borrower) = (board.child(ahead, "helper"), board.child(lender, "borrower"));
    board.say(borrower, hold("b"));
    for turn in [ahead, lender, borrower] {
        board.block_on(turn, hold("a"));
    }
    refused(board.report(helper, hold("b")), RefusalKind::Cycle);
}

#[test]
fn a_borrower_keeps_its_place_when_its_lender_lets_go() {
    let mut board = board();
    let (lender, outsider) = (holding(&mut board, "repo"), board.begin());
    board.block_on(outsider, hold("repo"));
    let (a, b) = (board.child(lender, "a"), board.child(lender, "b"));
    board.say(a, hold("repo"));
    board.block_on(b, hold("repo"));
    // Falling behind the outsider would be a new wait, which nothing had checked for cycles.
    board.say(lender, release("repo"));
    board.complete(a);
    assert_eq!(user(&board, "repo"), Some(b.task));
}

#[test]
fn a_refused_hold_is_not_granted_by_sending_it_again() {
    let mut board = board();
    let (other, turn) = (holding(&mut board, "a"), holding(&mut board, "b"));
    board.block_on(other, hold("b"));
    let numbered = |number, report| Command::Report { turn, number: Some(number), report };
    refused(board.send(numbered(1, hold("a"))), RefusalKind::Cycle);
    board.send(numbered(2, progress("meanwhile"))).unwrap();
    refused(board.send(numbered(1, hold("a"))), RefusalKind::Cycle);
}
