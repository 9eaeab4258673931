//! Which reply a request follows, and so which thread or question its message goes to.

use axum::http::{HeaderMap, StatusCode};
use parlor_hub::board::words::clip;
use parlor_hub::board::{
    Asking, Change, Extras, Fingerprint, Message, NoteChange, Refusal, RefusalKind, Role, State,
    Status, Transcript, text_of,
};
use parlor_hub::{Hub, Talk, Visit};
use serde::Deserialize;

use super::place::Place;
use super::tries::Try;
use super::{Error, Request, header, marks, responses};

const THREAD_HEADERS: [&str; 2] = ["x-parlor-thread", "x-openwebui-chat-id"];
/// How the ids of this door's messages begin.
const OURS: &str = "openai:";

/// Gives the message to the agent, and says where the reply begins.
pub async fn deliver(
    hub: &Hub,
    visit: &Visit,
    request: &Request,
    headers: &HeaderMap,
) -> Result<Place, Error> {
    let thread = thread_name(request, headers);
    let window = hub.fleet().rules.policy(visit.agent()).dedupe;
    let attempt = Try::of(request, headers, thread.as_deref(), window, is_public(hub, visit));
    let delivery = Delivery { visit, request, thread, attempt };
    let previous = match &request.previous {
        Some(id) => Some(previous(visit, id).await?),
        None => None,
    };
    // On a conflict another request took one of the notes first, so looking again tells more.
    match delivery.run(previous.as_ref()).await {
        Err(refusal) if refusal.kind == RefusalKind::Conflict => {
            delivery.run(previous.as_ref()).await
        }
        outcome => outcome,
    }
    .map_err(Error::from)
}

async fn previous(visit: &Visit, id: &str) -> Result<Standing, Error> {
    let found = match Place::parse(id, responses::PREFIXES) {
        Some(place) => Standing::at(visit, &place).await?,
        None => None,
    };
    let shown = clip(id, 100);
    match found {
        Some(standing) if standing.end.is_some() => Ok(standing),
        Some(_) => Err(Error::new(StatusCode::CONFLICT, format!("{shown} is still in progress."))),
        None => Err(Error::invalid(format!("`{}` gave you no response {shown}.", visit.agent()))
            .code("previous_response_not_found")),
    }
    .map_err(|error| error.param("previous_response_id"))
}

/// The public are all one caller, so a request that is like another says nothing of whose it is.
fn is_public(hub: &Hub, visit: &Visit) -> bool {
    visit.is_anonymous() && hub.fleet().roles.get(visit.agent()).is_none_or(|role| role.anonymous)
}

fn thread_name(request: &Request, headers: &HeaderMap) -> Option<String> {
    let named = THREAD_HEADERS.iter().find_map(|name| header(headers, name));
    named.map(str::to_owned).or(request.conversation.clone())
}

/// A reply that was given, and how it ended.
struct Standing {
    task: String,
    thread: String,
    end: Option<(u64, Status)>,
}

impl Standing {
    async fn at(visit: &Visit, place: &Place) -> Result<Option<Self>, Refusal> {
        let task = place.task.to_string();
        let (past, now) = match visit.replay(&task).await {
            // A note may outlive its task.
            Err(refusal) if refusal.kind == RefusalKind::NotFound => return Ok(None),
            replayed => replayed?,
        };
        let end = past.into_iter().find_map(|update| match update.change {
            Change::Status(status) if update.seq > place.number && status.is_settled() => {
                Some((update.seq, status))
            }
            _ => None,
        });
        Ok(Some(Self { task, thread: now.view.thread, end }))
    }
}

struct Delivery<'a> {
    visit: &'a Visit,
    request: &'a Request,
    thread: Option<String>,
    attempt: Option<Try>,
}

impl Delivery<'_> {
    async fn run(&self, previous: Option<&Standing>) -> Result<Place, Refusal> {
        if let Some(attempt) = &self.attempt
            && let Some(place) = attempt.first(self.visit).await?
        {
            return Ok(place);
        }
        if let Some(previous) = previous {
            return self.follow_on(previous, None).await;
        }
        let notes = self.visit.notes(marks::REPLIES);
        let last_reply = self.request.earlier.last().map(|said| text_of(&said.parts));
        let reference = last_reply.as_deref().and_then(marks::reference_in);
        let name = match (reference, &self.thread) {
            (Some(reference), _) => reference.to_owned(),
            (None, None) if last_reply.is_some() => marks::hash(self.request, false).to_string(),
            (None, _) => return self.start().await,
        };
        if let Some(note) = notes.note(&name).await?
            && let Ok(place) = Place::deserialize(&note.value)
            && let Some(standing) = Standing::at(self.visit, &place).await?
        {
            // Two chats may be alike so far. Only one goes on in this thread, or each would see the other.
            let change = notes.change(&name, &(), None);
            let claim = NoteChange { value: None, expected: Some(Some(note.value)), ..change };
            match self.follow_on(&standing, reference.is_none().then_some(claim)).await {
                Err(refusal) if refusal.kind == RefusalKind::Closed => {}
                outcome => return outcome,
            }
        }
        self.start().await
    }

    async fn start(&self) -> Result<Place, Refusal> {
        let (talk, is_known) = match self.thread.clone() {
            Some(thread) => {
                let is_known = self.visit.latest(&thread).await?.is_some();
                (Talk::Continue { thread }, is_known)
            }
            None => (Talk::Start { thread: None }, false),
        };
        let message = if is_known { self.request.last() } else { self.request.with_earlier() };
        self.say(talk, message, None).await
    }

    async fn follow_on(
        &self,
        reply: &Standing,
        claim: Option<NoteChange>,
    ) -> Result<Place, Refusal> {
        let next_task = Talk::Start { thread: Some(reply.thread.clone()) };
        let Some((asked_at, Status::Asking(Asking { question, .. }))) = &reply.end else {
            return self.say(next_task, self.request.all_new(), claim).await;
        };
        let (task, question) = (reply.task.clone(), Some(question.to_string()));
        let mut answer = Message::new(self.request.last().parts);
        // The same answer again is a repeat, which the board knows by its id.
        answer.id = Some(format!("{OURS}{}", Fingerprint::of(&(&question, &answer.parts))));
        let closed =
            match self.say(Talk::Answer { task, question, thread: None }, answer, None).await {
                Err(refusal) if refusal.kind == RefusalKind::Closed => refusal,
                outcome => return outcome,
            };
        let view = self.visit.view(&reply.task).await?;
        let Transcript { history, status, status_seq, .. } = &view.transcript;
        let answered =
            history.iter().find(|said| said.seq > *asked_at && said.role == Role::Caller);
        let number = match status {
            // The user has gone back in the chat, and says something else.
            _ if answered
                .and_then(|it| it.message.id.as_ref())
                .is_some_and(|id| id.starts_with(OURS)) =>
            {
                return Err(closed);
            }
            Status::Ended { state, .. } if *state != State::Completed => {
                return self.say(next_task, self.request.last(), None).await;
            }
            // The task went on without this caller, who has yet to hear what came of it.
            _ => status_seq - u64::from(status.is_settled()),
        };
        Ok(Place { agent: self.visit.agent().to_owned(), task: view.task, number })
    }

    async fn say(
        &self,
        talk: Talk,
        mut message: Message,
        claim: Option<NoteChange>,
    ) -> Result<Place, Refusal> {
        let id = message
            .id
            .get_or_insert_with(|| format!("{OURS}{:032x}", rand::random::<u128>()))
            .clone();
        let tried = self.attempt.as_ref().map(|attempt| attempt.note(self.visit, &id));
        let extras =
            Extras { notes: claim.into_iter().chain(tried).collect(), ..Extras::default() };
        let view = self.visit.converse_with(talk, message, extras).await?.view;
        let lost = || RefusalKind::Internal.because("The message was stored, but cannot be found.");
        Place::after(self.visit, &view, &id).ok_or_else(lost)
    }
}

/// The hash of the chat with its new messages. None if its thread is not to be found by that.
pub fn history(
    hub: &Hub,
    visit: &Visit,
    request: &Request,
    headers: &HeaderMap,
) -> Option<Fingerprint> {
    let is_named = request.previous.is_some() || thread_name(request, headers).is_some();
    (!is_named && !is_public(hub, visit)).then(|| marks::hash(request, true))
}
