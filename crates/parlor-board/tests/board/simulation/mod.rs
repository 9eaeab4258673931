//! Random trees under random trouble, with every promise checked after every decision.
//!
//! `PARLOR_SEEDS=5000` runs more seeds, and `PARLOR_SEED=17` replays one and prints its commands.

mod crowd;
mod script;
mod world;

use std::panic::catch_unwind;

use parlor_board::*;

use crate::driver::Board;
use world::World;

fn simulate(seed: u64, traced: bool) -> Board {
    let mut world = World::new(seed);
    world.board.traced = traced;
    world.storm();
    loop {
        world.calm();
        for task in world.board.all::<Task>().filter(|task| task.is_live()) {
            assert!(waits_for_people(&world.board, task.id, &[]), "{task:?} is stuck");
        }
        if !world.help() {
            check_nothing_is_left(&world.board);
            return world.board;
        }
    }
}

/// On a board at rest, a true reason leads to something that only a person can do.
fn waits_for_people(board: &Board, id: TaskId, path: &[TaskId]) -> bool {
    assert!(!path.contains(&id), "a deadlock: {path:?} and {id:?} again");
    let (task, path) = (board.task(id), &[path, &[id]].concat());
    let follow = |other: TaskId| waits_for_people(board, other, path);
    let is_paused = |id: &TaskId| board.task(*id).queue.pause.is_some();
    match task.own_reason() {
        Some(Reason::Paused) => task.ancestors().iter().chain([&id]).any(is_paused),
        Some(Reason::Question) => match board.question(task.waits.questions[0]).addressee {
            Addressee::Task(parent) => follow(parent),
            _ => true,
        },
        Some(Reason::Hold) => {
            board.hold(&task.waits.holds[0]).and_then(Hold::user).is_some_and(follow)
        }
        Some(Reason::Dependency) => follow(task.waits.dependencies[0]),
        Some(Reason::Children) => board
            .all::<Task>()
            .any(|child| child.parent() == Some(id) && child.is_live() && follow(child.id)),
        Some(Reason::ThreadBusy) => {
            board.get::<Thread>(&Key::Thread(task.thread)).unwrap().ready.is_some_and(follow)
        }
        None => task.state() == State::Queued && board.agent(&task.agent).pause.is_some(),
        Some(_) => false,
    }
}

fn check_nothing_is_left(board: &Board) {
    for record in board.records.values() {
        let is_clear = match record {
            Record::Task(task) => !task.is_live() && task.questions.referred.is_empty(),
            Record::Thread(thread) => thread.running.is_none() && thread.line.is_empty(),
            Record::Question(question) => question.closure.is_some(),
            Record::Agent(agent) => agent.running.is_empty(),
            Record::Outbox(outbox) => **outbox == Outbox::default(),
            Record::Hold(_) | Record::Receipt(_) => false,
            _ => true,
        };
        assert!(is_clear, "left over: {record:?}");
    }
    for task in board.all::<Task>() {
        let events = &board.events[&task.id];
        if task.state() == State::Completed {
            script::check_result(task, events);
        }
        let mut told = Vec::new();
        for event in events {
            if let What::ChildEnded { child, .. } = event.what {
                assert!(!told.contains(&child), "the result of {child:?} was recorded twice");
                told.push(child);
            }
        }
    }
}

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect("a whole number"))
}

/// What `run` gives for each seed, or nothing if only one is being replayed.
fn for_seeds<T>(default: u64, run: fn(u64, bool) -> T) -> Option<Vec<T>> {
    if let Some(seed) = number_in("PARLOR_SEED") {
        run(seed, true);
        return None;
    }
    let try_seed = |seed| {
        catch_unwind(|| run(seed, false))
            .unwrap_or_else(|_| panic!("seed {seed} failed; replay it with PARLOR_SEED={seed}"))
    };
    Some((0..number_in("PARLOR_SEEDS").unwrap_or(0).max(default)).map(try_seed).collect())
}

/// Tasks that completed, waits for holds, questions put to parents, and turns that were parked.
fn tally(board: &Board) -> [usize; 4] {
    let kinds: [fn(&What) -> bool; 4] = [
        |what| matches!(what, What::Ended(End { state: State::Completed, .. })),
        |what| matches!(what, What::HoldQueued(_)),
        |what| matches!(what, What::Asked { addressee: Addressee::Task(_), .. }),
        |what| matches!(what, What::Crashed { parked: true, .. }),
    ];
    kinds.map(|kind| board.events.keys().map(|task| board.count(*task, kind)).sum())
}

#[test]
fn the_promises_hold_under_random_trouble() {
    let Some(tallies) = for_seeds(40, |seed, traced| tally(&simulate(seed, traced))) else {
        return;
    };
    let totals = [0, 1, 2, 3].map(|at| tallies.iter().map(|tally| tally[at]).sum::<usize>());
    println!("completed, waits for holds, questions to parents, parked turns: {totals:?}");
    assert!(totals.iter().all(|total| *total >= 10), "the trouble has grown too tame");
}

#[test]
fn no_wait_that_is_allowed_ends_in_a_deadlock() {
    for_seeds(200, crowd::jostle);
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(simulate(7, false).events, simulate(7, false).events);
}
