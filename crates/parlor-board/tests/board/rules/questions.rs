//! Asking, answering, expiry and rising.

use parlor_board::*;

use crate::driver::Board;
use crate::verbs::*;

fn worded(text: &str) -> Report {
    Report::Ask(question("style", text, Form::Free))
}

fn approval() -> Report {
    Report::Ask(question("pay", "Pay?", Form::Approval))
}

/// The first turn of a child whose parent says that it answers, and now waits for it.
fn answered_child(board: &mut Board, parent: TurnId) -> TurnId {
    let child = board.start(parent, Call { answers: true, ..call("review", "critic") });
    board.block_on(parent, wait(&["review"]));
    board.lease(child)
}

/// Runs the parent up to where it is shown the question.
fn shown(board: &mut Board, parent: TaskId, question: QuestionId) -> TurnId {
    let turn = board.lease(parent);
    let expected = vec![("review".to_owned(), board.question(question).clone())];
    assert_eq!(board.say(turn, wait(&["review"])), Outcome::Referred(expected));
    turn
}

#[test]
fn the_first_answer_wins_and_a_later_one_is_told_who_won() {
    let mut board = board();
    let turn = board.begin_as(stranger("ada"));
    let id = board.ask(turn, ask("style"));
    assert_eq!(board.next_due(), None);
    board.answer_as(person("grace"), turn.task, "ink").unwrap();
    let words = refused(board.answer_as(stranger("ada"), turn.task, "oil"), RefusalKind::Closed);
    assert_says(&words, "answered by grace: \"ink\"");

    let turn = board.lease(turn.task);
    let closure = Closure::Answered(Box::new(board.answer_to(id).clone()));
    assert_eq!(board.say(turn, ask("style")), Outcome::Closed(closure));
    board.complete(turn);
}

#[test]
fn an_answer_that_comes_before_the_turn_ends_requeues_at_once() {
    let mut board = board();
    let turn = board.begin();
    board.say(turn, ask("style"));
    board.answer(turn.task, "ink");
    board.say(turn, Report::End(Ending::Wait));
    assert!(board.is_ready(turn.task));
}

#[test]
fn a_question_that_suspends_ends_the_turn_only_if_it_must_wait() {
    let mut board = board();
    let asked = Report::Ask(Ask { suspends: true, ..question("style", "Which?", Form::Free) });
    let turn = board.begin();
    assert_eq!(board.say(turn, asked.clone()), Outcome::Pending);
    assert!(board.task(turn.task).is_asking());
    board.answer(turn.task, "ink");
    let turn = board.lease(turn.task);
    assert!(matches!(board.say(turn, asked), Outcome::Closed(Closure::Answered(_))));
    board.complete(turn);
}

#[test]
fn a_task_with_several_questions_needs_each_answered_by_id() {
    let mut board = board();
    let turn = board.begin();
    board.say(turn, ask("style"));
    let question = Some(board.ask(turn, ask("size")));
    let words = refused(board.answer_as(owner(), turn.task, "ink"), RefusalKind::Ambiguous);
    assert_says(&words, "Which size?");
    board.accept(converse(owner(), Intent::Answer { task: turn.task, question }, "big")).unwrap();
    assert_eq!(board.reason(turn.task), Some(Reason::Question));
    board.answer(turn.task, "ink");
    assert!(board.is_ready(turn.task));
}

#[test]
fn expiry_is_its_own_outcome() {
    let mut board = board_with(|policy| policy.question_timeout = Some(secs(60)));
    let (by_default, by_itself) = (board.begin(), board.begin());
    board.ask(by_default, approval());
    let patient = Ask { timeout: Some(secs(90)), ..question("q", "Well?", Form::Free) };
    board.ask(by_itself, Report::Ask(patient));
    board.pass(secs(60));
    assert_eq!(board.reason(by_itself.task), Some(Reason::Question));
    let words = refused(board.answer_as(owner(), by_default.task, "yes"), RefusalKind::Closed);
    assert_says(&words, "expired");
    let turn = board.lease(by_default.task);
    assert_eq!(board.say(turn, approval()), Outcome::Closed(Closure::Expired));
}

#[test]
fn commit_order_settles_races_between_answer_expiry_and_cancel() {
    let mut board = board_with(|policy| policy.question_timeout = Some(secs(60)));
    let (canceled, late) = (board.begin(), board.begin());
    let (withdrawn, answered) = (board.ask(canceled, ask("a")), board.ask(late, ask("b")));
    board.cancel(canceled.task);
    refused(board.answer_as(owner(), canceled.task, "ink"), RefusalKind::Closed);
    board.now = board.now + secs(61);
    board.answer(late.task, "ink");
    board.send(Command::Tick(Key::Question(answered))).unwrap();
    assert_eq!(board.answer_to(answered).text, "ink");
    assert_eq!(board.question(withdrawn).closure, Some(Closure::Withdrawn));
}

#[test]
fn a_changed_question_is_asked_again_and_three_changes_fail_the_task() {
    let mut board = board();
    let task = board.submit(to("editor"));
    for text in ["One?", "Two?", "Three?"] {
        let turn = board.lease(task);
        board.ask(turn, worded(text));
        board.answer(task, "ink");
    }
    let turn = board.lease(task);
    assert!(matches!(board.say(turn, worded("Four?")), Outcome::Exceeded(_)));
    assert_says(&board.failure(task).message, "changed 3 times in a row");
}

#[test]
fn only_changes_in_a_row_count() {
    let mut board = board();
    let mut turn = board.begin();
    for text in ["One?", "Two?", "Three?", "Four?", "Five?"] {
        board.ask(turn, worded(text));
        board.answer(turn.task, "ink");
        turn = board.lease(turn.task);
        assert!(matches!(board.say(turn, worded(text)), Outcome::Closed(_)));
        turn = board.next_turn(turn);
    }
    board.complete(turn);
}

#[test]
fn sending_a_changed_question_twice_does_not_hide_the_change() {
    let mut board = board();
    let task = board.submit(to("editor"));
    for text in ["One?", "Two?", "Three?"] {
        let turn = board.lease(task);
        board.say(turn, worded(text));
        board.ask(turn, worded(text));
        board.answer(task, "ink");
    }
    let turn = board.lease(task);
    assert!(matches!(board.say(turn, worded("Four?")), Outcome::Exceeded(_)));
}

#[test]
fn an_answer_to_the_old_wording_does_not_count_for_the_new() {
    let mut board = board();
    let turn = board.begin();
    board.say(turn, worded("Pay 5?"));
    let question = Some(board.task(turn.task).questions.own[0]);
    board.ask(turn, worded("Pay 500?"));
    let late = converse(owner(), Intent::Answer { task: turn.task, question }, "yes");
    assert_says(&refused(board.accept(late), RefusalKind::Closed), "withdrawn");
}

#[test]
fn a_grandchilds_question_is_the_roots_own_to_a_stranger() {
    let mut board = board();
    let root = board.begin_as(stranger("ada"));
    let child = board.child(root, "child");
    let grandchild = board.child(child, "grandchild");
    board.block_on(root, wait(&["child"]));
    board.block_on(child, wait(&["grandchild"]));
    let id = board.ask(grandchild, ask("style"));
    let status = board.transcript(root.task).status;
    assert!(matches!(status, Status::Asking(Asking { question, .. }) if question == id));

    refused(board.answer_as(stranger("ada"), grandchild.task, "ink"), RefusalKind::NotFound);
    board.answer_as(stranger("ada"), root.task, "ink").unwrap();
    assert!(board.is_ready(grandchild.task));
    assert_eq!(board.reason(root.task), Some(Reason::Children));
    assert_eq!(board.transcript(root.task).status, Status::Working(None));
}

#[test]
fn approvals_go_to_a_person_never_to_a_stranger_or_a_parent() {
    let mut board = board();
    let root = board.begin_as(stranger("ada"));
    let child = answered_child(&mut board, root);
    let id = board.ask(child, approval());
    assert_eq!(board.question(id).addressee, Addressee::Operators);
    assert_eq!(board.reason(root.task), Some(Reason::Children));

    refused(board.answer_as(stranger("ada"), root.task, "yes"), RefusalKind::NoQuestion);
    let by_id = Intent::Answer { task: root.task, question: Some(id) };
    refused(board.accept(converse(stranger("ada"), by_id, "yes")), RefusalKind::NotFound);
    let thread = board.task(root.task).thread.to_string();
    let plain = Intent::Continue { agent: "editor".to_owned(), thread };
    assert_eq!(board.accept(converse(stranger("ada"), plain, "yes")).unwrap().question, None);
    board.answer(root.task, "no");
    assert_eq!(board.answer_to(id).by, owner());
    refused(board.answer_as(stranger("ada"), root.task, "yes"), RefusalKind::NoQuestion);
}

#[test]
fn a_parent_that_said_so_gets_a_turn_to_answer() {
    let mut board = board();
    let root = board.begin_as(stranger("ada"));
    let child = answered_child(&mut board, root);
    let id =
        board.ask(child, Report::Ask(question("q", "Well?", Form::Choices(vec!["ink".into()]))));
    let turn = shown(&mut board, root.task, id);
    let reply = |text| Report::Reply { question: id, parts: Some(vec![Part::text(text)]) };
    refused(board.report(turn, reply("oil")), RefusalKind::Unfit);
    board.say(turn, reply("ink"));
    board.block_on(turn, wait(&["review"]));
    assert_eq!(board.answer_to(id).by, By::agent("editor"));
    assert!(board.is_ready(child.task));
    assert_eq!(board.transcript(root.task).history.len(), 1);
}

#[test]
fn a_passed_question_rises_one_answerer_at_a_time() {
    let mut board = board();
    let root = board.begin_as(stranger("ada"));
    let child = answered_child(&mut board, root);
    let grandchild = answered_child(&mut board, child);
    let id = board.ask(grandchild, ask("style"));
    for parent in [child.task, root.task] {
        assert_eq!(board.question(id).addressee, Addressee::Task(parent));
        let turn = shown(&mut board, parent, id);
        board.say(turn, Report::Reply { question: id, parts: None });
        board.block_on(turn, wait(&["review"]));
    }
    board.answer_as(stranger("ada"), root.task, "ink").unwrap();
    assert!(board.is_ready(grandchild.task));
}

#[test]
fn a_question_that_the_parent_never_comes_to_is_passed_on() {
    let mut board = board();
    let root = board.begin();
    let child = answered_child(&mut board, root);
    let id = board.ask(child, ask("style"));
    let turn = board.lease(root.task);
    board.block_on(turn, sleep("nap", secs(3_600)));
    assert_eq!(board.question(id).addressee, Addressee::Caller(owner().actor));
}

#[test]
fn a_parent_that_waits_for_a_hold_passes_on_the_question_that_it_was_shown() {
    let mut board = board();
    let root = board.begin();
    let child = answered_child(&mut board, root);
    board.say(child, hold("desk"));
    let id = board.ask(child, ask("style"));
    let turn = shown(&mut board, root.task, id);
    board.block_on(turn, hold("desk"));
    assert_eq!(board.question(id).addressee, Addressee::Caller(owner().actor));
}

#[test]
fn a_parent_keeps_a_question_while_it_consults_another_but_operators_hear_if_that_stalls() {
    let mut board = board();
    board.notify();
    let root = board.begin();
    let child = answered_child(&mut board, root);
    board.say(child, hold("desk"));
    let id = board.ask(child, ask("style"));
    let turn = shown(&mut board, root.task, id);
    let adviser = board.child(turn, "advice");
    board.block_on(turn, wait(&["advice"]));
    board.block_on(adviser, hold("desk"));
    board.pass(secs(310));
    assert_eq!(board.question(id).addressee, Addressee::Task(root.task));
    let digests = board.deliver(None);
    let [Digest { stalls: 1, samples, .. }] = &digests[..] else { panic!("{digests:?}") };
    assert_says(&samples[0].text, "has left a child's question open for 5 minutes");
}

#[test]
fn an_operator_may_answer_before_the_parent() {
    let mut board = board();
    let root = board.begin();
    let child = answered_child(&mut board, root);
    let id = board.ask(child, ask("style"));
    let turn = shown(&mut board, root.task, id);
    board.answer(child.task, "ink");
    board.say(turn, Report::Reply { question: id, parts: Some(vec![Part::text("oil")]) });
    assert_eq!(board.answer_to(id).text, "ink");
}
