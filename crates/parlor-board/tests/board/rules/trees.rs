//! Children, cascades and dependencies.

use parlor_board::*;

use crate::driver::Cost;
use crate::verbs::*;

fn after(tasks: &[TaskId]) -> Submit {
    Submit { after: tasks.to_vec(), ..to("editor") }
}

#[test]
fn a_parent_wakes_once_when_all_that_it_waits_for_have_ended() {
    let mut board = board();
    let root = board.begin();
    let [a, b, _unawaited] = ["a", "b", "c"].map(|key| board.child(root, key));
    board.block_on(root, wait(&["a", "b", "a"]));
    board.complete(b);
    assert_eq!(board.reason(root.task), Some(Reason::Children));
    board.cancel(a.task);

    let turn = board.lease(root.task);
    assert_eq!(board.start(turn, call("a", "critic")), a.task);
    assert_eq!(board.say(turn, wait(&["a", "b"])), Outcome::Children(vec![a.task, b.task]));
    assert_eq!(board.task(root.task).children.total, 3);
}

#[test]
fn a_child_that_ends_before_its_parents_turn_does_requeues_it_at_once() {
    let mut board = board();
    let root = board.begin();
    let child = board.child(root, "a");
    assert_eq!(board.say(root, wait(&["a"])), Outcome::Pending);
    board.complete(child);
    board.say(root, Report::End(Ending::Wait));
    assert!(board.is_ready(root.task));
}

#[test]
fn a_call_outside_the_allow_list_fails_that_call_and_says_how_to_allow_it() {
    let mut board = board_with(|policy| policy.calls.clear());
    let turn = board.begin();
    let start = |agent| Report::Start(call("a", agent));
    let words = refused(board.report(turn, start("critic")), RefusalKind::Forbidden);
    assert_says(&words, "`calls` under [agents.editor]");
    refused(board.report(turn, start("critik")), RefusalKind::UnknownAgent);
    refused(board.report(turn, wait(&["a"])), RefusalKind::Invalid);
    board.complete(turn);
}

#[test]
fn a_child_has_its_parents_priority_and_the_calls_timeout() {
    let mut board = board();
    let root = board.submit(Submit { priority: 7, ..to("editor") });
    let turn = board.lease(root);
    let child = board.start(turn, Call { timeout: Some(secs(60)), ..call("a", "critic") });
    board.block_on(turn, wait(&["a"]));
    assert_eq!(board.task(child).priority, 7);
    board.pass(secs(60));
    assert_eq!(board.failure(child).code, "deadline");
    assert!(board.is_ready(root));
}

#[test]
fn any_end_cancels_descendants_closes_questions_and_frees_holds() {
    for ending in [Some(completion("done")), Some(crash("Boom")), None] {
        let mut board = board_with(|policy| policy.attempts = 1);
        let root = board.begin();
        let (child, finished) = (board.child(root, "a"), board.child(root, "b"));
        let grandchild = board.child(child, "c");
        board.complete(finished);
        board.say(grandchild, hold("repo"));
        let question = board.ask(grandchild, ask("style"));
        match ending {
            Some(ending) => drop(board.say(root, ending)),
            None => board.cancel(root.task),
        }
        let states = [child, grandchild, finished].map(|turn| board.state(turn.task));
        assert_eq!(states, [State::Canceled, State::Canceled, State::Completed]);
        assert_eq!(board.question(question).closure, Some(Closure::Withdrawn));
        assert_eq!(board.hold("repo"), None);
        let stop = Some("the task is canceled".to_owned());
        assert!(board.effects.contains(&Effect::TurnEnded { turn: child, stop }));
        assert_eq!(board.next_due(), None);
    }
}

#[test]
fn a_descendant_gets_no_turn_while_the_cascade_is_on_its_way() {
    let mut board = board();
    let root = board.begin();
    let child = board.start(root, call("a", "critic"));
    board.decide(&Command::Cancel { task: root.task, by: owner() }).unwrap();
    assert_eq!(board.try_lease(child), None);
    assert_eq!(board.state(child), State::Canceled);
}

#[test]
fn end_states_are_final() {
    let mut board = board();
    let (canceled, completed) = (board.begin().task, board.begin());
    board.cancel(canceled);
    board.cancel(canceled);
    board.complete(completed);
    let task = completed.task;
    refused(board.send(Command::Cancel { task, by: owner() }), RefusalKind::Ended);
    refused(board.send(Command::Pause { task, by: owner(), paused: true }), RefusalKind::Ended);
    refused(board.answer_as(owner(), task, "ink"), RefusalKind::Ended);
}

#[test]
fn a_task_starts_when_all_that_it_comes_after_have_completed() {
    let mut board = board();
    let (a, b) = (board.begin(), board.begin());
    let task = board.submit(after(&[a.task, b.task, a.task]));
    board.complete(a);
    assert_eq!(board.reason(task), Some(Reason::Dependency));
    board.complete(b);
    let late = board.submit(after(&[a.task]));
    assert!(board.is_ready(task) && board.is_ready(late));
}

#[test]
fn dependents_of_a_task_that_did_not_complete_fail_and_name_it() {
    let mut board = board();
    let first = board.submit(to("editor"));
    let many = [(); 20].map(|()| board.submit(after(&[first])));
    let next = board.submit(after(&[many[19]]));
    board.cancel(first);
    let late = board.submit(after(&[first]));
    for task in many.into_iter().chain([late]) {
        assert_says(&board.failure(task).message, &first.to_string());
    }
    assert_says(&board.failure(next).message, &many[19].to_string());
}

/// What it costs to start `width` children, and then to run or to cancel them.
fn fan_out(width: usize, cancel: bool) -> Cost {
    let mut board = board_with(|policy| {
        (policy.budget.tasks, policy.budget.turns, policy.concurrency) = (99_999, 99_999, Some(4));
    });
    board.audited = false;
    let root = board.begin();
    let keys: Vec<String> = (0..width).map(|at| format!("{at:05}")).collect();
    for key in &keys {
        board.start(root, call(key, "critic"));
    }
    board.block_on(root, Report::Wait(keys.clone()));
    if cancel {
        board.cost = Cost::default();
        board.cancel(root.task);
    }
    while let Some(turn) = board.dispatch() {
        if turn.task == root.task {
            let written = board.cost.bytes_written;
            keys.iter().for_each(|key| _ = board.start(turn, call(key, "critic")));
            assert!(matches!(board.say(turn, Report::Wait(keys.clone())), Outcome::Children(_)));
            assert_eq!((turn.number, board.cost.bytes_written), (2, written));
        }
        board.complete(turn);
    }
    let ended = if cancel { State::Canceled } else { State::Completed };
    assert_eq!(board.all::<Task>().filter(|task| task.state() == ended).count(), width + 1);
    board.cost
}

#[track_caller]
fn assert_linear(small: Cost, large: Cost) {
    for count in
        [|cost: Cost| cost.decisions, |cost: Cost| cost.loads, |cost: Cost| cost.bytes_written]
    {
        assert!(count(large) < 11 * count(small), "{small:?} grew to {large:?}");
    }
}

#[test]
fn a_fan_out_is_linear() {
    assert_linear(fan_out(100, false), fan_out(1_000, false));
}

#[test]
fn cancelling_a_fan_out_is_linear_and_each_decision_is_small() {
    let (small, large) = (fan_out(100, true), fan_out(1_000, true));
    assert_linear(small, large);
    assert_eq!(small.widest, large.widest);
}
