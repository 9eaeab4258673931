//! Running agents.

mod ask;
mod call;
mod dial;
mod failure;
mod handler;
mod json;
mod link;
mod roster;
mod task;
mod turn;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, thread};

use futures_util::future::join_all;
use tokio::runtime::{self, Handle};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};

pub use self::ask::Ask;
pub use self::call::{Call, Child, Outcome};
pub(crate) use self::dial::Socket;
pub use self::failure::Failure;
use self::link::Link;
pub use self::task::Task;
use crate::locator::Locator;
use crate::{Boxed, Error, Message};

/// How long the hub has to confirm that the last turns were given back.
const FAREWELL: Duration = Duration::from_secs(3);

type Handler = Arc<dyn Fn(Task) -> Boxed<Result<Message, Failure>> + Send + Sync>;

/// A handler, and the name that it has in `parlor.toml`, where its `kind` is `worker`.
#[derive(Clone)]
#[must_use]
pub struct Agent {
    name: String,
    slots: u32,
    version: Option<String>,
    handler: Handler,
}

impl Agent {
    /// The handler runs from the top on each turn of a task, and what it returns is the task's
    /// result. When a turn is cancelled, its future is dropped. A panic is a failed attempt.
    pub fn new<H, F, R>(name: impl Into<String>, handler: H) -> Self
    where
        H: Fn(Task) -> F + Send + Sync + 'static,
        F: Future<Output = Result<R, Failure>> + Send + 'static,
        R: Into<Message>,
    {
        let handler: Handler = Arc::new(move |task| {
            let running = handler(task);
            Box::pin(async { running.await.map(Into::into) })
        });
        Self { name: name.into(), slots: 8, version: None, handler }
    }

    /// How many turns it runs at once: 8 by default. A task that waits takes no slot.
    pub fn slots(mut self, slots: u32) -> Self {
        self.slots = slots;
        self
    }

    /// The version of your code, which is recorded on each turn.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.version = Some(version.into());
        self
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Dials the hub and runs the turns of some agents.
///
/// It finds the hub as [`Client::new`](crate::Client::new) does, and keeps trying while the hub is
/// away, saying so on stderr. Its connections have a thread of their own, so a handler that blocks
/// does not cost any turn its lease.
#[must_use]
pub struct Worker {
    agents: Vec<Agent>,
    url: Option<String>,
    token: Option<String>,
    grace: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Serving,
    /// No new turns are taken.
    Draining,
    /// Running turns are given back.
    Leaving,
}

impl Worker {
    /// A worker for these agents.
    pub fn new(agents: impl IntoIterator<Item = Agent>) -> Self {
        let agents = agents.into_iter().collect();
        Self { agents, url: None, token: None, grace: Duration::from_secs(5) }
    }

    /// The hub's address, such as `http://127.0.0.1:7410`. With the `nats` feature it may be the
    /// hub's bus, such as `nats://user:password@host:4222`.
    pub fn url(mut self, url: impl Into<String>) -> Self {
        self.url = Some(url.into());
        self
    }

    /// The token to show to the hub.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    /// How long running turns have to finish when the worker stops: five seconds by default. The
    /// rest go back in the queue, and spend no attempt.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        self
    }

    /// Serves on a runtime of its own until SIGTERM or SIGINT. If the hub will not have the worker,
    /// it says why on stderr and gives a failing exit status.
    pub fn run(self) -> ExitCode {
        let handlers = runtime::Builder::new_multi_thread().enable_all().build();
        let outcome = handlers.map_err(cannot_start).and_then(|handlers| {
            let (grace, handle) = (self.grace, handlers.handle().clone());
            let links =
                on_own_thread(self.connect(handle, move |phase| obey_signals(phase, grace)));
            let outcome = links.and_then(|links| links.join().unwrap_or(Err(Error::Stopped)));
            // Dropping it would wait for a handler that blocks.
            handlers.shutdown_background();
            outcome
        });
        outcome.inspect_err(|error| say(error)).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
    }

    /// Serves until `stop` completes, with the handlers on the present runtime. It leaves signals
    /// alone. Dropping the future gives the running turns back at once.
    ///
    /// It fails only if trying again would not help, as with a wrong token or an unknown agent.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        let (drain, mut orders) = watch::channel(());
        let (finished, mut outcome) = oneshot::channel();
        let grace = self.grace;
        let links = self.connect(Handle::current(), move |phase| async move {
            if orders.changed().await.is_ok() {
                advance(&phase, Phase::Draining);
                let _ = timeout(grace, orders.changed()).await;
            }
            Ok(())
        });
        on_own_thread(async { finished.send(links.await).map_err(|_| Error::Stopped) })?;
        let outcome = tokio::select! {
            outcome = &mut outcome => outcome,
            () = stop => {
                drain.send_replace(());
                outcome.await
            }
        };
        outcome.unwrap_or(Err(Error::Stopped))
    }

    /// Keeps a link for each agent until `lifetime` ends, or one of them is turned away.
    async fn connect<F: Future<Output = Result<(), Error>>>(
        self,
        handlers: Handle,
        lifetime: impl FnOnce(watch::Sender<Phase>) -> F,
    ) -> Result<(), Error> {
        if self.agents.is_empty() {
            return Err(Error::Invalid("The worker has no agents. Give it at least one.".into()));
        }
        let locator = Locator::new(self.url, self.token);
        let (phase, mut watched) = watch::channel(Phase::Serving);
        let first_error = std::sync::OnceLock::new();
        let leave = |outcome: Result<(), Error>| {
            if let Err(error) = outcome {
                first_error.get_or_init(|| error);
                advance(&phase, Phase::Leaving);
            }
        };
        let links = join_all(self.agents.into_iter().map(|agent| async {
            leave(
                Link::new(agent, locator.clone(), handlers.clone(), phase.subscribe()).run().await,
            );
        }));
        let ending = async {
            tokio::select! {
                biased;
                outcome = lifetime(phase.clone()) => leave(outcome),
                _ = watched.wait_for(|phase| *phase == Phase::Leaving) => {}
            }
            advance(&phase, Phase::Leaving);
            sleep(FAREWELL).await;
        };
        tokio::select! {
            biased;
            () = ending => {}
            _ = links => {}
        }
        first_error.into_inner().map_or(Ok(()), Err)
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("agents", &self.agents).finish_non_exhaustive()
    }
}

fn advance(phase: &watch::Sender<Phase>, to: Phase) {
    phase.send_modify(|phase| *phase = to.max(*phase));
}

/// The first signal drains, and a second cuts the grace short.
async fn obey_signals(phase: watch::Sender<Phase>, grace: Duration) -> Result<(), Error> {
    let mut terminate = signal(SignalKind::terminate()).map_err(cannot_start)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(cannot_start)?;
    for limit in [Duration::MAX, grace] {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = sleep(limit) => {}
        }
        advance(&phase, Phase::Draining);
    }
    Ok(())
}

fn on_own_thread(
    work: impl Future<Output = Result<(), Error>> + Send + 'static,
) -> Result<thread::JoinHandle<Result<(), Error>>, Error> {
    let drive = move || {
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        runtime.map_err(cannot_start)?.block_on(work)
    };
    thread::Builder::new().name("parlor-link".into()).spawn(drive).map_err(cannot_start)
}

fn cannot_start(error: io::Error) -> Error {
    Error::Invalid(format!("The worker cannot start: {error}."))
}

/// Unlike `eprintln!`, this survives a closed stderr.
fn say(words: impl fmt::Display) {
    let _ = io::stderr().write_all(format!("parlor: {words}\n").as_bytes());
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
