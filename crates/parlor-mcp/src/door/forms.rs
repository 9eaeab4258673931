//! A question as a form, for clients that can show one.

use std::time::Duration;

use parlor_hub::board::{
    Asking, Content, Form, Message, Part, Prompt, Refusal, RefusalKind, Scope, Status, TaskId,
};
use parlor_hub::{Hub, Notes, Talk, Updates, Visit};
use serde_json::{Map, Value, json};

use super::Caller;
use super::attend::Attendance;
use crate::rpc;

const FIELD: &str = "answer";
const METHOD: &str = "elicitation/create";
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

/// Keyed by the question's id, which is never used again.
pub(super) fn requests(asking: &Asking, notice: Option<&str>) -> Value {
    json!({asking.question.to_string(): {"method": METHOD, "params": params(&asking.prompt, notice)}})
}

fn params(prompt: &Prompt, notice: Option<&str>) -> Value {
    let single = |mut field: Value| {
        field["title"] = "Answer".into();
        json!({"type": "object", "properties": {FIELD: field}, "required": [FIELD]})
    };
    let schema = match &prompt.form {
        Form::Free => single(json!({"type": "string"})),
        Form::Choices(_) | Form::Approval => {
            single(json!({"type": "string", "enum": prompt.form.choices()}))
        }
        Form::Schema(schema) => {
            flat(schema).or_else(|| field(schema).map(single)).unwrap_or_else(|| {
                single(json!({"type": "string", "description": format!("JSON that fits {schema}")}))
            })
        }
    };
    let message =
        notice.map_or_else(|| prompt.text.clone(), |notice| format!("{notice}\n\n{}", prompt.text));
    json!({"message": message, "requestedSchema": schema})
}

/// The schema as a form, if it is an object of plain values.
fn flat(schema: &Value) -> Option<Value> {
    let properties = schema["properties"].as_object().filter(|fields| !fields.is_empty())?;
    let fields = properties.iter().map(|(name, property)| Some((name.clone(), field(property)?)));
    let (fields, required) =
        (fields.collect::<Option<Map<_, _>>>()?, schema["required"].as_array());
    Some(
        json!({"type": "object", "properties": fields, "required": required.cloned().unwrap_or_default()}),
    )
}

/// With only the keywords that forms have. The board checks the answer against the rest.
fn field(schema: &Value) -> Option<Value> {
    let own: &[&str] = match schema["type"].as_str()? {
        "string" => &["minLength", "maxLength", "enum"],
        "number" | "integer" => &["minimum", "maximum"],
        "boolean" => &[],
        _ => return None,
    };
    let keywords = ["type", "title", "description", "default"].iter().chain(own);
    let present = |key: &&str| {
        Some((key.to_string(), schema.get(key).filter(|value| !value.is_null())?.clone()))
    };
    Some(keywords.filter_map(present).collect())
}

pub(super) fn part(answer: Value) -> Part {
    match answer {
        Value::String(text) => Part::text(text),
        data => Part::new(Content::Data(data)),
    }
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
    let content = &response["content"];
    let is_whole = prompt.is_some_and(|prompt| match &prompt.form {
        Form::Schema(schema) => flat(schema).is_some(),
        _ => false,
    });
    let answer = match content.get(FIELD) {
        Some(answer) if !is_whole => answer.clone(),
        None if !is_whole && prompt.is_some() => {
            return Ok(Fate::Unfit(format!("The form came back with no `{FIELD}`.")));
        }
        _ => Value::Object(content.as_object().cloned().unwrap_or_default()),
    };
    let message = Message { id: Some(question.to_owned()), ..Message::new(vec![part(answer)]) };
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
        let params = params(&asking.prompt, None);
        let outbox = &self.call.progress.outbox;
        let _ = outbox
            .send(rpc::Message::Request { id: json!(id), method: METHOD.to_owned(), params })
            .await;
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
