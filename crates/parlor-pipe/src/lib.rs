//! A two-way connection over NATS. Internal to Parlor; `parlor-sdk` is the public API.
//!
//! NATS delivers a message at most once, limits its size, and drops a slow reader. A pipe adds
//! what a worker needs on top: frames of any size, in order, at the reader's pace, and a clear end
//! when anything is lost. A worker calls [`dial`], and a node answers with [`accept`].

mod address;
mod driver;
mod ends;

use std::time::Duration;

pub use address::{Address, Prefix};
use async_nats::{Client, Event, Subject};
use driver::Driver;
pub use ends::{Broken, Receiver, Sender};
use parlor_wire::{Blob, Error};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

/// The request that opens a pipe.
#[derive(Serialize, Deserialize)]
pub struct Opening {
    pub token: String,
    #[serde(flatten)]
    pub purpose: Purpose,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "open", rename_all = "snake_case")]
pub enum Purpose {
    Work,
    Upload,
    Download { blob: String },
}

/// What the hub says before a download, or after an upload.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Transfer {
    Blob { blob: Blob },
    Error { error: Error },
}

/// Opens a pipe on a NATS connection of its own, so that no file holds up a heartbeat.
pub async fn dial(address: &Address, opening: &Opening) -> Result<(Sender, Receiver), Broken> {
    let (alarm, mut alarms) = mpsc::channel(1);
    let watch = move |event| {
        let _ = match event {
            Event::Disconnected => alarm.try_send(Broken::disconnected()),
            Event::ServerError(error) => alarm.try_send(Broken::cut(error)),
            _ => Ok(()),
        };
        async {}
    };
    // The least that the client allows. Dialling again is up to the owner of the pipe.
    let options = address.options().max_reconnects(1).event_callback(watch);
    let options = options.ping_interval(Duration::from_secs(10));
    let client = options.connect(address.server()).await.map_err(Broken::cut)?;
    let inbox = address.worker_inbox();
    let (driver, ends) = Driver::new(client.clone(), inbox.clone(), None).await?;
    let request = serde_json::to_vec(opening).map_err(Broken::cut)?;
    let sent = client.publish_with_reply(address.prefix.connect(), inbox, request.into());
    sent.await.map_err(Broken::cut)?;
    tokio::spawn(driver.run(async move { alarms.recv().await.unwrap_or(Broken::Closed) }));
    Ok(ends)
}

/// Answers the worker at `peer`. The future drives the pipe, and ends once the [`Sender`] is
/// dropped and its frames are out. `cut` must resolve if the connection to NATS is lost.
pub async fn accept(
    client: Client,
    prefix: &Prefix,
    peer: Subject,
    cut: impl Future<Output = ()>,
) -> Result<(impl Future<Output = ()>, (Sender, Receiver)), Broken> {
    let (driver, ends) = Driver::new(client, prefix.unique("hub"), Some(peer)).await?;
    let cut = async {
        cut.await;
        Broken::disconnected()
    };
    Ok((driver.run(cut), ends))
}
