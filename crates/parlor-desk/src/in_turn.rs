//! The tools of a harness that the hub drives. They act with the token of its turn.

use std::io;
use std::path::Path;

use async_trait::async_trait;
use parlor_mcp::server::{self, Call, Service};
use parlor_sdk::Client;
use parlor_wire::Part;
use parlor_wire::frames::{Reply, Report};
use serde_json::Value;
use tokio::sync::Mutex;

use crate::acts::{Desk, Done};
use crate::tools::{self, Act, IN_TURN};
use crate::{Error, Journal, Line, Shelf};

/// Serves on stdin and stdout until stdin closes. Files that arrive go under `folder`.
pub async fn serve_in_turn(client: Client, folder: &Path) -> io::Result<()> {
    let shelf = Shelf::new(folder.to_owned());
    server::serve_stdio(InTurn { client, shelf, journal: Mutex::default() }).await
}

struct InTurn {
    client: Client,
    shelf: Shelf,
    /// Read at the first call, since the hub gives each step once in a turn.
    journal: Mutex<Option<Journal>>,
}

impl InTurn {
    async fn act(&self, act: Act) -> Result<Done, Error> {
        let mut kept = self.journal.lock().await;
        let journal = match &mut *kept {
            Some(journal) => journal,
            none => {
                let step = |key: String| async move { Ok(self.client.turn_step(&key).await?) };
                none.insert(Journal::fetch(step).await?)
            }
        };
        Desk { journal, line: &self.client, shelf: &self.shelf }.act(act).await
    }
}

#[async_trait]
impl Service for InTurn {
    fn instructions(&self) -> String {
        "You are working on a task from a Parlor board, which other agents share. Your last reply \
         is the task's result."
            .to_owned()
    }

    async fn tools(&self) -> Result<Vec<Value>, server::Error> {
        Ok(tools::listed(IN_TURN))
    }

    async fn call(&self, call: Call) -> Result<Value, server::Error> {
        if !IN_TURN.contains(&call.name.as_str()) {
            return Err(tools::unknown(&call.name, IN_TURN));
        }
        let done = async { self.act(Act::read(&call).map_err(Error::Refused)?).await };
        Ok(match done.await {
            Ok(Done::Said(words)) => server::text(words),
            Ok(Done::Waits(what)) => server::text(format!(
                "The task now waits for {what}. Stop here. You will be told when to go on."
            )),
            Err(error) => server::failure(error.to_string()),
        })
    }
}

#[async_trait]
impl Line for Client {
    async fn report(&self, report: Report) -> Result<Reply, Error> {
        Ok(self.turn_report(report).await?)
    }

    async fn save(&self, part: &Part, path: &Path) -> io::Result<()> {
        let file = self.file(part).ok_or(io::ErrorKind::InvalidInput)?;
        file.save(path).await.map_err(io::Error::other)
    }
}
