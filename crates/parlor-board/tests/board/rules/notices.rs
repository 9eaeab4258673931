//! Notifications.

use parlor_board::*;

use crate::driver::Board;
use crate::verbs::*;

fn notifying() -> Board {
    let mut board = board_with(|policy| policy.stall_after = secs(10));
    board.notify();
    board
}

fn fail(board: &mut Board, turn: TurnId) {
    board.say(turn, Report::End(Ending::Fail { message: Some("No.".to_owned()), fault: None }));
}

fn fail_one(board: &mut Board) {
    let turn = board.begin();
    fail(board, turn);
}

/// The questions, failures and stalls in each message that has gone out.
fn counts(board: &mut Board) -> Vec<[u64; 3]> {
    let sent = board.deliver(None);
    sent.iter().map(|digest| [digest.questions, digest.failures, digest.stalls]).collect()
}

#[test]
fn a_storm_is_one_message() {
    let mut board = notifying();
    for _ in 0..30 {
        fail_one(&mut board);
        board.pass(secs(1));
    }
    board.pass(secs(5));
    let sent = board.deliver(None);
    assert_eq!((sent.len(), sent[0].failures, sent[0].samples.len()), (1, 30, 10));
    assert_eq!(board.next_due(), None);
}

#[test]
fn a_storm_that_never_lets_up_is_still_reported() {
    let mut board = notifying();
    for _ in 0..16 {
        fail_one(&mut board);
        board.pass(secs(4));
    }
    assert_eq!(counts(&mut board), [[0, 15, 0]]);
    board.pass(secs(5));
    assert_eq!(counts(&mut board), [[0, 1, 0]]);
}

#[test]
fn a_message_is_sent_again_under_the_same_id_until_it_is_delivered() {
    let mut board = notifying();
    fail_one(&mut board);
    board.jump();
    let first = board.deliver(Some("503"));
    fail_one(&mut board);
    board.jump();
    // The hub dies before it can say how this attempt went.
    board.effects.clear();
    board.jump();
    assert_eq!(board.deliver(None), first);
    let second = board.deliver(None);
    assert!(second.len() == 1 && second[0].id != first[0].id);
}

#[test]
fn operators_hear_only_of_what_is_theirs_to_handle() {
    let mut board = notifying();
    let (own, strangers) = (board.begin(), board.begin_as(stranger("ada")));
    let child = board.child(own, "a");
    fail(&mut board, child);
    board.ask(own, ask("style"));
    board.say(strangers, ask("style"));
    board.ask(strangers, Report::Ask(question("pay", "Pay?", Form::Approval)));
    board.cancel(own.task);
    board.pass(secs(5));
    assert_eq!(counts(&mut board), [[2, 0, 0]]);
}

#[test]
fn silent_and_neglected_tasks_are_reported_once() {
    let mut board = notifying();
    let silent = board.begin();
    board.submit(to("editor"));
    board.pause_agent("critic", true);
    board.submit(to("critic"));
    board.pass(secs(12));
    board.complete(silent);
    board.pass(secs(5));
    assert_eq!(counts(&mut board), [[0, 0, 2]]);
    assert_eq!(board.next_due(), None);
}

#[test]
fn a_notifier_gets_only_its_kinds_and_a_removed_one_gets_nothing() {
    let mut board = notifying();
    let questions_only = NoticePolicy { on: vec![NoticeKind::Question], group: secs(5) };
    board.rules.notifiers.insert("pager".to_owned(), questions_only);
    fail_one(&mut board);
    board.rules.notifiers.remove("chat");
    board.pass(secs(5));
    assert_eq!((board.deliver(None).len(), board.all::<Outbox>().count()), (0, 0));
}
