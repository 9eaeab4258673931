//! Carrying out the calls in one reply. Whatever the model got wrong goes back to it as text.

use std::collections::BTreeSet;
use std::time::Instant;

use futures_util::future::join_all;
use parlor_hub::board::{RefusalKind, Work};
use parlor_openai::caller::Call;
use parlor_wire::Part;
use parlor_wire::frames::{Ask, Reply, Report};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::Run;
use super::builtins::Builtin;
use super::conversation::Entry;
use super::offer::Target;
use crate::tools::Output;

/// Each may open a question, and a task has room for 100 of those.
const CALLS_AT_ONCE: usize = 64;

/// The holds that the model believes it has.
#[derive(Default)]
pub(super) struct Holds {
    names: BTreeSet<String>,
    are_kept: bool,
}

/// Why a call gave no output of its own.
pub(super) enum Setback {
    /// Words for the model.
    Told(String),
    /// The turn ends.
    Ends(Report),
}

impl From<String> for Setback {
    fn from(words: String) -> Self {
        Self::Told(words)
    }
}

impl From<Report> for Setback {
    fn from(ending: Report) -> Self {
        Self::Ends(ending)
    }
}

impl Run<'_> {
    /// Calls run side by side, except that taking or releasing a hold keeps its place in the order.
    pub(super) async fn act(
        &self,
        round: u32,
        calls: &[Call],
        holds: &mut Holds,
    ) -> Result<Vec<Entry>, Report> {
        let key = |index: usize| format!("tool/{round}/{}", index + 1);
        let is_barrier = |call: &Call| Builtin::change_of_holds(call).is_some();
        let numbered: Vec<(usize, &Call)> = calls.iter().enumerate().collect();
        let batches: Vec<_> = numbered
            .chunk_by(|(_, one), (_, next)| !is_barrier(one) && !is_barrier(next))
            .collect();
        let mut results = Vec::new();
        for batch in batches {
            let is_saved = |index: usize| self.turn.frame.steps.contains_key(&key(index));
            if !batch.iter().all(|(index, _)| is_saved(*index)) {
                self.keep_holds(holds).await?;
            }
            let mut running = Vec::new();
            for (index, call) in batch {
                running.push(self.carry_out(key(*index), call, *index < CALLS_AT_ONCE));
            }
            // Every call gets to its end, so that none is cut off by another's wait.
            let outputs = join_all(running).await;
            let mut endings = outputs.iter().filter_map(|output| output.as_ref().err());
            if let Some(ending) = endings.find(|ending| **ending != Report::Suspend) {
                return Err(ending.clone());
            }
            for ((_, call), output) in batch.iter().zip(outputs) {
                let Output { mut parts, failed } = output?;
                match Builtin::change_of_holds(call) {
                    _ if failed => parts.insert(0, Part::text("Error:")),
                    Some((Builtin::Hold, name)) => drop(holds.names.insert(name)),
                    Some((_, name)) => drop(holds.names.remove(&name)),
                    None => {}
                }
                results.push(Entry::Result { call: call.id.clone(), parts });
            }
        }
        Ok(results)
    }

    /// A retry has the saved steps of the task before it, but not its holds.
    pub(super) async fn keep_holds(&self, holds: &mut Holds) -> Result<(), Report> {
        if std::mem::replace(&mut holds.are_kept, true) || holds.names.is_empty() {
            return Ok(());
        }
        let take = async {
            for name in &holds.names {
                self.turn.request(Report::Hold { name: name.clone() }).await?;
            }
            Ok(())
        };
        self.turn.step(&format!("holds/{}", self.turn.frame.task), take).await
    }

    async fn carry_out(&self, key: String, call: &Call, has_room: bool) -> Result<Output, Report> {
        let saved = self.turn.frame.steps.get(&key);
        if let Some(output) = saved.and_then(|saved| Output::deserialize(saved).ok()) {
            return Ok(output);
        }
        let began = Instant::now();
        let attempt = async {
            if !has_room {
                Err(format!("One reply may make {CALLS_AT_ONCE} calls. Make this one again."))?;
            }
            let target = self.offer.find(&call.name).ok_or_else(|| self.offer.lacks(&call.name))?;
            let arguments = call.parse()?;
            self.get_approval(&key, target, &arguments).await?;
            match target {
                Target::Builtin(builtin) => {
                    self.use_builtin(*builtin, &key, arguments).await.map(Ok)
                }
                Target::Subagent(agent) => self.hand_over(agent, &key, arguments).await.map(Ok),
                Target::Tool(tool) => Ok(Err((tool, arguments))),
            }
        };
        let output = match attempt.await {
            // The toolbox saves and records its own calls.
            Ok(Err((tool, arguments))) => {
                return self.toolbox.call(self.turn, &key, tool, &arguments).await;
            }
            Ok(Ok(parts)) => Output { parts, failed: false },
            Err(Setback::Told(words)) => Output { parts: vec![Part::text(words)], failed: true },
            Err(Setback::Ends(ending)) => return Err(ending),
        };
        let work = Work {
            id: key.clone(),
            kind: "tool".to_owned(),
            name: self.offer.title(&call.name).to_owned(),
            input: call.arguments.clone(),
            output: Some(output.text()),
            failed: output.failed,
            took_ms: began.elapsed().as_millis() as u64,
            ..Work::default()
        };
        self.turn.work(work).await;
        self.turn.request(Report::Step { key, value: json!(output) }).await?;
        Ok(output)
    }

    /// The question holds the whole call, and an answer is bound to its question's text.
    async fn get_approval(
        &self,
        key: &str,
        target: &Target,
        arguments: &Map<String, Value>,
    ) -> Result<(), Setback> {
        let Some(name) = target.name() else { return Ok(()) };
        let why = match &self.offer.idle_guard {
            _ if self.settings.approve.allow(name) => String::new(),
            Some(idle) => format!(" (All calls ask while `{idle}` in `approve` matches no tool.)"),
            None => return Ok(()),
        };
        let text = format!("Call {name} with these arguments?{why}\n{:#}", json!(arguments));
        let ask = Ask { key: format!("approve/{key}"), text, approval: true, ..Ask::default() };
        match self.request(Report::Ask(ask)).await? {
            Reply::Answered { answer } if answer.text == "yes" => Ok(()),
            Reply::Answered { .. } => {
                Err("A person refused this call, so it was not made.".to_owned())?
            }
            _ => {
                Err("Nobody approved or refused this call in time, so it was not made.".to_owned())?
            }
        }
    }

    /// A report whose refusal is the model's to deal with.
    pub(super) async fn request(&self, report: Report) -> Result<Reply, Setback> {
        let passing = [RefusalKind::Stale, RefusalKind::Unavailable].map(RefusalKind::as_str);
        match self.turn.hub.report(self.turn.id, None, report).await.await {
            Reply::Pending => Err(Report::Suspend)?,
            Reply::Refused { error } if passing.contains(&&*error.code) => Err(Report::Abandon)?,
            Reply::Refused { error } => Err(error.message)?,
            reply => Ok(reply),
        }
    }
}

pub(super) fn read<T: DeserializeOwned>(arguments: Map<String, Value>) -> Result<T, String> {
    T::deserialize(Value::Object(arguments))
        .map_err(|error| format!("The arguments do not fit the tool: {error}."))
}
