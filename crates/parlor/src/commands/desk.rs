//! `parlor mcp --as AGENT`.

use std::path::PathBuf;

use parlor_sdk::Client;

use super::is_in_turn;
use crate::exit::{Failure, Outcome, Status};

pub async fn desk(agent: &str) -> Outcome {
    let served = if is_in_turn() {
        let folder = std::env::var_os("PARLOR_IN").map(PathBuf::from).ok_or_else(|| {
            Failure::usage("Inside a turn, only the `parlor mcp` that the hub offers can be used.")
        })?;
        parlor_desk::serve_in_turn(Client::new()?, &folder).await
    } else {
        parlor_desk::serve_as(agent).await
    };
    served.map_err(|error| Failure::refused(format!("Cannot serve MCP: {error}.")))?;
    Ok(Status::DONE)
}
