//! The tasks extension. Its task is the board's, under the same id.

use parlor_hub::board::{State, Status};
use parlor_hub::{View, time};
use serde_json::{Value, json};

use super::answers::{Fate, submit_all};
use super::{Caller, forms, outcome, rpc_error, tools};
use crate::protocol;
use crate::rpc::MISSING_CAPABILITY;
use crate::server::{Error, Peer};

const POLL_MS: u64 = 1_000;

pub(super) fn handle(view: &View) -> Value {
    let mut handle = describe(view);
    handle["resultType"] = "task".into();
    handle
}

fn describe(view: &View) -> Value {
    let (status, message) = match &view.transcript.status {
        Status::Submitted => ("working", None),
        Status::Working(progress) => ("working", progress.as_ref()),
        Status::Asking(asking) => ("input_required", Some(&asking.prompt.text)),
        Status::Ended { state: State::Canceled, message } => ("cancelled", message.as_ref()),
        // `failed` is for errors of the protocol. Work that failed is a result.
        Status::Ended { message, .. } => ("completed", message.as_ref()),
    };
    let mut task = json!({
        "taskId": view.task.to_string(),
        "status": status,
        "createdAt": time::format(view.transcript.submitted_at),
        "lastUpdatedAt": time::format(view.transcript.status_at),
        "ttlMs": null,
        "pollIntervalMs": POLL_MS,
    });
    if let Some(message) = message {
        task["statusMessage"] = json!(message);
    }
    task
}

impl Caller {
    pub async fn serve_task(
        &self,
        method: &str,
        params: &Value,
        peer: Peer,
    ) -> Result<Value, Error> {
        if !peer.has_tasks {
            let needed = json!({"requiredCapabilities": {"extensions": {protocol::TASKS: {}}}});
            let words = format!("`{method}` needs the extension {}.", protocol::TASKS);
            return Err(Error::new(MISSING_CAPABILITY, words).with(needed));
        }
        let task = params["taskId"].as_str();
        let task =
            task.ok_or_else(|| Error::invalid_params(format!("`{method}` needs a `taskId`.")))?;
        let visit = self.visit_for(task).await.map_err(rpc_error)?;
        if method == "tasks/get" {
            let view = visit.view(task).await.map_err(rpc_error)?;
            let mut task = describe(&view);
            match &view.transcript.status {
                Status::Asking(asking) if peer.elicits => {
                    task["inputRequests"] = forms::requests(asking, None)
                }
                Status::Asking(_) => task["status"] = "working".into(),
                _ if task["status"] == "completed" => {
                    task["result"] =
                        outcome::result(visit, view, peer, None).await.map_err(rpc_error)?;
                }
                _ => {}
            }
            return Ok(task);
        }
        let fate = match method {
            "tasks/update" => {
                submit_all(visit, task, &params["inputResponses"]).await.map_err(rpc_error)?
            }
            _ => Fate::Declined,
        };
        match fate {
            // The client would otherwise poll for ever, since it has no other way to go on.
            Fate::Declined => drop(tools::cancel(visit, task).await.map_err(rpc_error)?),
            Fate::Unfit(why) => return Err(Error::invalid_params(why)),
            Fate::Taken | Fate::Dismissed | Fate::Late(_) => {}
        }
        Ok(json!({}))
    }
}
