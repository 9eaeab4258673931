//! Taking the forms that come back, and sending a legacy client its form during a call.

use std::time::Duration;

use parlor_hub::board::{Asking, Message, Prompt, Refusal, RefusalKind, Scope, Status, TaskId};
use parlor_hub::{Hub, Notes, Talk, Updates, Visit};
use serde_json::{Value, json};

use super::attend::Attendance;
use super::{Caller, forms};
use crate::rpc;

/// How often a legacy call looks whether its form has come back unanswered, perhaps to another node.
const GLANCE: Duration = Duration::from_millis(500);
pub(super) const UNANSWERED: &str = "The user did not answer the question.";

/// What became of a form.
pub(super) enum Fate {
    /// Or there was none to take.
    Taken,
    Declined,
    Dismissed,
    Unfit(String),
    /// The question had closed.
    Late(String),
}

/// Takes `inputResponses`. Only the question that is open now counts.
pub(super) async fn submit_all(
    visit: &Visit,
    task: &str,
    responses: &Value,
) -> Result<Fate, Refusal> {
    let view = visit.view(task).await?;
    let open = match &view.transcript.status {
        Status::Asking(asking) => Some(asking),
        _ => None,
    };
    if let Some(asking) = open
        && let Some(response) = responses.get(asking.question.to_string())
    {
        return submit(visit, task, &asking.question.to_string(), Some(&asking.prompt), response)
            .await;
    }
    // The board tells a repeat of our own answer from one that somebody else has beaten.
    match responses.as_object().and_then(|responses| responses.iter().next()) {
        Some((question, response)) if response["action"] == "accept" => {
            submit(visit, task, question, None, response).await
        }
        _ => Ok(Fate::Taken),
    }
}

async fn submit(
    visit: &Visit,
    task: &str,
    question: &str,
    prompt: Option<&Prompt>,
    response: &Value,
) -> Result<Fate, Refusal> {
    match response["action"].as_str() {
        Some("accept") => {}
        Some("decline") => return Ok(Fate::Declined),
        _ => return Ok(Fate::Dismissed),
    }
    let message = match forms::answer(prompt, &response["content"]) {
        Ok(answer) => Message { id: Some(question.to_owned()), ..Message::new(vec![answer]) },
        Err(why) => return Ok(Fate::Unfit(why)),
    };
    let talk =
        Talk::Answer { task: task.to_owned(), question: Some(question.to_owned()), thread: None };
    match visit.converse(talk, message).await {
        Ok(_) => Ok(Fate::Taken),
        Err(refusal) => match refusal.kind {
            RefusalKind::Unfit => Ok(Fate::Unfit(refusal.message)),
            RefusalKind::Closed | RefusalKind::Ended => Ok(Fate::Late(refusal.message)),
            // No such question was ever asked.
            RefusalKind::Invalid => Ok(Fate::Taken),
            _ => Err(refusal),
        },
    }
}

/// Why each legacy form that came back did not answer its question.
fn returned(hub: &Hub, task: TaskId) -> Notes {
    hub.notes(&Scope::Task(task), "mcp-form")
}

impl Attendance<'_> {
    /// Sends a legacy client the form, and gives the task's next status, or None if the call should
    /// return with the question open. The reply comes to [`Caller::take_form`].
    pub async fn elicit(
        &mut self,
        task: TaskId,
        asking: &Asking,
        updates: &mut Updates,
    ) -> Result<Option<Status>, Refusal> {
        if self.deadline <= tokio::time::Instant::now() {
            return Ok(None);
        }
        let id = format!("{task}/{}/{}", asking.question, parlor_hub::new_token());
        let (method, params) = (forms::METHOD.to_owned(), forms::params(&asking.prompt, None));
        let outbox = &self.call.progress.outbox;
        let _ = outbox.send(rpc::Message::Request { id: json!(id), method, params }).await;
        loop {
            tokio::select! {
                status = self.next_status(updates) => match status? {
                    Some(Status::Asking(same)) if same.question == asking.question => {}
                    // The form stays up, and is good until the question closes.
                    None => return Ok(None),
                    status => {
                        // In case the answer came some other way.
                        let withdraw = rpc::Message::notification("notifications/cancelled", json!({"requestId": id}));
                        let _ = outbox.send(withdraw).await;
                        return Ok(status);
                    }
                },
                () = tokio::time::sleep(GLANCE) => {
                    self.notice = returned(&self.caller.door.hub, task).get(&id).await?;
                    if self.notice.is_some() {
                        return Ok(None);
                    }
                }
            }
        }
    }
}

impl Caller {
    /// The request's id names the question, so the reply may come to any node, at any time.
    pub async fn take_form(&self, id: &Value, response: Value) -> Result<(), Refusal> {
        let id = id.as_str().unwrap_or_default();
        let [task, question, _] = id.split('/').collect::<Vec<_>>()[..] else {
            return Err(RefusalKind::Invalid.because("This hub sent no request with that id."));
        };
        let visit = self.visit_for(task).await?;
        let why = match submit_all(visit, task, &json!({question: response})).await? {
            Fate::Taken | Fate::Late(_) => return Ok(()),
            Fate::Declined | Fate::Dismissed => UNANSWERED.to_owned(),
            Fate::Unfit(why) => why,
        };
        let task = TaskId::parse(task).ok_or_else(|| Refusal::no_task(task))?;
        returned(&self.door.hub, task).put(id, &why, Some(Duration::from_secs(60))).await
    }
}
