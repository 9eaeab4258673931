//! Budgets for trees and daily caps for agents.

use parlor_board::*;

use crate::verbs::*;

fn usage(tokens: u64, cost: u64) -> Report {
    Report::Usage(Spend { tokens, cost })
}

#[test]
fn agents_that_call_each_other_for_ever_stop_at_the_default_depth() {
    let mut board = board();
    let mut turn = board.begin();
    for _ in 0..8 {
        turn = board.child(turn, "again");
    }
    let again = board.report(turn, Report::Start(call("again", "editor")));
    assert_says(&refused(again, RefusalKind::Budget), "`budget.depth` under [agents.editor]");
}

#[test]
fn an_agent_that_sleeps_in_a_loop_stops_at_the_default_turns() {
    let mut board = board();
    board.audited = false;
    let task = board.submit(to("editor"));
    while let Some(turn) = board.dispatch() {
        board.block_on(turn, sleep(&turn.number.to_string(), secs(0)));
    }
    assert_eq!(board.task(task).attempts.turns, 500);
    assert_says(&board.failure(task).message, "`budget.turns`");
}

#[test]
fn a_tree_shares_its_roots_count_of_tasks() {
    let mut board = board();
    board.rules.agents.get_mut("editor").unwrap().budget.tasks = 3;
    let root = board.begin();
    let child = board.child(root, "a");
    board.start(child, call("b", "painter"));
    for turn in [root, child] {
        let words =
            refused(board.report(turn, Report::Start(call("c", "critic"))), RefusalKind::Budget);
        assert_says(&words, "budget of 3 tasks");
    }
    assert_eq!(board.start(root, call("a", "critic")), child.task);
}

#[test]
fn tokens_and_cost_are_recorded_and_then_stop_the_tree() {
    for (key, spent) in [("tokens", usage(60, 0)), ("cost", usage(0, 60))] {
        let mut board = board_with(|policy| {
            (policy.budget.tokens, policy.budget.cost) = (Some(100), Some(100))
        });
        let root = board.begin();
        let (child, queued) = (board.child(root, "a"), board.start(root, call("b", "critic")));
        assert_eq!(board.say(root, spent.clone()), Outcome::Done);
        assert!(matches!(board.say(child, spent), Outcome::Exceeded(_)));
        let total = board.task(root.task).tree.spend;
        assert_eq!(total.tokens + total.cost, 120);
        refused(board.report(root, Report::Start(call("c", "critic"))), RefusalKind::Budget);
        assert_eq!(board.try_lease(queued), None);
        assert_says(&board.failure(queued).message, &format!("`budget.{key}`"));
    }
}

#[test]
fn time_leaves_out_waiting_for_people() {
    let mut board = board_with(|policy| policy.budget.time = Some(secs(60)));
    let root = board.begin();
    let child = board.child(root, "a");
    board.block_on(root, wait(&["a"]));
    board.pass(secs(10));
    board.ask(child, ask("style"));
    board.pass(secs(86_400));
    board.answer(root.task, "ink");
    board.pause(root.task, true);
    board.pass(secs(86_400));
    board.pause(root.task, false);
    board.pass(secs(49));
    assert_eq!(board.state(root.task), State::Waiting);
    board.pass(secs(1));
    assert_says(&board.failure(root.task).message, "`budget.time`");
    assert_eq!(board.state(child.task), State::Canceled);
}

#[test]
fn a_daily_cap_on_tasks_refuses_callers_and_parents_until_midnight() {
    let mut board = board_with(|policy| policy.daily.tasks = Some(2));
    let turn = board.begin();
    board.submit(to("editor"));
    assert_says(
        &refused(board.submit_as(owner(), to("editor")), RefusalKind::Budget),
        "`daily.tasks`",
    );
    refused(board.report(turn, Report::Start(call("a", "editor"))), RefusalKind::Budget);
    board.pass(secs(12 * 3_600));
    board.submit(to("editor"));
}

#[test]
fn accepted_tasks_wait_out_a_daily_cap_on_tokens() {
    let mut board = board_with(|policy| policy.daily.tokens = Some(100));
    let (turn, queued) = (board.begin(), board.submit(to("editor")));
    assert!(matches!(board.say(turn, usage(101, 0)), Outcome::Exceeded(_)));
    board.complete(turn);
    refused(board.submit_as(owner(), to("editor")), RefusalKind::Budget);
    assert_eq!(board.try_lease(queued), None);
    assert_eq!(board.reason(queued), Some(Reason::Backoff));
    board.pass(secs(12 * 3_600));
    board.lease(queued);
}
