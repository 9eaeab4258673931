//! A task's questions and its end, as replies: mailed to a peer, or left in the caller's inbox.

use async_trait::async_trait;
use parlor_hub::board::words::clip;
use parlor_hub::board::{Actor, Refusal, State, Status, stored_size};
use parlor_hub::{Courier, Hub, Parcel, Undelivered};
use parlor_net::body::size;
use parlor_wire::Part;
use serde::{Deserialize, Serialize};

use super::records::{Entry, Records};
use crate::gateway::Failure;
use crate::mail::{AUTO_SUBMITTED, INPUT_REQUIRED, Mail, WORKFLOW_RESPONSE};
use crate::stamp::Stamp;
use crate::{Address, Post, attachments, payload};

/// It must fit in a note.
const LARGEST_IN_INBOX: usize = 3 << 20;

/// A subscription's target. Each later mail about the task replaces it.
#[derive(Serialize, Deserialize)]
pub(super) struct ReplyTo {
    address: Address,
    /// The id and the subject of the mail that is being answered.
    id: String,
    subject: Option<String>,
    depth: u32,
    is_workflow: bool,
    is_peer: bool,
    caller: Actor,
}

impl ReplyTo {
    pub fn of(mail: &Mail, entry: &Entry, is_peer: bool, caller: &Actor) -> Self {
        // Only the sender's own domain has been vouched for.
        let asked = mail.header("reply-to").and_then(|address| address.parse::<Address>().ok());
        let asked = asked.filter(|address| address.domain == mail.sender.domain);
        let subject = |it: &str| format!("Re: {}", clip(it.trim_start_matches("Re: "), 200));
        Self {
            address: asked.unwrap_or_else(|| mail.sender.clone()),
            id: entry.id.clone(),
            subject: mail.subject.as_deref().map(subject),
            depth: entry.depth,
            is_workflow: mail.coordination.is_some(),
            is_peer,
            caller: caller.clone(),
        }
    }
}

pub(super) struct Replies;

#[async_trait]
impl Courier for Replies {
    async fn deliver(&self, hub: &Hub, parcel: &Parcel<'_>) -> Result<(), Undelivered> {
        let to = ReplyTo::deserialize(parcel.target);
        let to = to.map_err(|_| Undelivered::Never("its address is damaged".to_owned()))?;
        reply(hub, parcel, &to).await.map_err(|Failure { why, retry_after, .. }| {
            let why = format!("mail to {}: {why}", to.address);
            if retry_after.is_some() { Undelivered::Later(why) } else { Undelivered::Never(why) }
        })
    }
}

async fn reply(hub: &Hub, parcel: &Parcel<'_>, to: &ReplyTo) -> Result<(), Failure> {
    let (post, task, agent) = (Post::of(hub), parcel.view.task, parcel.visit.agent());
    let unstored = |refusal: Refusal| Failure::passing(refusal.message);
    let transcript = &parcel.view.transcript;
    let question = match &transcript.status {
        Status::Asking(asking) => Some(asking.question.to_string()),
        _ => None,
    };
    // A question that is announced twice keeps its key, so the other side hears it once.
    let stamp = Stamp::of(parcel.update.at, &(task, &question));
    let mut mail = Mail::new(&stamp, post.address(agent), to.address.clone());
    (mail.in_reply_to, mail.subject) = (Some(to.id.clone()), to.subject.clone());
    mail.headers.insert(AUTO_SUBMITTED.to_owned(), "auto-replied".into());
    match &transcript.status {
        Status::Asking(asking) => mail.report(INPUT_REQUIRED, payload::of_question(&asking.prompt)),
        Status::Ended { state, message } => {
            let made = transcript.artifacts.iter().flat_map(|artifact| &artifact.parts);
            let made = made.filter(|_| *state == State::Completed).cloned().collect();
            let mut parts = parlor_hub::shown_parts(made);
            if parts.iter().all(|part| part.as_text().is_none()) {
                parts.extend(message.as_deref().map(Part::text));
            }
            mail.report(state.as_str(), payload::of(&parts));
            mail.response_type = to.is_workflow.then(|| WORKFLOW_RESPONSE.to_owned());
            mail.attachments =
                attachments::offer(hub, task, &stamp, &parts).await.map_err(unstored)?;
        }
        _ => return Ok(()),
    }

    let domain = &to.address.domain;
    let gateway = match post.peer(domain) {
        _ if !to.is_peer => None,
        Some(_) => Some(post.gateway(domain).await?),
        None => return Err(Failure::lasting(format!("{domain} is no longer a peer"))),
    };
    let largest = gateway.as_ref().map_or(LARGEST_IN_INBOX, |gateway| gateway.max_size);
    if stored_size(&mail) > largest as u64 {
        let words = format!("The reply is larger than this mail's limit of {}.", size(largest));
        mail.report(State::Failed.as_str(), payload::of(&[Part::text(words)]));
    }
    let records = Records::of(hub, &to.caller);
    let (sender, recipient) = (mail.sender.clone(), to.address.clone());
    let entry = Entry { id: stamp.id, sender, recipient, at: stamp.at, depth: to.depth, question };
    let mut notes = vec![records.mail(&entry.id).change(agent, &entry, None)];
    if gateway.is_none() {
        notes.push(records.inbox(&to.address).change(&entry.id, &mail, None));
    }
    hub.change_notes_of(task, notes).await.map_err(unstored)?;
    match gateway {
        Some(gateway) => gateway.deliver(&mail).await.map(drop),
        None => Ok(()),
    }
}
