//! Bad days.

use std::time::Duration;

use parlor_board::*;

use crate::driver::Board;
use crate::verbs::*;

/// Runs one turn at a time for a while, each ended as `ending` says. Returns how many ran.
fn work(board: &mut Board, duration: Duration, ending: impl Fn(TaskId) -> Report) -> usize {
    let (until, mut turns) = (board.now + duration, 0);
    while board.now < until {
        while let Some(turn) = board.dispatch() {
            board.say(turn, ending(turn.task));
            turns += 1;
        }
        board.pass(secs(1));
        if board.next_due().is_none() && board.hints.is_empty() {
            break;
        }
    }
    turns
}

fn submit_many(board: &mut Board, count: usize) -> Vec<TaskId> {
    (0..count).map(|_| board.submit(to("editor"))).collect()
}

fn in_state(board: &Board, state: State) -> usize {
    board.all::<Task>().filter(|task| task.state() == state).count()
}

fn parked_board() -> (Board, Vec<TaskId>) {
    let mut board = board();
    let tasks = submit_many(&mut board, 5);
    assert_eq!(work(&mut board, Duration::from_millis(1), |_| crash("Outage")), 5);
    board.jump();
    assert_eq!(Reason::of_agent(&board.agent("editor"), true), Reason::Parked);
    (board, tasks)
}

#[test]
fn four_thousand_tasks_on_a_broken_agent_give_one_notice_and_no_failure() {
    let mut board = board();
    board.audited = false;
    board.notify();
    submit_many(&mut board, 4_000);
    let mut turns = work(&mut board, secs(10), |_| crash("ImportError"));
    let mut digests = board.deliver(None);
    turns += work(&mut board, secs(330), |_| crash("ImportError"));
    assert!((10..30).contains(&turns), "{turns} turns");
    assert_eq!(in_state(&board, State::Queued), 4_000);
    assert!(board.all::<Task>().all(|task| task.own_reason().is_none()));

    work(&mut board, secs(60), |_| completion("fixed"));
    assert_eq!(in_state(&board, State::Completed), 4_000);
    digests.extend(board.deliver(None));
    let [Digest { stalls: 1, failures: 0, samples, .. }] = &digests[..] else {
        panic!("{digests:?}")
    };
    assert_says(&samples[0].text, "editor is parked");
}

#[test]
fn turns_that_die_together_are_all_forgiven() {
    let mut board = board_with(|policy| policy.attempts = 2);
    let turns = [(); 12].map(|()| board.begin());
    board.pass(secs(15));
    assert!(board.agent("editor").parked.is_some());
    assert!(turns.iter().all(|turn| board.task(turn.task).attempts.failures == 0));
}

#[test]
fn one_probe_runs_at_a_time_and_another_follows_however_it_ends() {
    let (mut board, tasks) = parked_board();
    board.lease(tasks[0]);
    assert_eq!(board.try_lease(tasks[1]), None);
    board.cancel(tasks[0]);
    assert_eq!(board.try_lease(tasks[1]), None);
    board.send(Command::Probe { agent: "editor".to_owned() }).unwrap();
    let probe = board.lease(tasks[1]);
    board.ask(probe, ask("style"));
    assert_eq!(board.agent("editor").parked, None);
}

#[test]
fn resuming_an_agent_ends_its_parking() {
    let (mut board, tasks) = parked_board();
    board.pause_agent("editor", false);
    tasks.into_iter().for_each(|task| _ = board.lease(task));
}

#[test]
fn poison_tasks_among_good_ones_fail_without_parking_the_agent() {
    let mut board = board();
    let poison: Vec<TaskId> = submit_many(&mut board, 12).into_iter().step_by(3).collect();
    work(&mut board, secs(60), |task| {
        if poison.contains(&task) { crash("Bad") } else { completion("ok") }
    });
    assert_eq!((in_state(&board, State::Failed), in_state(&board, State::Completed)), (4, 8));
    assert_eq!(board.agent("editor").recoveries, 0);
}

#[test]
fn a_run_of_poison_tasks_fails_once_a_good_task_shows_that_the_agent_is_well() {
    let mut board = board();
    let poison = submit_many(&mut board, 8);
    let ending = |task| if poison.contains(&task) { crash("Bad") } else { completion("ok") };
    work(&mut board, secs(600), ending);
    assert_eq!(in_state(&board, State::Queued), 8);
    let good = board.submit(to("editor"));
    work(&mut board, secs(600), ending);
    assert_eq!((board.state(good), in_state(&board, State::Failed)), (State::Completed, 8));
    assert_eq!(board.agent("editor").parked, None);
}

#[test]
fn deaths_of_different_kinds_do_not_park() {
    let mut board = board();
    submit_many(&mut board, 8);
    work(&mut board, secs(60), |task| crash(&task.short()));
    assert_eq!(in_state(&board, State::Failed), 8);
}
