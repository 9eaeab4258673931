//! What doors and agent kinds keep: notes, subscriptions, and word from strangers.

use parlor_board::*;
use serde_json::{Value, json};

use crate::driver::Board;
use crate::verbs::*;

fn put(value: u32) -> NoteChange {
    NoteChange { key: "hub/n/a".to_owned(), value: Some(json!(value)), keep: None, expected: None }
}

fn note(board: &Board) -> Option<&Note> {
    board.get(&Key::Note(put(0).key))
}

fn subscribe(board: &mut Board, task: TaskId, on: Trigger) {
    let order = Subscribe { name: "hook".into(), courier: "door".into(), target: Value::Null, on };
    board.send(Command::Subscribe(task, order)).unwrap();
}

/// The attempts that have begun since the last call, each as its report if nothing were sent.
fn attempts(board: &mut Board) -> Vec<Carried> {
    board.tick_due();
    let attempt = |effect| match effect {
        Effect::Carry { task, subscription } => {
            let Subscription { order, round, sent, .. } = *subscription;
            Some(Carried { task, name: order.name, round, sent, stop: None })
        }
        _ => None,
    };
    std::mem::take(&mut board.effects).into_iter().filter_map(attempt).collect()
}

fn only_attempt(board: &mut Board) -> Carried {
    let [attempt] = <[Carried; 1]>::try_from(attempts(board)).unwrap();
    attempt
}

fn succeed(board: &mut Board, attempt: Carried) {
    let sent = board.task(attempt.task).seq;
    board.send(Command::Carried(Carried { sent, ..attempt })).unwrap();
}

fn fail(board: &mut Board, attempt: Carried) {
    let stop = Some(Stop::Failed("down".to_owned()));
    board.send(Command::Carried(Carried { stop, ..attempt })).unwrap();
}

fn mishaps(board: &Board, task: TaskId, wanted: &Mishap) -> usize {
    board.count(task, |what| matches!(what, What::Delivery { mishap, .. } if mishap == wanted))
}

#[test]
fn a_note_changes_only_from_what_was_expected_and_expires() {
    let mut board = board();
    let create = NoteChange { expected: Some(None), keep: Some(secs(5)), ..put(1) };
    board.send(Command::Notes(vec![create.clone()])).unwrap();
    refused(board.send(Command::Notes(vec![create])), RefusalKind::Conflict);
    assert_eq!(note(&board).unwrap().value, 1);
    board.pass(secs(5));
    assert_eq!(note(&board), None);
}

#[test]
fn a_repeated_message_does_not_write_its_notes_again() {
    let mut board = board();
    let request = |value| Converse {
        key: Some(RequestKey::Loose("once".to_owned())),
        extras: Extras { notes: vec![put(value)], subscribe: None },
        ..converse(owner(), Intent::Submit(to("editor")), "work")
    };
    let task = board.accept(request(1)).unwrap().task;
    board.accept(request(2)).unwrap();
    assert_eq!(note(&board), Some(&Note { value: json!(1), task: Some(task), expires_at: None }));
}

#[test]
fn one_attempt_runs_at_a_time_and_news_that_comes_meanwhile_gets_the_next() {
    let mut board = board();
    let turn = board.begin();
    subscribe(&mut board, turn.task, Trigger::Change);
    board.say(turn, step("private", 1));
    assert!(attempts(&mut board).is_empty());
    board.say(turn, progress("one"));
    let first = only_attempt(&mut board);
    board.complete(turn);
    assert!(attempts(&mut board).is_empty());
    board.send(Command::Carried(first)).unwrap();
    let second = only_attempt(&mut board);
    succeed(&mut board, second);
    assert_eq!(board.next_due(), None);
}

#[test]
fn a_lost_attempt_is_made_again_and_its_late_report_changes_nothing() {
    let mut board = board();
    let turn = board.begin();
    subscribe(&mut board, turn.task, Trigger::Settled);
    board.complete(turn);
    let lost = only_attempt(&mut board);
    board.pass(secs(20));
    let again = only_attempt(&mut board);
    succeed(&mut board, lost);
    fail(&mut board, again);
    board.jump();
    let last = only_attempt(&mut board);
    succeed(&mut board, last);
    assert_eq!(mishaps(&board, turn.task, &Mishap::Recovered), 1);
}

#[test]
fn a_receiver_that_stays_down_is_reported_once_and_given_up_after_a_day() {
    let mut board = board();
    let turn = board.begin();
    board.complete(turn);
    subscribe(&mut board, turn.task, Trigger::End);
    let began = board.now;
    loop {
        let attempt = only_attempt(&mut board);
        fail(&mut board, attempt);
        if !board.jump() {
            break;
        }
    }
    assert_eq!(board.now.since(began).as_secs() / 3_600, 24);
    assert_eq!(mishaps(&board, turn.task, &Mishap::Retrying("down".to_owned())), 1);
    assert_eq!(mishaps(&board, turn.task, &Mishap::GaveUp("down".to_owned())), 1);
    assert!(board.task(turn.task).subscriptions.is_empty());
}

#[test]
fn word_from_a_stranger_ends_the_wait_whenever_it_comes() {
    let key = "reply".to_owned();
    let wait = || Report::Remote(Remote { key: key.clone(), words: "mail".into() }, secs(600));
    let signal = |task, value: u32| Command::Signal { task, key: key.clone(), value: json!(value) };
    let mut board = board();

    let early = board.begin();
    board.send(signal(early.task, 1)).unwrap();
    assert_eq!(board.say(early, wait()), Outcome::Done);

    let late = board.begin();
    board.block_on(late, wait());
    assert_eq!(board.reason(late.task), Some(Reason::Remote));
    board.send(signal(late.task, 1)).unwrap();
    board.send(signal(late.task, 2)).unwrap();
    assert!(board.is_ready(late.task));
    assert_eq!(board.memo(late.task, MemoKind::Step, &key), Some(&MemoBody::Step(json!(1))));

    let never = board.begin();
    board.block_on(never, wait());
    board.pass(secs(600));
    assert!(board.is_ready(never.task));
}
