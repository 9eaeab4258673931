//! Taking a mail in: it starts a task, answers a question, or is a reply that a task waits for.

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use parlor_hub::board::{Extras, Message, RefusalKind, Subscribe, Trigger};
use parlor_hub::{Talk, Visit};
use parlor_wire::Part;
use serde_json::{Map, Value, json};
use tokio::sync::OnceCell;

use super::Guest;
use super::records::{Entry, Records};
use super::replies::ReplyTo;
use crate::error::{Error, is_transient};
use crate::kind::awaited::{self, Awaited};
use crate::mail::Mail;
use crate::stamp::Stamp;
use crate::{Address, NAME, attachments, payload};

/// Replies to replies in a row, for a replier that does not say that it is automatic.
const DEEPEST: u32 = 50;
const MOST_HOPS: u64 = 8;

struct Intake {
    guest: Guest,
    mail: Mail,
    stamp: Stamp,
    /// Fetched at most once, and only for a recipient who takes the mail.
    files: OnceCell<Vec<Part>>,
}

pub(super) async fn receive(guest: Guest, body: Body) -> Result<(StatusCode, Json<Value>), Error> {
    let bytes = parlor_net::body::read(body, guest.hub.fleet().edge.max_body).await?;
    let fields: Map<String, Value> = parlor_net::json::parse(&bytes)?;
    let mut stamp = Stamp::fresh();
    if let Some(report) = awaited::failure_report(&fields) {
        awaited::bounce(&guest, report).await?;
        return Ok(accepted(&stamp.id, Vec::new()));
    }
    let mail = Mail::read(fields)?;
    guest.post.check_sender(guest.lobby.actor(), &mail.sender.domain)?;
    if mail.hops().is_some_and(|hops| hops > MOST_HOPS) {
        return Err(Error::looping(format!(
            "This has been handed on more than {MOST_HOPS} times."
        )));
    }
    stamp.id = mail.message_id.clone().unwrap_or(stamp.id);
    let intake = Intake { guest, mail, stamp, files: OnceCell::new() };

    let mut outcomes: Vec<(&Address, Result<String, Error>)> = Vec::new();
    for recipient in &intake.mail.recipients {
        if !outcomes.iter().any(|(earlier, _)| earlier.is(recipient)) {
            outcomes.push((recipient, intake.deliver(recipient).await));
        }
    }
    let errors = || outcomes.iter().filter_map(|(_, outcome)| outcome.as_ref().err());
    let id = outcomes.iter().find_map(|(_, outcome)| outcome.as_ref().ok());
    // With a key the whole mail can be sent again, and reaches only those whom it missed.
    let passing = errors().find(|error| is_transient(error.status) && intake.mail.key().is_some());
    if let Some(error) = passing.or(errors().next().filter(|_| id.is_none())) {
        return Err(error.clone());
    }
    let listed = outcomes.iter().map(|(address, outcome)| match outcome {
        Ok(_) => json!({"address": address, "status": "delivered"}),
        Err(Error { code, message, .. }) => {
            json!({"address": address, "status": "failed", "error_code": code, "error_message": message})
        }
    });
    Ok(accepted(id.unwrap_or(&intake.stamp.id), listed.collect()))
}

fn accepted(id: &str, recipients: Vec<Value>) -> (StatusCode, Json<Value>) {
    let body = json!({"message_id": id, "status": "accepted", "recipients": recipients});
    (StatusCode::ACCEPTED, Json(body))
}

impl Intake {
    /// Gives the mail's id: for a repeat, the one that it had the first time.
    async fn deliver(&self, recipient: &Address) -> Result<String, Error> {
        let Self { guest: Guest { hub, lobby, post }, mail, stamp, .. } = self;
        if recipient.domain != post.domain {
            let words =
                format!("This gateway takes mail for {} alone, and relays none.", post.domain);
            return Err(Error::new(StatusCode::BAD_REQUEST, "RECIPIENT_NOT_FOUND", words));
        }
        if let Some(id) = &mail.in_reply_to
            && let Some(awaited) = Awaited::find(hub, id).await?
            && awaited.is_between(recipient, &mail.sender)
        {
            awaited.take(hub, mail, self.files().await?).await?;
            return Ok(stamp.id.clone());
        }
        let visit = lobby.visit(&recipient.name.to_ascii_lowercase())?;
        if mail.is_automatic_reply() {
            return Err(Error::looping("Nothing here waits for this reply, and it is automatic."));
        }
        self.converse(&visit).await
    }

    async fn converse(&self, visit: &Visit) -> Result<String, Error> {
        let Self { guest: Guest { hub, lobby, post }, mail, stamp, .. } = self;
        let records = Records::of(hub, lobby.actor());
        if let Some(first) = self.first_id(&records, visit).await? {
            return Ok(first);
        }
        let (talk, depth) = self.talk(&records, visit).await?;
        let entry = Entry {
            id: stamp.id.clone(),
            sender: mail.sender.clone(),
            recipient: post.address(visit.agent()),
            at: stamp.at,
            depth,
            question: None,
        };
        let is_peer = post.peer(&mail.sender.domain).is_some();
        let subscribe =
            (mail.wants_reply() && (is_peer || !lobby.is_public())).then(|| Subscribe {
                name: "reply".to_owned(),
                courier: NAME.to_owned(),
                target: json!(ReplyTo::of(mail, &entry, is_peer, lobby.actor())),
                on: Trigger::Settled,
            });
        let extras = Extras { notes: records.arrival(&entry, mail.key()), subscribe };
        match visit.converse_with(talk, self.message().await?, extras).await {
            Ok(_) => Ok(entry.id),
            // A copy got in first, or came so long ago that its task has been deleted.
            Err(refusal) => match self.first_id(&records, visit).await? {
                None if refusal.kind != RefusalKind::Conflict => Err(refusal.into()),
                first => Ok(first.unwrap_or(entry.id)),
            },
        }
    }

    async fn first_id(
        &self,
        records: &Records<'_>,
        visit: &Visit,
    ) -> Result<Option<String>, Error> {
        let Some(key) = self.mail.key() else { return Ok(None) };
        Ok(records.seen(&self.mail.sender, key).get(visit.agent()).await?)
    }

    /// A mail that replies to nothing known starts a conversation, as it would in e-mail.
    async fn talk(&self, records: &Records<'_>, visit: &Visit) -> Result<(Talk, u32), Error> {
        let (mail, start) = (&self.mail, (Talk::Start { thread: None }, 0));
        let Some(id) = &mail.in_reply_to else { return Ok(start) };
        let Some(note) = records.mail(id).note(visit.agent()).await? else { return Ok(start) };
        let earlier = serde_json::from_value::<Entry>(note.value).ok();
        let earlier =
            earlier.filter(|it| it.sender.is(&mail.sender) || it.recipient.is(&mail.sender));
        let (Some(earlier), Some(task)) = (earlier, note.task) else { return Ok(start) };
        // A mail that counts its hops is a task's own request, not a reflex.
        let depth = if mail.hops().is_some() { 0 } else { earlier.depth + 1 };
        if depth > DEEPEST {
            return Err(Error::looping(format!(
                "The limit is {DEEPEST} replies in a row; start again with no `in_reply_to`."
            )));
        }
        let talk = match earlier.question {
            None => Talk::Continue { thread: visit.view(&task.to_string()).await?.thread },
            question => Talk::Answer { task: task.to_string(), question, thread: None },
        };
        Ok((talk, depth))
    }

    async fn message(&self) -> Result<Message, Error> {
        let mail = &self.mail;
        let mut parts = payload::parts(&mail.payload, mail.subject.as_deref());
        parts.extend_from_slice(self.files().await?);
        let mut envelope = json!({
            "sender": mail.sender,
            "subject": mail.subject,
            "schema": mail.schema,
            "headers": mail.headers,
            "coordination": mail.coordination,
        });
        envelope.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
        Ok(Message {
            id: mail.message_id.clone().or(mail.idempotency_key.clone()),
            parts: parts.into_iter().map(parlor_hub::stored_part).collect(),
            metadata: Map::from_iter([(NAME.to_owned(), envelope)]),
        })
    }

    async fn files(&self) -> Result<&[Part], Error> {
        let (Guest { hub, post, .. }, mail) = (&self.guest, &self.mail);
        let fetch = async || {
            let domain = &mail.sender.domain;
            let gateway = match post.peer(domain).filter(|_| !mail.attachments.is_empty()) {
                Some(_) => Some(post.gateway(domain).await.map_err(|failure| {
                    tracing::warn!("Mail from {domain} has to wait: {}.", failure.why);
                    Error::later("The `attachments` cannot be fetched just now.")
                })?),
                None => None,
            };
            attachments::take(hub, &mail.attachments, gateway.as_ref().map(|it| &it.remote)).await
        };
        Ok(self.files.get_or_try_init(fetch).await?)
    }
}
