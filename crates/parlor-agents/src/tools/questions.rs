//! A tool's own questions, put on the board.

use parlor_hub::Notes;
use parlor_hub::board::{Fingerprint, Scope};
use parlor_hub::local::failed;
use parlor_mcp::form::Form;
use parlor_wire::frames::{Reply, Report};
use serde_json::{Map, Value, json};

use super::call::Call;

const MOST_AT_ONCE: usize = 20;

/// An answer, as the server takes it.
pub(super) struct Given {
    /// The tool, its arguments and the question.
    about: String,
    pub result: Value,
}

impl Call<'_> {
    /// Asks them all before the turn ends. Gives `inputResponses`, or null if nothing was asked.
    pub async fn answer_all(
        &self,
        key: &str,
        requests: &Map<String, Value>,
    ) -> Result<(Value, Vec<Given>), Report> {
        let (mut responses, mut all, mut is_waiting) = (Value::Null, Vec::new(), false);
        for (name, request) in requests.iter().take(MOST_AT_ONCE) {
            let key = format!("{key}/{}", Fingerprint::of(name));
            match self.answer(&key, &request["params"], false).await {
                Err(Report::Suspend) => is_waiting = true,
                given => {
                    let given = given?;
                    responses[name] = given.result.clone();
                    all.push(given);
                }
            }
        }
        if is_waiting { Err(Report::Suspend) } else { Ok((responses, all)) }
    }

    /// A question that may be meant for another caller's task goes to operators.
    pub async fn answer(&self, key: &str, params: &Value, is_stray: bool) -> Result<Given, Report> {
        let call = (&self.server.settings.table, &self.tool.name, &self.arguments);
        let about = Fingerprint::of(&(call, params)).to_string();
        let Some(form) = Form::read(params) else {
            return Ok(Given { about, result: json!({"action": "decline"}) });
        };
        let (saved, unheard) = (format!("{key}/answer"), self.unheard());
        let mut was_kept = false;
        let ask = async {
            if let Some(kept) = unheard.get(&about).await.map_err(failed)? {
                was_kept = true;
                return Ok(kept);
            }
            let mut ask = form.ask(key.to_owned());
            ask.operator = is_stray;
            Ok(match self.turn.request(Report::Ask(ask)).await? {
                Reply::Answered { answer } => form.result(Some(&answer)),
                _ => form.result(None),
            })
        };
        let result = self.turn.step(&saved, ask).await?;
        if was_kept {
            unheard.remove(&about).await.map_err(failed)?;
        }
        Ok(Given { about, result })
    }

    /// So that nobody has to answer twice, each serves once more: for the same question from the
    /// same call in this task.
    pub async fn keep_unheard(&self, given: &[Given]) -> Result<(), Report> {
        let unheard = self.unheard();
        let changes = given.iter().map(|given| unheard.change(&given.about, &given.result, None));
        self.turn.hub.change_notes(changes.collect()).await.map_err(failed)
    }

    fn unheard(&self) -> Notes {
        self.turn.hub.notes(&Scope::Task(self.turn.id.task), "mcp-unheard")
    }
}
