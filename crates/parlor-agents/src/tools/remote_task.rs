//! Following a call that its server has made into a task.

use std::sync::Arc;
use std::time::Duration;

use parlor_hub::board::{Scope, TaskId};
use parlor_hub::local::failed;
use parlor_hub::{Hub, Notes, Undelivered};
use parlor_mcp::client::Error;
use parlor_mcp::rpc::INTERNAL_ERROR;
use parlor_wire::frames::Report;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::Output;
use super::call::Call;
use super::server::Server;

/// How long a turn polls after something has happened, before it ends and waits on the board.
const EAGER: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// Each wait costs a turn, so they lengthen up to this.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// The remote tasks that a task has open, each with its server's table and its id there.
fn open_tasks(hub: &Hub, task: TaskId) -> Notes {
    hub.notes(&Scope::Task(task), "mcp-task")
}

impl Call<'_> {
    pub async fn follow(&self, key: &str, id: &str) -> Result<Output, Report> {
        let open = open_tasks(&self.turn.hub, self.turn.id.task);
        let register = async {
            open.put(key, &(&self.server.settings.table, id), None).await.map_err(failed)?;
            self.turn.on_end(Value::Null).await
        };
        self.turn.step(&format!("{key}/open"), register).await?;
        let output = self.poll(key, id).await?;
        open.remove(key).await.map_err(failed)?;
        Ok(output)
    }

    async fn poll(&self, key: &str, id: &str) -> Result<Output, Report> {
        let waits = format!("{key}/wait/");
        let mut waited = self.turn.frame.slept.iter().filter(|key| key.starts_with(&waits)).count();
        let mut eager_until = Instant::now() + if waited == 0 { EAGER } else { Duration::ZERO };
        let (mut said, mut answered) = (String::new(), Value::Null);
        loop {
            let task = match self.server.request("tasks/get", &json!({"taskId": id})).await {
                Ok(task) => task,
                Err(Error::Refused(error)) if error.code != INTERNAL_ERROR => {
                    let why = self.server.redact(&error.to_string());
                    return Ok(Output::failure(format!(
                        "The server has lost the work, which may have taken effect: {why}."
                    )));
                }
                Err(error) => return Err(self.server.unavailable(&error)),
            };
            if let Some(output) = self.ending(&task) {
                return Ok(output);
            }
            let requests = task["inputRequests"].as_object().filter(|all| !all.is_empty());
            match (requests, task["statusMessage"].as_str()) {
                // The server may go on showing a question for a while after it has the answer.
                (Some(requests), _) if task["inputRequests"] != answered => {
                    let (responses, given) = self.answer_all(key, requests).await?;
                    if given.iter().any(|given| given.result["action"] == "cancel") {
                        return Ok(self.abandon(id, "Nobody answered its question in time.").await);
                    }
                    let update = json!({"taskId": id, "inputResponses": responses});
                    match self.server.request("tasks/update", &update).await {
                        Err(Error::Refused(error)) if error.code != INTERNAL_ERROR => {
                            return Ok(self.abandon(id, &error.to_string()).await);
                        }
                        sent => sent.map_err(|error| self.server.unavailable(&error))?,
                    };
                    (answered, eager_until) =
                        (task["inputRequests"].clone(), Instant::now() + EAGER);
                }
                (None, Some(status)) if status != said => {
                    self.progress(status).await;
                    said = status.to_owned();
                }
                _ => {}
            }
            let pause = Duration::from_millis(task["pollIntervalMs"].as_u64().unwrap_or(1_000));
            let pause = pause.clamp(SHORTEST_PAUSE, LONGEST_WAIT);
            if Instant::now() + pause < eager_until {
                sleep(pause).await;
                continue;
            }
            let grown = Duration::from_secs(2).mul_f64(1.25_f64.powi(waited.min(40) as i32));
            let words = format!("`{}` at [{}]", self.tool.name, self.server.settings.table);
            let wait = grown.clamp(pause, LONGEST_WAIT);
            self.turn.await_remote(&format!("{waits}{waited}"), &words, wait).await?;
            waited += 1;
        }
    }

    async fn abandon(&self, id: &str, why: &str) -> Output {
        let _ = self.server.request("tasks/cancel", &json!({"taskId": id})).await;
        Output::failure(self.server.redact(why))
    }

    fn ending(&self, task: &Value) -> Option<Output> {
        let words = match task["status"].as_str() {
            Some("working" | "input_required") => return None,
            Some("completed") => {
                return Some(Output::of_result(&task["result"], &self.server.settings));
            }
            Some("cancelled") => "The server cancelled the work.",
            _ => task["error"]["message"].as_str().unwrap_or("The work failed at the server."),
        };
        Some(Output::fitted(vec![parlor_wire::Part::text(words)], true, &self.server.settings))
    }
}

/// Cancels what an ended task has left running.
pub(super) async fn cancel_all(
    hub: &Hub,
    task: TaskId,
    servers: &[Arc<Server>],
) -> Result<(), Undelivered> {
    let open = open_tasks(hub, task);
    let later = |refusal: parlor_hub::board::Refusal| Undelivered::Later(refusal.message);
    for (key, (table, id)) in open.list::<(String, String)>("", 1_000).await.map_err(later)? {
        if let Some(server) = servers.iter().find(|server| server.settings.table == table) {
            match server.request("tasks/cancel", &json!({"taskId": id})).await {
                Ok(_) | Err(Error::Refused(_)) => {}
                Err(error) => return Err(Undelivered::Later(server.words(&error))),
            }
        }
        open.remove(&key).await.map_err(later)?;
    }
    Ok(())
}
