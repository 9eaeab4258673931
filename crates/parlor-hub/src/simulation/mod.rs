//! The real hub and the real SQLite store, on one thread with a pretend clock and seeded dice.
//!
//! `PARLOR_SEEDS=500` runs more seeds, and `PARLOR_SEED=N` replays one.

mod callers;
mod ledger;
mod node;
pub(crate) mod pretend;
mod workers;

use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use parlor_board::Event;
use tokio::task::{LocalSet, spawn_local};
use tokio::time::timeout;

use ledger::Ledger;
use node::{Faults, Node};

/// With any run of faults, far longer than the work should take.
const PATIENCE: Duration = Duration::from_secs(3_600);

struct World {
    node: Node,
    ledger: Ledger,
}

/// Gives all that was stored, and how many commits that took.
fn run(seed: u64, tasks: usize, faults: Faults) -> (Vec<Event>, u64) {
    println!("seed {seed}, {faults:?}");
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().unwrap();
    LocalSet::new().block_on(&runtime, async {
        pretend::begin(seed);
        let world = Rc::new(World { node: Node::new(faults), ledger: Ledger::default() });
        let node = world.clone();
        let mut background = vec![spawn_local(async move { node.node.keep_running().await })];
        let agents = [workers::CLERK, workers::CLERK, workers::RUNNER];
        background.extend(agents.map(|agent| spawn_local(workers::work(world.clone(), agent))));

        let callers = join_all((0..tasks).map(|number| callers::hand_off(&world, number)));
        tokio::select! {
            biased;
            (ended, ..) = futures_util::future::select_all(background) => ended.unwrap(),
            done = timeout(PATIENCE, callers) => drop(done.expect("a task is stuck")),
        }
        let events = world.ledger.check(&world.node.life().await.hub, tasks).await;
        (events, world.node.commits())
    })
}

fn seeds(usual: u64) -> Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse().unwrap());
    number("PARLOR_SEED").map_or(0..number("PARLOR_SEEDS").unwrap_or(usual), |seed| seed..seed + 1)
}

#[test]
fn a_crash_on_either_side_of_any_commit_breaks_no_promise() {
    for seed in seeds(1) {
        let (_, commits) = run(seed, 2, Faults::None);
        for (commit, is_stored) in (0..commits).flat_map(|at| [(at, false), (at, true)]) {
            run(seed, 2, Faults::CrashAt { commit, is_stored });
        }
    }
}

#[test]
fn no_mix_of_faults_breaks_a_promise() {
    for seed in seeds(12) {
        run(seed, 5, Faults::Any);
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in seeds(2) {
        assert_eq!(run(seed, 5, Faults::Any), run(seed, 5, Faults::Any));
    }
}
