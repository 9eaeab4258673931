//! Leases, fences, failures and restarts.

use parlor_board::*;

use crate::driver::Board;
use crate::verbs::*;

fn last_fault(board: &Board, task: TaskId) -> &str {
    &board.task(task).attempts.last_fault.as_ref().unwrap().code
}

/// Lets time pass with the runner's heartbeats coming in.
fn stay_alive(board: &mut Board, turn: TurnId, seconds: u64) {
    for _ in 0..seconds / 10 {
        board.send(Command::Renew(turn)).unwrap();
        board.pass(secs(10));
    }
}

#[test]
fn a_task_has_one_turn_at_a_time_and_one_result() {
    let mut board = board();
    let turn = board.begin();
    assert_eq!(board.try_lease(turn.task), None);
    board.say(turn, completion("first"));
    refused(board.report(turn, completion("second")), RefusalKind::Stale);
    assert_eq!(board.try_lease(turn.task), None);
    assert_eq!(board.transcript(turn.task).text(), "first");
    assert_eq!(board.next_due(), None);
}

#[test]
fn a_lease_runs_out_without_heartbeats_and_its_holder_is_fenced_off() {
    let mut board = board();
    let old = board.begin();
    stay_alive(&mut board, old, 60);
    assert_eq!(board.state(old.task), State::Running);
    board.pass(secs(5));
    assert_eq!(last_fault(&board, old.task), "lease_expired");
    assert!(matches!(board.effects.last(), Some(Effect::TurnEnded { stop: Some(_), .. })));

    board.jump();
    let new = board.lease(old.task);
    for report in [step("a", 1), progress("late"), ask("a"), hold("a"), completion("stale")] {
        refused(board.report(old, report), RefusalKind::Stale);
    }
    refused(board.send(Command::Renew(old)), RefusalKind::Stale);
    refused(board.send(Command::Disconnected(old)), RefusalKind::Stale);
    board.complete(new);
}

#[test]
fn crashes_back_off_for_longer_each_time_and_then_fail_the_task() {
    let mut board = board();
    let task = board.submit(to("editor"));
    let mut gaps = Vec::new();
    for _ in 0..2 {
        let (turn, crashed_at) = (board.lease(task), board.now);
        board.say(turn, crash("Boom"));
        assert_eq!(board.reason(task), Some(Reason::Backoff));
        assert_eq!(board.try_lease(task), None);
        board.jump();
        gaps.push(board.now.since(crashed_at));
    }
    assert!(!gaps[0].is_zero() && gaps[1] > gaps[0] * 2, "{gaps:?}");
    let turn = board.lease(task);
    board.say(turn, crash("Boom"));
    assert_eq!(board.failure(task).message, "Boom happened (after 3 attempts)");
}

#[test]
fn a_runner_may_say_when_to_retry() {
    let mut board = board();
    let turn = board.begin();
    let ending = Ending::Retry { fault: Fault::new("busy", "busy"), after: Some(secs(90)) };
    board.say(turn, Report::End(ending));
    board.pass(secs(89));
    assert_eq!(board.reason(turn.task), Some(Reason::Backoff));
    board.pass(secs(1));
    assert!(board.is_ready(turn.task));
}

#[test]
fn waiting_spends_no_retry_and_starts_the_count_again() {
    let mut board = board_with(|policy| policy.attempts = 2);
    let task = board.submit(to("editor"));
    for key in ["a", "b", "c"] {
        let turn = board.lease(task);
        board.say(turn, crash("Boom"));
        board.jump();
        let turn = board.lease(task);
        board.block_on(turn, sleep(key, secs(60)));
        assert_eq!(board.reason(task), Some(Reason::Timer));
        board.jump();
    }
    assert!(board.is_ready(task));
}

#[test]
fn an_agent_can_fail_or_reject_at_once() {
    let mut board = board();
    let message = Some("Not today.".to_owned());
    let fail = Ending::Fail { message: message.clone(), fault: None };
    let reject = Ending::Reject { message: message.clone() };
    for (ending, state) in [(fail, State::Failed), (reject, State::Rejected)] {
        let turn = board.begin();
        board.say(turn, Report::End(ending));
        let message = message.clone();
        assert_eq!(board.transcript(turn.task).status, Status::Ended { state, message });
    }
}

#[test]
fn heartbeats_do_not_save_a_turn_from_its_timeout() {
    let mut board = board_with(|policy| policy.timeout = secs(60));
    let turn = board.begin();
    stay_alive(&mut board, turn, 60);
    assert_eq!(last_fault(&board, turn.task), "timeout");
}

#[test]
fn a_turn_that_is_alive_but_not_advancing_is_silent() {
    let mut board = board_with(|policy| policy.stall_after = secs(60));
    let turn = board.begin();
    stay_alive(&mut board, turn, 50);
    board.say(turn, Report::Log("logs are not progress".to_owned()));
    assert_eq!(board.reason(turn.task), None);
    stay_alive(&mut board, turn, 100);
    assert_eq!(board.reason(turn.task), Some(Reason::Silent));
    assert_eq!(board.count(turn.task, |what| *what == What::Silent), 1);
    board.say(turn, progress("back"));
    assert_eq!(board.reason(turn.task), None);
}

#[test]
fn a_closed_connection_frees_its_turn_soon_unless_the_worker_returns() {
    let mut board = board();
    let (gone, back) = (board.begin(), board.begin());
    board.send(Command::Disconnected(gone)).unwrap();
    board.send(Command::Disconnected(back)).unwrap();
    board.send(Command::Renew(back)).unwrap();
    board.pass(secs(2));
    assert_eq!(last_fault(&board, gone.task), "worker_lost");
    board.complete(back);
}

#[test]
fn a_restart_spends_no_retry_and_workers_get_one_grace_period() {
    let mut board = board_with(|policy| (policy.attempts, policy.budget.turns) = (1, 1));
    let (reclaimed, lost, local) = (board.begin(), board.begin(), board.submit(to("editor")));
    board.send(Command::Lease { task: local, runner: runner(true) }).unwrap();
    board.now = board.now + secs(86_400);
    for task in [reclaimed.task, lost.task, local] {
        board.decide(&Command::Recover { task, restarted: true }).unwrap();
    }
    assert!(board.is_ready(local));

    board.pass(secs(14));
    assert_eq!(board.state(lost.task), State::Running);
    stay_alive(&mut board, reclaimed, 10);
    assert_eq!(board.reason(reclaimed.task), None);
    board.complete(reclaimed);
    for task in [lost.task, local] {
        let turn = board.lease(task);
        board.complete(turn);
    }
}

#[test]
fn a_clock_jump_leaves_local_turns_running() {
    let mut board = board();
    let task = board.submit(to("editor"));
    let turn = leased(board.send(Command::Lease { task, runner: runner(true) }).unwrap()).unwrap();
    board.now = board.now + secs(7_200);
    board.send(Command::Recover { task, restarted: false }).unwrap();
    board.complete(turn);
}

#[test]
fn a_turn_that_is_given_back_spends_no_retry() {
    let mut board = board_with(|policy| policy.attempts = 1);
    let turn = board.begin();
    board.say(turn, Report::End(Ending::Abandon));
    assert!(board.is_ready(turn.task));
}

#[test]
fn a_turn_that_met_a_wait_ends_as_waiting_whatever_it_says() {
    let mut board = board_with(|policy| policy.attempts = 1);
    let abandon = Report::End(Ending::Abandon);
    for ending in [Some(completion("too soon")), Some(crash("Boom")), Some(abandon), None] {
        let turn = board.begin();
        board.say(turn, ask("style"));
        match ending {
            Some(ending) => drop(board.say(turn, ending)),
            None => board.pass(secs(15)),
        }
        assert_eq!(board.reason(turn.task), Some(Reason::Question));
        assert_eq!(board.transcript(turn.task).text(), "");
    }
}

#[test]
fn a_deadline_fails_a_task_in_any_state() {
    let mut board = board();
    let submit = Submit { deadline: Some(board.now + secs(5)), ..to("editor") };
    let tasks = [(); 3].map(|()| board.submit(submit.clone()));
    board.lease(tasks[0]);
    let turn = board.lease(tasks[1]);
    board.ask(turn, ask("style"));
    board.pass(secs(5));
    for task in tasks {
        assert_eq!(board.failure(task).code, "deadline");
    }
}

#[test]
fn concurrency_counts_only_running_turns() {
    let mut board = board_with(|policy| policy.concurrency = Some(2));
    let (first, _) = (board.begin(), board.begin());
    let third = board.submit(to("editor"));
    assert_eq!(board.try_lease(third), None);
    assert_eq!(Reason::of_agent(&board.agent("editor"), true), Reason::Capacity);
    board.ask(first, ask("style"));
    board.lease(third);
}

#[test]
fn tasks_outlive_their_agent() {
    let mut board = board();
    let task = board.submit(to("editor"));
    board.rules.agents.remove("editor");
    board.pass(secs(86_400));
    assert!(board.is_ready(task));
    assert_eq!(Reason::of_agent(&board.agent("editor"), false), Reason::NoWorker);
    board.cancel(task);
}

#[test]
fn an_early_tick_changes_nothing() {
    let mut board = board();
    let turn = board.begin();
    let before = board.records.clone();
    for key in before.keys() {
        board.send(Command::Tick(key.clone())).unwrap();
    }
    assert_eq!(board.records, before);
    board.complete(turn);
}

#[test]
fn no_event_calls_a_task_queued_on_its_way_to_an_end() {
    let mut board = board_with(|policy| policy.attempts = 1);
    for ending in [Some(completion("done")), Some(crash("Boom")), None] {
        let turn = board.begin();
        board.say(turn, hold("repo"));
        match ending {
            Some(ending) => drop(board.say(turn, ending)),
            None => board.cancel(turn.task),
        }
        let states = Vec::from_iter(board.events[&turn.task].iter().map(|event| event.state));
        assert!(states[1..states.len() - 1].iter().all(|s| *s == State::Running), "{states:?}");
    }
}
