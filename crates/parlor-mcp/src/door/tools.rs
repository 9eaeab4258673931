//! The tools: what they take, and what each begins with.

use std::time::Duration;

use parlor_hub::board::words::clip;
use parlor_hub::board::{Content, Message, Part, Refusal, RefusalKind};
use parlor_hub::{Talk, Visit};
use serde::Deserialize;
use serde_json::{Value, json};

use super::attend::Attendance;
use super::{Caller, outcome, rpc_error};
use crate::server::{Call, Error, failure};

const WAIT: &str = "task_wait";
const ANSWER: &str = "task_answer";
const CANCEL: &str = "task_cancel";
/// No agent behind this door may have one of these names.
pub const OWN_TOOLS: [&str; 3] = [WAIT, ANSWER, CANCEL];

/// The TypeScript client gives up after 60 seconds.
const LONGEST_WAIT: f64 = 50.0;

pub(super) const INSTRUCTIONS: &str = "Each tool named after an agent gives that agent a task. \
    A task may outlast the call, or stop to ask a question: the result then says so, and you go on \
    with task_wait or task_answer. To follow up on earlier work, pass its `thread`.";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Start {
    message: String,
    thread: Option<String>,
    files: Option<Vec<File>>,
    key: Option<String>,
    wait: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    task: String,
    /// Models send a number or an object as it is, whatever the schema says.
    answer: Value,
    question: Option<String>,
    files: Option<Vec<File>>,
    wait: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct About {
    task: String,
    wait: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    name: String,
    media_type: Option<String>,
    text: Option<String>,
    base64: Option<String>,
}

impl Caller {
    pub async fn list_tools(&self) -> Vec<Value> {
        let (fleet, mut tools) = (self.door.hub.fleet(), Vec::new());
        for role in self.visits.iter().filter_map(|visit| fleet.roles.get(visit.agent())) {
            let mut description = self.door.hub.description(&role.name).await;
            if description.is_empty() {
                description = format!("Gives a task to the agent {}.", role.name);
            }
            for skill in &role.skills {
                description += format!("\n- {}: {}", skill.name, skill.description)
                    .trim_end_matches([':', ' ']);
            }
            tools.push(tool(
                &role.name,
                &description,
                &["message"],
                &["thread", "files", "key", "wait"],
            ));
        }
        let mut wait =
            tool(WAIT, "Waits until a task ends or asks, and gives it.", &["task"], &["wait"]);
        wait["annotations"] = json!({"readOnlyHint": true});
        let purpose = "Answers a task's question, and waits for what comes of it.";
        let answer = tool(ANSWER, purpose, &["task", "answer"], &["question", "files", "wait"]);
        let mut cancel = tool(CANCEL, "Cancels a task.", &["task"], &[]);
        cancel["annotations"] = json!({"idempotentHint": true});
        tools.extend([wait, answer, cancel]);
        tools
    }

    pub async fn call_tool(&self, call: &Call) -> Result<Value, Error> {
        let outcome = match (call.name.as_str(), self.visit(&call.name)) {
            (name, None) if !OWN_TOOLS.contains(&name) => {
                let names: Vec<&str> =
                    self.visits.iter().map(Visit::agent).chain(OWN_TOOLS).collect();
                let (name, names) = (clip(name, 60), clip(&names.join(", "), 2_000));
                return Err(Error::invalid_params(format!(
                    "There is no tool `{name}`. Choose from: {names}."
                )));
            }
            // The arguments come again with the answers, and must not be acted on again.
            _ if !call.params["requestState"].is_null() => {
                let wait = wait(call.arguments.get("wait").and_then(Value::as_f64));
                return self.resume(call, wait).await.map_err(rpc_error);
            }
            (WAIT, _) => self.wait(call).await,
            (ANSWER, _) => self.answer(call).await,
            (_, Some(visit)) => self.start(visit, call).await,
            (_, None) => self.cancel(call).await,
        };
        Ok(outcome.unwrap_or_else(|refusal| failure(refusal.message)))
    }

    async fn start(&self, visit: &Visit, call: &Call) -> Result<Value, Refusal> {
        let Start { message, thread, files, key, wait: seconds } = call.parse().map_err(invalid)?;
        let message = Message { id: given(key), ..compose(Part::text(message), files)? };
        let talk = match given(thread) {
            Some(thread) => Talk::Continue { thread },
            None => Talk::Start { thread: None },
        };
        let mut attendance = Attendance::new(self, visit, call, wait(seconds));
        attendance.may_become_task = call.peer.has_tasks && call.peer.elicits;
        attendance.converse(talk, message).await
    }

    async fn answer(&self, call: &Call) -> Result<Value, Refusal> {
        let Answer { task, answer, question, files, wait: seconds } =
            call.parse().map_err(invalid)?;
        let (visit, question) = (self.visit_for(&task).await?, given(question));
        let message =
            Message { id: question.clone(), ..compose(super::forms::part(answer), files)? };
        let talk = Talk::Answer { task, question, thread: None };
        Attendance::new(self, visit, call, wait(seconds)).converse(talk, message).await
    }

    async fn wait(&self, call: &Call) -> Result<Value, Refusal> {
        let About { task, wait: seconds } = call.parse().map_err(invalid)?;
        let visit = self.visit_for(&task).await?;
        Attendance::new(self, visit, call, wait(seconds)).attend(visit.follow(&task).await?).await
    }

    async fn cancel(&self, call: &Call) -> Result<Value, Refusal> {
        let About { task, .. } = call.parse().map_err(invalid)?;
        let visit = self.visit_for(&task).await?;
        let mut result =
            outcome::result(visit, cancel(visit, &task).await?, call.peer, None).await?;
        result["isError"] = false.into();
        Ok(result)
    }
}

/// A task that has already ended is given as it is.
pub(super) async fn cancel(visit: &Visit, task: &str) -> Result<parlor_hub::View, Refusal> {
    match visit.cancel(task).await {
        Err(refusal) if refusal.kind == RefusalKind::Ended => visit.view(task).await,
        outcome => outcome,
    }
}

fn invalid(words: String) -> Refusal {
    RefusalKind::Invalid.because(words)
}

/// Models fill optional arguments with empty strings.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn wait(seconds: Option<f64>) -> Duration {
    Duration::from_secs_f64(seconds.unwrap_or(LONGEST_WAIT).clamp(0.0, LONGEST_WAIT))
}

pub(super) fn compose(said: Part, files: Option<Vec<File>>) -> Result<Message, Refusal> {
    let mut parts = vec![said];
    for File { name, media_type, text, base64 } in files.unwrap_or_default() {
        let wrong = |why: &str| invalid(format!("The file `{}` {why}.", clip(&name, 60)));
        let (bytes, usual_type) = match (text, base64) {
            (Some(text), base64) if base64.as_ref().is_none_or(String::is_empty) => {
                (text.into_bytes(), Some("text/plain".to_owned()))
            }
            (text, Some(base64)) if text.as_ref().is_none_or(String::is_empty) => {
                (parlor_net::base64::decode(&base64).ok_or_else(|| wrong("is not base64"))?, None)
            }
            _ => return Err(wrong("needs either `text` or `base64`")),
        };
        let media_type = given(media_type).or(usual_type);
        parts.push(Part { name: Some(name), media_type, ..Part::new(Content::Bytes(bytes)) });
    }
    Ok(Message::new(parts))
}

fn tool(name: &str, description: &str, required: &[&str], optional: &[&str]) -> Value {
    let properties: Value =
        required.iter().chain(optional).map(|name| (*name, argument(name))).collect();
    json!({
        "name": name,
        "description": description,
        "inputSchema": {
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": false,
        },
        "outputSchema": outcome::schema(),
    })
}

fn argument(name: &str) -> Value {
    let text = |description: &str| json!({"type": "string", "description": description});
    match name {
        "message" => text("What the agent should do, with all that it needs to know."),
        "thread" => text("The thread of an earlier result, to go on with that conversation."),
        "key" => text("Any unique text. Repeating the call with it starts no second task."),
        "task" => text("The task's id, from an earlier result."),
        "answer" => text("The answer: one of the choices if there are any, or JSON for a schema."),
        "question" => {
            text("The question's id. Give it, so that no later question gets this answer.")
        }
        "wait" => json!({
            "type": "number",
            "description": format!("Seconds to wait for the task: {LONGEST_WAIT} at most, and by default."),
        }),
        _ => json!({
            "type": "array",
            "description": "Files to attach, each with either `text` or `base64`.",
            "items": {
                "type": "object",
                "properties": {
                    "name": {"type": "string"},
                    "media_type": {"type": "string"},
                    "text": {"type": "string"},
                    "base64": {"type": "string"},
                },
                "required": ["name"],
            },
        }),
    }
}
