//! Running async work from a plain function.

use tokio::runtime::Builder;

use crate::exit::Failure;

/// It starts soonest, which counts where scripts run a command many times.
pub fn on_this_thread<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    run(Builder::new_current_thread(), work)
}

/// There is one thread more than there are cores, since a hub's commits block one.
pub fn on_every_core<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(std::thread::available_parallelism().map_or(1, usize::from) + 1);
    run(builder, work)
}

fn run<T>(
    mut builder: Builder,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let runtime = builder.enable_all().build();
    let runtime = runtime.map_err(|error| Failure::refused(format!("Cannot start: {error}.")))?;
    let outcome = runtime.block_on(work);
    // Dropping it would wait for whatever still blocks, such as a read of stdin.
    runtime.shutdown_background();
    outcome
}
