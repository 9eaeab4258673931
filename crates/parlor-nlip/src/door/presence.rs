//! How long a connection may stay open.

use std::time::Duration;

use axum::http::StatusCode;
use parlor_hub::board::{Refusal, RefusalKind};
use parlor_hub::{Hub, Seat, Visit};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};

use super::reply::Reply;

/// A key may come inside the first message, so a connection that has none gets this long.
const GRACE: Duration = Duration::from_secs(30);

/// Connections that have yet to show a key count against nobody else's limit.
static LOBBY: Semaphore = Semaphore::const_new(256);

pub struct Presence {
    hub: Hub,
    seated: Option<(Visit, Seat)>,
    in_lobby: Option<SemaphorePermit<'static>>,
    deadline: Instant,
}

impl Presence {
    pub fn new(hub: &Hub, visit: Option<Visit>) -> Result<Self, Refusal> {
        let full = |_| {
            let words = "Too many connections have yet to show a key; send one as you connect.";
            RefusalKind::Unavailable.because(words)
        };
        let in_lobby = visit.is_none().then(|| LOBBY.try_acquire()).transpose().map_err(full)?;
        let deadline = Instant::now() + GRACE;
        let mut presence = Self { hub: hub.clone(), seated: None, in_lobby, deadline };
        presence.seat(visit)?;
        Ok(presence)
    }

    /// The connection counts as one stream of the first caller that is let in on it.
    pub fn seat(&mut self, visit: Option<Visit>) -> Result<(), Refusal> {
        if let (None, Some(visit)) = (&self.seated, visit) {
            let seat = visit.seat()?;
            (self.seated, self.in_lobby) = (Some((visit, seat)), None);
        }
        Ok(())
    }

    /// Gives the reason once the connection must close. A message in hand may hold the key.
    pub async fn ended(&self, is_answering: bool) -> Reply {
        let lapse = async {
            if let Some((visit, _)) = &self.seated {
                return visit.lapsed().await.into();
            }
            sleep_until(self.deadline).await;
            if is_answering {
                std::future::pending::<()>().await;
            }
            let words = format!("No key came within {} seconds.", GRACE.as_secs());
            Reply::error(StatusCode::UNAUTHORIZED, words)
        };
        tokio::select! {
            reply = lapse => reply,
            // The wait for a task ends with the hub, so a reply that is owed goes out first.
            () = self.hub.closed(), if !is_answering => {
                Reply::error(StatusCode::SERVICE_UNAVAILABLE, "The hub is stopping; connect again.")
            }
        }
    }
}
