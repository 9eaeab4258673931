//! Turns that start again from the top, and reports that come twice.

use parlor_board::*;
use serde_json::json;

use crate::driver::Board;
use crate::verbs::*;

/// Runs a turn for each list of reports.
fn run(board: &mut Board, turns: &[&[Report]]) -> TaskId {
    let mut turn = board.begin();
    for reports in turns {
        reports.iter().for_each(|report| _ = board.say(turn, report.clone()));
        turn = board.next_turn(turn);
    }
    turn.task
}

#[test]
fn a_saved_step_reads_back_exactly_and_never_changes() {
    let (mut board, value) = (board(), json!({"z": 0.1 + 0.2, "a": [null, u64::MAX]}));
    let task = run(&mut board, &[&[step("a", value.clone())], &[step("a", 2)]]);
    let Some(MemoBody::Step(saved)) = board.memo(task, MemoKind::Step, "a") else { panic!() };
    assert_eq!(saved.to_string(), value.to_string());
    assert_eq!(board.count(task, |what| matches!(what, What::StepSaved(_))), 1);
}

#[test]
fn progress_that_an_earlier_turn_sent_is_not_sent_again() {
    let mut board = board();
    let reports = ["tick", "tick", "tock", "tick"].map(progress);
    let task = run(&mut board, &[&reports[..2], &reports[..1], &reports, &reports]);
    let sent = board.events[&task].iter().filter_map(|event| match &event.what {
        What::Progress(text) => Some(text.as_str()),
        _ => None,
    });
    assert_eq!(Vec::from_iter(sent), ["tick", "tick", "tock", "tick"]);
}

#[test]
fn each_turn_streams_a_new_draft() {
    let mut board = board();
    let chunks = ["a ", "b ", "c"].map(|text| chunk(text, true, false));
    let task = run(&mut board, &[&chunks[..2], &chunks]);
    assert_eq!(board.transcript(task).text(), "a b c");
}

#[test]
fn a_whole_artifact_is_sent_again_only_if_it_changed() {
    let mut board = board();
    let [a, b] = ["a", "b"].map(|text| [chunk(text, false, true)]);
    let task = run(&mut board, &[&a, &a, &b]);
    assert_eq!(board.count(task, |what| matches!(what, What::Artifact(_))), 2);
    assert_eq!(board.transcript(task).text(), "b");
}

#[test]
fn a_replayed_whole_artifact_can_be_added_to() {
    let mut board = board();
    let chunks = [chunk("a ", false, true), chunk("b", true, true)];
    let task = run(&mut board, &[&chunks[..1], &chunks]);
    assert_eq!(board.transcript(task).text(), "a b");
}

#[test]
fn a_sleep_keeps_the_time_that_it_first_set() {
    let mut board = board();
    let turn = board.begin();
    board.block_on(turn, sleep("nap", secs(60)));
    board.pass(secs(59));
    assert_eq!(board.reason(turn.task), Some(Reason::Timer));
    board.pass(secs(1));
    let turn = board.lease(turn.task);
    assert_eq!(board.say(turn, sleep("nap", secs(60))), Outcome::Done);
    board.block_on(turn, sleep("for ever", std::time::Duration::MAX));
}

#[test]
fn reports_that_are_sent_twice_count_once() {
    let mut board = board();
    let turn = board.begin();
    let reports = [
        progress("tick"),
        Report::Log("line".to_owned()),
        chunk("a", true, false),
        Report::Usage(Spend { tokens: 5, cost: 1 }),
        hold("a"),
        release("a"),
        step("a", 1),
        Report::Start(call("a", "critic")),
        wait(&["a"]),
        ask("a"),
        sleep("a", secs(5)),
    ];
    for (number, report) in (1..).zip(reports) {
        let command = Command::Report { turn, number: Some(number), report };
        let first = board.send(command.clone());
        let written = board.cost.bytes_written;
        assert_eq!(board.send(command.clone()), first);
        assert_eq!(board.cost.bytes_written, written, "{command:?}");
    }
}

#[test]
fn a_log_stops_at_its_limit_and_says_so() {
    let mut board = board();
    let turn = board.begin();
    for _ in 0..limits::LOG_BYTES as usize / limits::DETAIL_CHARS + 5 {
        board.say(turn, Report::Log("x".repeat(limits::DETAIL_CHARS)));
    }
    let What::Log(last) = &board.events[&turn.task].last().unwrap().what else { panic!() };
    assert!(last.ends_with("a task keeps 4 MiB.]"));
    board.complete(turn);
}

#[test]
fn a_task_that_stores_too_much_fails() {
    let mut board = board();
    let turn = board.begin();
    let task = board.records.get_mut(&Key::Task(turn.task)).and_then(Task::in_record_mut).unwrap();
    task.used.bytes = limits::TASK_BYTES - 1_000;
    assert_eq!(board.say(turn, step("small", 1)), Outcome::Done);
    assert!(matches!(board.say(turn, step("large", "x".repeat(1_000))), Outcome::Exceeded(_)));
    assert_says(&board.failure(turn.task).message, "64 MiB");
}
