//! `parlor mcp`: the hub's MCP door, on standard streams.

use std::sync::Mutex;

use parlor_net::outbound::{Credentials, Guard, Remote, Url};
use parlor_wire::HubFile;

use super::is_in_turn;
use crate::config::STATE_FOLDER;
use crate::exit::{Failure, Outcome, Status};

pub async fn mcp_door() -> Outcome {
    // Kept while the address stays the same, for the sake of its open connections.
    let last = Mutex::new(None::<Remote>);
    let locate = move || {
        let (door, mut last) = (locate()?, last.lock().map_err(|error| error.to_string())?);
        last.take_if(|last| *last != door);
        Ok(last.get_or_insert(door).clone())
    };
    let served = parlor_mcp::relay(locate).await;
    served.map_err(|error| Failure::refused(format!("Cannot serve MCP: {error}.")))?;
    Ok(Status::DONE)
}

/// The token in the hub's file is not used. It is a person's, and would let a model give approvals.
fn locate() -> Result<Remote, String> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let base = variable("PARLOR_URL")
        .or_else(nearest_hub)
        .ok_or("No hub is running here or above. Start one with `parlor up`, or set PARLOR_URL.")?;
    let url = Url::parse(&format!("{}/mcp", base.trim().trim_end_matches('/'))).ok();
    let url = url.filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or("PARLOR_URL must be a URL that begins with https:// or http://")?;
    let credentials = match variable("PARLOR_TOKEN") {
        Some(token) => Credentials::default().bearer(token.trim())?,
        None => Credentials::default(),
    };
    Ok(Remote::new(url, credentials, Guard::default()))
}

fn nearest_hub() -> Option<String> {
    let here = std::env::current_dir().ok().filter(|_| !is_in_turn())?;
    let read =
        |folder: &std::path::Path| std::fs::read(folder.join(STATE_FOLDER).join("hub.json")).ok();
    let file: HubFile = serde_json::from_slice(&here.ancestors().find_map(read)?).ok()?;
    Some(file.url)
}
