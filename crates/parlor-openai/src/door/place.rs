//! Ids that say where a thing is, so that the door keeps no table of them.

use parlor_hub::board::TaskId;
use parlor_hub::{View, Visit};
use serde::{Deserialize, Serialize};

/// A reply is what its task did after the event `number`, up to its next question or its end. A
/// file is the task's file of that number. Notes hold these, so this is a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub agent: String,
    pub task: TaskId,
    pub number: u64,
}

impl Place {
    /// The reply to the task's message of that id.
    pub fn after(visit: &Visit, view: &View, message: &str) -> Option<Self> {
        let mut history = view.transcript.history.iter();
        let said = history.rfind(|said| said.message.id.as_deref() == Some(message))?;
        Some(Self { agent: visit.agent().to_owned(), task: view.task, number: said.seq })
    }

    pub fn id(&self, prefix: &str) -> String {
        format!("{prefix}{}_{}_{}", self.task, self.number, self.agent)
    }

    pub fn parse(id: &str, prefixes: &[&str]) -> Option<Self> {
        let (task, rest) = prefixes.iter().find_map(|it| id.strip_prefix(it))?.split_once('_')?;
        let (number, agent) = rest.split_once('_')?;
        Some(Self {
            agent: agent.to_owned(),
            task: TaskId::parse(task)?,
            number: number.parse().ok()?,
        })
    }
}
