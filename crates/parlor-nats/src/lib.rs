//! NATS as the bus. Internal to Parlor; `parlor-sdk` is the public API.
//!
//! It wakes other nodes, publishes events, and carries workers. Nothing is read back from it, so
//! an outage only slows things down.

mod connection;
mod events;
mod receipts;
mod wake;
mod workers;

use std::time::Duration;

use connection::Nats;
use parlor_hub::Hub;
use parlor_pipe::{Address, Prefix};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const STOP_PATIENCE: Duration = Duration::from_secs(3);

pub struct Bus(Node);

/// What every job on the bus needs.
#[derive(Clone)]
struct Node {
    hub: Hub,
    nats: Nats,
    prefix: Prefix,
    jobs: TaskTracker,
    stopping: CancellationToken,
}

/// Fails only for a malformed URL or prefix. If NATS is down, it says so and keeps trying.
///
/// Call it before the hub takes requests: a board's first events on the bus are those after this.
pub async fn start(hub: Hub, url: &str, prefix: &str) -> Result<Bus, String> {
    let address = Address::parse(url, prefix)?;
    if address.prefix != Prefix::new(prefix)? {
        return Err("The NATS URL has a path. Remove it, and set `bus_prefix` to it.".to_owned());
    }
    let nats = Nats::connect(&address).await?;
    // If the board is away, the publisher tries this again.
    let _ = events::bookmark(&hub).await;
    let (jobs, stopping) = (TaskTracker::new(), CancellationToken::new());
    let node = Node { hub, nats, prefix: address.prefix, jobs, stopping };
    node.spawn(wake::run(node.clone()));
    node.spawn(workers::run(node.clone()));
    node.jobs.spawn(events::run(node.clone()));
    Ok(Bus(node))
}

impl Node {
    /// For a job that may be dropped at any point.
    fn spawn(&self, job: impl Future<Output: Send> + Send + 'static) {
        let stopping = self.stopping.clone();
        self.jobs.spawn(async move {
            stopping.run_until_cancelled(job).await;
        });
    }
}

impl Bus {
    /// Call it between [`Hub::close`] and [`Hub::stop`], so that the last bookmark is saved.
    pub async fn stop(self) {
        let Node { nats, jobs, stopping, .. } = self.0;
        stopping.cancel();
        jobs.close();
        let finish = async {
            jobs.wait().await;
            if nats.is_up() {
                let _ = nats.client.flush().await;
            }
        };
        let _ = timeout(STOP_PATIENCE, finish).await;
    }
}
