//! What a harness has done on the board for one task, kept as saved steps.

use std::collections::BTreeMap;

use parlor_wire::Part;
use parlor_wire::frames::{Ask, Reply, Report, Start, StepLookup};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Error, Line};

const STEP: &str = "desk-";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    Progress(String),
    Ask {
        text: String,
        choices: Option<Vec<String>>,
        operator: bool,
    },
    HandOff {
        agent: String,
        text: String,
    },
    /// For the hand-offs with these keys.
    Wait(Vec<String>),
    Hold(String),
    Release(String),
    /// The entry with this number was refused.
    Void(u32),
}

impl Entry {
    /// All but progress are safe to send again.
    pub fn report(&self, number: u32) -> Option<Report> {
        Some(match self.clone() {
            Self::Progress(text) => Report::Progress { text },
            Self::Ask { text, choices, operator } => {
                let key = format!("ask-{number}");
                Report::Ask(Ask { key, text, choices, operator, ..Ask::default() })
            }
            Self::HandOff { agent, text } => {
                let (key, parts) = (call_key(number), vec![Part::text(text)]);
                Report::Start(Start { key, agent, parts, answers: true, ..Start::default() })
            }
            Self::Wait(keys) => Report::Wait { keys },
            Self::Hold(name) => Report::Hold { name },
            Self::Release(name) => Report::LetGo { name },
            Self::Void(_) => return None,
        })
    }

    fn hold(&self) -> Option<&str> {
        match self {
            Self::Hold(name) | Self::Release(name) => Some(name),
            _ => None,
        }
    }
}

fn call_key(number: u32) -> String {
    format!("hand-off-{number}")
}

#[derive(Default)]
pub struct Journal {
    /// Without those that were refused.
    entries: BTreeMap<u32, Entry>,
    last: u32,
    /// The write of `last` failed or was dropped, and may or may not have been stored.
    is_unsure: bool,
}

impl Journal {
    pub fn read(steps: &Map<String, Value>) -> Self {
        let numbered = |(key, value): (&String, &Value)| {
            Some((key.strip_prefix(STEP)?.parse().ok()?, Entry::deserialize(value).ok()))
        };
        let saved: BTreeMap<u32, Option<Entry>> = steps.iter().filter_map(numbered).collect();
        let mut journal = Self::default();
        for (number, entry) in saved {
            journal.last = number;
            entry.into_iter().for_each(|entry| journal.add(entry));
        }
        journal
    }

    /// Reads it one step at a time, as a script may.
    pub async fn fetch<F>(look_up: impl Fn(String) -> F) -> Result<Self, Error>
    where
        F: Future<Output = Result<StepLookup, Error>>,
    {
        let mut steps = Map::new();
        for key in (1..).map(Self::step_key) {
            match look_up(key.clone()).await {
                Ok(step) if step.saved => steps.insert(key, step.value),
                Ok(_) => break,
                // A step is given once in a turn, and the harness has restarted its tools.
                Err(Error::Refused(_)) => steps.insert(key, Value::Null),
                Err(error) => return Err(error),
            };
        }
        Ok(Self::read(&steps))
    }

    fn step_key(number: u32) -> String {
        format!("{STEP}{number}")
    }

    fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Void(number) => self.entries.remove(&number),
            entry => self.entries.insert(self.last, entry),
        };
    }

    async fn write(&mut self, line: &dyn Line, entry: Entry) -> Result<u32, Error> {
        let step = |number, value| line.report(Report::Step { key: Self::step_key(number), value });
        // `fetch` stops at a gap, so there must be none. A refusal means that the step is there.
        if self.is_unsure {
            match step(self.last, Value::Null).await {
                Ok(_) | Err(Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        (self.last, self.is_unsure) = (self.last + 1, true);
        step(self.last, json!(entry)).await?;
        self.is_unsure = false;
        self.add(entry);
        Ok(self.last)
    }

    /// The entry is saved first, so that a later turn finishes what a crash cut short.
    pub(crate) async fn act(&mut self, line: &dyn Line, entry: Entry) -> Result<Reply, Error> {
        let number = self.write(line, entry.clone()).await?;
        let Some(report) = entry.report(number) else { return Ok(Reply::Ok) };
        let reply = line.report(report).await;
        if let Err(Error::Refused(_)) = reply {
            self.write(line, Entry::Void(number)).await?;
        }
        reply
    }

    /// Oldest first. Of the entries about one hold, only the last still counts.
    pub(crate) fn standing(&self) -> impl Iterator<Item = (u32, &Entry)> {
        let held = self.entries.iter().filter_map(|(number, entry)| Some((entry.hold()?, number)));
        let last: BTreeMap<&str, &u32> = held.collect();
        let all = self.entries.iter().map(|(number, entry)| (*number, entry));
        all.filter(move |(number, entry)| entry.hold().is_none_or(|name| last[name] == number))
    }

    pub(crate) fn holds(&self) -> Vec<&str> {
        let taken = self.standing().filter(|(_, entry)| matches!(entry, Entry::Hold(_)));
        taken.filter_map(|(_, entry)| entry.hold()).collect()
    }

    /// The keys of the hand-offs that nothing has waited for.
    pub(crate) fn unawaited(&self) -> Vec<String> {
        let mut keys = Vec::new();
        for (number, entry) in &self.entries {
            match entry {
                Entry::HandOff { .. } => keys.push(call_key(*number)),
                Entry::Wait(awaited) => keys.retain(|key| !awaited.contains(key)),
                _ => {}
            }
        }
        keys
    }

    /// Waits for the hand-offs that nothing has waited for. False if there are none.
    pub async fn await_the_rest(&mut self, line: &dyn Line) -> Result<bool, Error> {
        let keys = self.unawaited();
        if keys.is_empty() {
            return Ok(false);
        }
        self.act(line, Entry::Wait(keys)).await.map(|_| true)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::Mutex;

    use super::*;

    /// Keeps steps as the board does, and cannot take one that holds "lost".
    #[derive(Default)]
    struct Steps(Mutex<Map<String, Value>>);

    #[async_trait::async_trait]
    impl Line for Steps {
        async fn report(&self, report: Report) -> Result<Reply, Error> {
            if let Report::Step { key, value } = report {
                if value["hold"] == "lost" {
                    return Err(Error::Unavailable("The hub is away.".to_owned()));
                }
                self.0.lock().unwrap().entry(key).or_insert(value);
            }
            Ok(Reply::Ok)
        }

        async fn save(&self, _: &Part, _: &Path) -> std::io::Result<()> {
            Err(std::io::ErrorKind::Unsupported.into())
        }
    }

    #[tokio::test]
    async fn a_write_that_failed_hides_no_later_entry() {
        let (line, mut journal) = (Steps::default(), Journal::default());
        for name in ["first", "lost", "last"] {
            let outcome = journal.act(&line, Entry::Hold(name.to_owned())).await;
            assert_eq!(outcome.is_err(), name == "lost");
        }
        let steps = line.0.into_inner().unwrap();
        let look_up = |key: String| {
            let (saved, value) = (steps.contains_key(&key), steps.get(&key));
            let step = json!({"saved": saved, "value": value, "idempotency_key": key});
            std::future::ready(Ok(StepLookup::deserialize(step).unwrap()))
        };
        assert_eq!(Journal::fetch(look_up).await.unwrap().holds(), ["first", "last"]);
    }
}
