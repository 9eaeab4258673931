//! The node's one connection to NATS, which the client makes again whenever it is lost.

use std::sync::atomic::Ordering;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::{Client, Event};
use parlor_hub::board::words::headline;
use parlor_pipe::Address;
use tokio::sync::watch;
use tokio::time::Instant;

/// How often a lasting trouble is mentioned.
const REMINDER: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct Nats {
    pub client: Client,
    status: watch::Receiver<Status>,
}

#[derive(Default)]
struct Status {
    losses: u64,
    complained: Option<Instant>,
}

impl Status {
    fn note(&mut self, event: Event, server: &str) {
        let trouble = match event {
            Event::Connected => {
                self.complained = None;
                return tracing::info!("Connected to NATS at {server}.");
            }
            Event::Disconnected => {
                (self.losses, self.complained) = (self.losses + 1, None);
                format!("The connection to NATS at {server} was lost. Retrying.")
            }
            Event::ClientError(why) => format!(
                "NATS at {server} cannot be reached ({why}). Events and workers on the bus wait \
                 for it; check the server and `bus`. Retrying."
            ),
            Event::ServerError(why) => format!(
                "NATS at {server} refused something ({}). Check this user's permissions.",
                headline(&why.to_string(), 200)
            ),
            _ => return,
        };
        if self.complained.is_none_or(|when| when.elapsed() >= REMINDER) {
            self.complained = Some(Instant::now());
            tracing::warn!("{trouble}");
        }
    }
}

impl Nats {
    pub async fn connect(address: &Address) -> Result<Self, String> {
        let (notes, status) = watch::channel(Status::default());
        let server = address.server().to_owned();
        let options = address
            .options()
            .retry_on_initial_connect()
            .ping_interval(Duration::from_secs(5))
            .reconnect_delay_callback(|tries| {
                Duration::from_millis(100) * tries.saturating_sub(1).min(10) as u32
            })
            .event_callback(move |event| {
                notes.send_modify(|status| status.note(event, &server));
                async {}
            });
        let client = options.connect(address.server()).await;
        Ok(Self {
            client: client.map_err(|error| format!("NATS cannot be used: {error}."))?,
            status,
        })
    }

    pub fn is_up(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    /// Changes before any message of a new connection is delivered.
    pub fn generation(&self) -> u64 {
        self.client.statistics().connects.load(Ordering::Relaxed)
    }

    /// Resolves at the first loss of the connection after this call.
    pub fn lost(&self) -> impl Future<Output = ()> + use<> {
        let mut status = self.status.clone();
        let losses = status.borrow().losses;
        async move {
            let _ = status.wait_for(|status| status.losses != losses).await;
        }
    }
}
