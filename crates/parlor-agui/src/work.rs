//! Children as subagents, and tool calls, for an agent that shows its work.

use std::collections::{BTreeMap, HashSet};

use parlor_hub::board::{Fingerprint, State, TaskId, Work};
use parlor_hub::{Glimpse, Sight};
use serde_json::{Value, json};

use crate::run::{ending_words, progress};
use crate::screen::{Owner, Screen};

pub struct Stage {
    root: TaskId,
    /// Started in this run and not finished, oldest first.
    live: Vec<TaskId>,
    /// Children whose ends the client saw in an earlier run, and their descendants.
    past: HashSet<TaskId>,
    /// Calls with no result.
    unfinished: BTreeMap<String, Owner>,
}

impl Stage {
    pub fn new(root: TaskId) -> Self {
        Self { root, live: Vec::new(), past: HashSet::new(), unfinished: BTreeMap::new() }
    }

    pub async fn show(&mut self, screen: &mut Screen, Glimpse { task, sight }: Glimpse) {
        let (owner, end) = ((task != self.root).then_some(task), format!("{task}-end"));
        match sight {
            Sight::Started { parent, .. } if self.past.contains(&parent) || screen.has(&end) => {
                self.past.insert(task);
            }
            _ if self.past.contains(&task) => {}
            Sight::Started { parent, agent } => {
                let mut event = json!({"type": "SUBAGENT_STARTED", "name": agent});
                if parent != self.root {
                    event["parentSubagentRunId"] = parent.to_string().into();
                }
                self.live.push(task);
                screen.send(owner, event).await;
            }
            Sight::Call(work) => self.call(screen, task, owner, work).await,
            Sight::Progress(text) => progress(screen, owner, task, &text).await,
            Sight::Ended { state, text } => {
                let text = if text.is_empty() { ending_words(state) } else { text };
                screen.say(owner, &end, &text).await;
                self.live.retain(|other| *other != task);
                let event = match state {
                    State::Completed => finished(json!({"type": "success"})),
                    _ => error(state, &text),
                };
                screen.send(owner, event).await;
            }
        }
    }

    async fn call(&mut self, screen: &mut Screen, task: TaskId, owner: Owner, work: Work) {
        let id = format!("{task}-call-{}", Fingerprint::of(&work.id));
        // Front ends parse arguments, and long ones have been cut.
        let is_json = serde_json::from_str::<Value>(&work.input).is_ok();
        let arguments = if is_json { work.input } else { json!({"input": work.input}).to_string() };
        screen.call(owner, &id, &work.name, &arguments).await;
        if let Some(output) = work.output {
            self.unfinished.remove(&id);
            screen.result(owner, &id, &output, work.failed).await;
        } else {
            self.unfinished.insert(id, owner);
        }
    }

    /// A run cannot finish with a subagent open. The next one starts them again.
    pub async fn suspend(self, screen: &Screen) {
        for child in self.live.into_iter().rev() {
            screen.send(Some(child), finished(json!({"type": "suspended"}))).await;
        }
    }

    /// The task has ended, which cancels all that it began.
    pub async fn close(self, screen: &mut Screen) {
        // A front end would take a call with no result for one that it should carry out.
        for (call, owner) in self.unfinished {
            screen.result(owner, &call, "The call did not finish.", true).await;
        }
        for child in self.live.into_iter().rev() {
            screen.send(Some(child), error(State::Canceled, &ending_words(State::Canceled))).await;
        }
    }
}

fn finished(outcome: Value) -> Value {
    json!({"type": "SUBAGENT_FINISHED", "outcome": outcome})
}

fn error(state: State, message: &str) -> Value {
    json!({"type": "SUBAGENT_ERROR", "code": state.as_str(), "message": message})
}
