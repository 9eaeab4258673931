//! Takes what a server sends to the request that it belongs to.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Error, Heard, Question};
use crate::rpc::{self, Message};

/// Progress may fill only half of a request's queue, so that its result always finds room.
const QUEUE: usize = 32;
const QUESTIONS_AT_ONCE: usize = 4;

pub(super) type Inbox = mpsc::Receiver<Result<Heard, Error>>;

#[derive(Default)]
pub(super) struct Switchboard {
    state: Mutex<State>,
    /// The connection should be replaced, though what is under way on it may finish.
    pub is_stale: AtomicBool,
    /// How often the server has said that one of its lists changed.
    pub changes: AtomicU64,
}

#[derive(Default)]
struct State {
    last_id: u64,
    open: BTreeMap<u64, Open>,
    closed: Option<String>,
}

struct Open {
    inbox: mpsc::Sender<Result<Heard, Error>>,
    may_ask: bool,
    /// The ids of the server's questions that wait for an answer.
    asking: Vec<Value>,
}

impl Switchboard {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn open(&self, may_ask: bool) -> Result<(u64, Inbox), Error> {
        let mut state = self.state();
        if let Some(why) = &state.closed {
            return Err(Error::Unsent(why.clone()));
        }
        state.last_id += 1;
        let (id, (inbox, receiver)) = (state.last_id, mpsc::channel(QUEUE));
        state.open.insert(id, Open { inbox, may_ask, asking: Vec::new() });
        Ok((id, receiver))
    }

    pub fn is_open(&self, id: u64) -> bool {
        self.state().open.contains_key(&id)
    }

    /// If the request was still open, the questions that it leaves unanswered.
    pub fn forget(&self, id: u64) -> Option<Vec<Value>> {
        self.state().open.remove(&id).map(|open| open.asking)
    }

    /// Takes a question off the books, and says whether it was on them.
    pub fn settle(&self, question: &Value) -> bool {
        self.state().open.values_mut().any(|open| {
            let place = open.asking.iter().position(|id| id == question);
            place.map(|place| open.asking.remove(place)).is_some()
        })
    }

    pub fn end(&self, id: u64, outcome: Result<Value, Error>) {
        if let Some(open) = self.state().open.remove(&id) {
            let _ = open.inbox.try_send(outcome.map(Heard::Result));
        }
    }

    pub fn close(&self, why: &str) {
        self.is_stale.store(true, Ordering::Relaxed);
        let mut state = self.state();
        state.closed = Some(why.to_owned());
        for open in std::mem::take(&mut state.open).into_values() {
            let _ = open.inbox.try_send(Err(Error::Lost(why.to_owned())));
        }
    }

    /// `origin` is the request on whose own stream it came. Gives what must be sent back.
    pub fn deliver(&self, message: Message, origin: Option<u64>) -> Option<Message> {
        match message {
            Message::Response { id, outcome } => {
                self.end(number(&id).or(origin)?, outcome.map_err(Error::Refused));
            }
            Message::Notification { method, params } => self.notice(&method, &params),
            Message::Request { id, method, params } => {
                let outcome = match method.as_str() {
                    "ping" => Ok(json!({})),
                    "elicitation/create" if self.pass_question(&id, params, origin) => return None,
                    "elicitation/create" => Ok(json!({"action": "cancel"})),
                    _ => Err(rpc::Error::no_method(&method)),
                };
                return Some(Message::Response { id, outcome });
            }
        }
        None
    }

    fn notice(&self, method: &str, params: &Value) {
        if method.ends_with("/list_changed") {
            self.changes.fetch_add(1, Ordering::Relaxed);
        } else if method == "notifications/cancelled" {
            self.settle(&params["requestId"]);
        } else if method == "notifications/progress"
            && let Some(id) = number(&params["progressToken"])
            && let Some(open) = self.state().open.get(&id)
            && open.inbox.capacity() > QUEUE / 2
        {
            let _ = open.inbox.try_send(Ok(Heard::Progress(progress(params))));
        }
    }

    /// Off a call's own stream, nothing says which call a question is for. A call that already
    /// waits for an answer is unlikely to ask again, so it is passed over.
    fn pass_question(&self, id: &Value, params: Value, origin: Option<u64>) -> bool {
        let mut state = self.state();
        let calls = state
            .open
            .iter_mut()
            .filter(|(call, open)| open.may_ask && origin.is_none_or(|origin| origin == **call));
        let (free, waiting): (Vec<_>, Vec<_>) =
            calls.map(|(_, open)| open).partition(|open| open.asking.is_empty());
        let mut candidates = if free.is_empty() { waiting } else { free };
        let is_certain = candidates.len() == 1;
        let has_room = |open: &&mut Open| open.asking.len() < QUESTIONS_AT_ONCE;
        let Some(open) = candidates.pop().filter(has_room) else { return false };
        let question = Heard::Question(Question { id: id.clone(), params, is_certain });
        let is_passed = open.inbox.capacity() > 1 && open.inbox.try_send(Ok(question)).is_ok();
        open.asking.extend(is_passed.then(|| id.clone()));
        is_passed
    }
}

/// Some servers give an id back as a string.
fn number(id: &Value) -> Option<u64> {
    id.as_u64().or_else(|| id.as_str()?.parse().ok())
}

fn progress(params: &Value) -> String {
    match (params["message"].as_str(), params["progress"].as_f64(), params["total"].as_f64()) {
        (Some(message), ..) => message.to_owned(),
        (None, Some(done), Some(total)) => format!("{done} of {total}"),
        (None, done, _) => format!("{} done", done.unwrap_or_default()),
    }
}
