//! Pause, retry and schedules.

use parlor_board::*;

use crate::driver::Board;
use crate::verbs::*;

#[test]
fn a_paused_task_finishes_its_turn_takes_answers_and_gets_no_new_turn() {
    let mut board = board();
    let [task, behind] = [(); 2].map(|()| board.submit(in_thread("chat")));
    let turn = board.lease(task);
    board.pause(task, true);
    board.ask(turn, ask("style"));
    board.answer(task, "ink");
    assert_eq!((board.reason(task), board.try_lease(task)), (Some(Reason::Paused), None));
    assert!(board.is_ready(behind));
    board.pause(task, false);
    board.lease(task);
}

#[test]
fn a_pause_keeps_back_every_descendant_until_it_is_lifted() {
    let mut board = board();
    let root = board.begin();
    let children: Vec<TaskId> =
        (0..20).map(|at| board.start(root, call(&at.to_string(), "critic"))).collect();
    board.pause(root.task, true);
    assert_eq!(board.dispatch(), None);
    assert!(children.iter().all(|child| board.reason(*child) == Some(Reason::Paused)));
    let resume = Command::Pause { task: children[0], by: owner(), paused: false };
    assert_says(&refused(board.send(resume), RefusalKind::Conflict), &root.task.short());
    board.cancel(children[19]);
    board.pause(root.task, false);
    assert!(children[..19].iter().all(|child| board.is_ready(*child)));
}

#[test]
fn resuming_cuts_a_back_off_short() {
    let mut board = board();
    let turn = board.begin();
    board.say(turn, crash("Boom"));
    board.pause(turn.task, false);
    assert!(board.is_ready(turn.task));
}

#[test]
fn a_paused_agent_accepts_tasks_and_starts_none() {
    let mut board = board();
    board.pause_agent("editor", true);
    let task = board.submit(to("editor"));
    assert_eq!(board.try_lease(task), None);
    assert_eq!(Reason::of_agent(&board.agent("editor"), true), Reason::Paused);
    board.pause_agent("editor", false);
    board.lease(task);
}

#[test]
fn only_operators_pause_and_retry() {
    let mut board = board();
    let (task, by) = (board.begin_as(stranger("ada")).task, || stranger("ada"));
    for command in [
        Command::Pause { task, by: by(), paused: true },
        Command::PauseAgent { agent: "editor".to_owned(), by: by(), paused: true },
        Command::Retry {
            task,
            by: by(),
            message: Message::text("x"),
            memos: Vec::new(),
            artifacts: Vec::new(),
        },
    ] {
        refused(board.send(command), RefusalKind::Forbidden);
    }
}

/// Saved `early`, got an answer and a child's result, saved `late`, and was canceled with a
/// child and a question outstanding.
fn half_done(board: &mut Board) -> TaskId {
    let turn = board.begin_as(stranger("ada"));
    board.say(turn, step("early", 1));
    board.ask(turn, ask("style"));
    board.answer(turn.task, "ink");
    let turn = board.lease(turn.task);
    let child = board.child(turn, "good");
    board.complete(child);
    board.say(turn, step("late", 2));
    board.child(turn, "unfinished");
    board.ask(turn, ask("size"));
    board.cancel(turn.task);
    turn.task
}

#[test]
fn a_retry_keeps_steps_answers_and_results_for_the_same_caller() {
    let mut board = board();
    let old = half_done(&mut board);
    let new = board.retry(old, None).unwrap();
    assert_eq!((board.state(old), board.task(new).links.retry_of), (State::Canceled, Some(old)));
    assert_eq!(board.task(new).thread, board.task(old).thread);
    assert_eq!(board.memo(new, MemoKind::Step, "late"), Some(&MemoBody::Step(2.into())));

    let turn = board.lease(new);
    assert!(matches!(board.say(turn, ask("style")), Outcome::Closed(Closure::Answered(_))));
    assert!(matches!(board.say(turn, wait(&["good"])), Outcome::Children(_)));
    board.child(turn, "unfinished");
    board.ask(turn, ask("size"));
    board.answer_as(stranger("ada"), new, "big").unwrap();
}

#[test]
fn a_retry_from_a_step_forgets_it_and_all_that_came_later() {
    let mut board = board();
    let old = half_done(&mut board);
    assert_says(&refused(board.retry(old, Some("lat")), RefusalKind::Invalid), "`late`");
    let new = board.retry(old, Some("early")).unwrap();
    assert!(!board.records.keys().any(|key| matches!(key, Key::Memo(task, ..) if *task == new)));
}

#[test]
fn only_an_ended_root_is_retried_and_only_once() {
    let mut board = board();
    let root = board.begin();
    let child = board.child(root, "a").task;
    assert_says(&refused(board.retry(root.task, None), RefusalKind::Conflict), "has not ended");
    board.cancel(root.task);
    assert_says(&refused(board.retry(child, None), RefusalKind::Conflict), "is a child");
    let new = board.retry(root.task, None).unwrap();
    assert_says(&refused(board.retry(root.task, None), RefusalKind::Conflict), &new.short());
}

#[test]
fn a_retried_dependent_comes_after_the_retry_of_its_dependency() {
    let mut board = board();
    let first = board.submit(to("editor"));
    let second = board.submit(Submit { after: vec![first], ..to("editor") });
    board.cancel(first);
    let [first, second] = [first, second].map(|task| board.retry(task, None).unwrap());
    assert_eq!(board.task(second).waits.dependencies, [first]);
}

/// Looks at a schedule that runs on the hour, and gives the number of tasks so far.
fn hourly(board: &mut Board, timing: &str, overlap: bool) -> usize {
    let next_at = Timestamp((board.now.0 / 3_600_000 + 1) * 3_600_000);
    let run = ScheduledRun {
        name: "digest".to_owned(),
        timing: Fingerprint::of(&timing),
        next_at,
        overlap,
        agent: "editor".to_owned(),
        message: Message::text("write the digest"),
    };
    assert_eq!(board.send(Command::Schedule(run)), Ok(Outcome::NextRun(next_at)));
    board.all::<Task>().count()
}

fn schedule(board: &Board) -> &ScheduleState {
    board.all().next().unwrap()
}

#[test]
fn a_schedule_runs_once_when_due_however_many_runs_it_missed() {
    let mut board = board();
    assert_eq!(hourly(&mut board, "hourly", true), 0);
    for (hours, tasks) in [(1, 1), (0, 1), (50, 2), (0, 2)] {
        board.pass(secs(hours * 3_600));
        assert_eq!(hourly(&mut board, "hourly", true), tasks);
    }
    board.pass(secs(3_600));
    assert_eq!(hourly(&mut board, "edited", true), 2);
}

#[test]
fn a_schedule_skips_a_run_that_would_overlap_or_pass_a_cap_and_says_why() {
    let mut board = board_with(|policy| policy.daily.tasks = Some(1));
    for tasks in [0, 1, 1] {
        assert_eq!(hourly(&mut board, "hourly", false), tasks);
        board.pass(secs(3_600));
    }
    assert_says(schedule(&board).skipped.as_ref().unwrap(), "had not ended");
    let turn = board.dispatch().unwrap();
    let question = board.ask(turn, ask("style"));
    assert_eq!(board.question(question).addressee, Addressee::Operators);
    board.cancel(turn.task);
    assert_eq!(hourly(&mut board, "hourly", false), 1);
    assert_says(schedule(&board).skipped.as_ref().unwrap(), "daily cap");
    board.pass(secs(86_400));
    assert_eq!((hourly(&mut board, "hourly", false), &schedule(&board).skipped), (2, &None));
}
