//! This thread's clock and dice, while it runs a simulation.

use std::cell::RefCell;
use std::time::Duration;

use parlor_board::Timestamp;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio::time::Instant;

const EPOCH: Timestamp = Timestamp(1_900_000_000_000);

thread_local! {
    static WORLD: RefCell<Option<(Instant, StdRng)>> = const { RefCell::new(None) };
}

pub(super) fn begin(seed: u64) {
    WORLD.set(Some((Instant::now(), StdRng::seed_from_u64(seed))));
}

pub(crate) fn now() -> Option<Timestamp> {
    WORLD.with_borrow(|world| Some(EPOCH + world.as_ref()?.0.elapsed()))
}

pub(crate) fn random() -> Option<u128> {
    WORLD.with_borrow_mut(|world| Some(world.as_mut()?.1.random()))
}

pub(super) fn below(bound: u64) -> u64 {
    (random().unwrap() % u128::from(bound)) as u64
}

pub(super) async fn delay(most_ms: u64) {
    tokio::time::sleep(Duration::from_millis(below(most_ms + 1))).await;
}
