//! A message's tokens: which conversation they name, and what goes back.
//!
//! The door remembers nothing, so a reply of "still working" adds `~TASK` to a conversation token
//! of ours. Its return shows that the caller has yet to hear how that task went.

use parlor_hub::Visit;
use parlor_hub::board::limits::NAME_BYTES;
use parlor_hub::board::{Fingerprint, TaskId, ThreadId};
use serde_json::Value;

use crate::wire::{Part, Payload};

/// The only one that the reference clients send back, so it is marked whenever it is ours.
const BARE: &str = "conversation";
/// Carries the mark when the bare token is the caller's, which must go back unchanged.
const OURS: &str = "conversation_parlor";

#[derive(Clone, Default)]
pub struct Tokens(Vec<Part>);

/// Where a caller stands.
#[derive(Clone)]
pub struct Place {
    pub thread: String,
    /// The task that it was last told is still working.
    pub awaited: Option<TaskId>,
}

impl Tokens {
    pub fn new(mut tokens: Vec<Part>) -> Self {
        // Some clients send an empty one until they have been given a real one.
        let is_empty = |it: &Payload| it.as_str() == Some("") || *it == Payload::Json(Value::Null);
        tokens.retain(|token| !(is(token, BARE) && is_empty(&token.content)));
        Self(tokens)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first few tokens that may be a key, each with its place.
    pub fn credentials(&self) -> Vec<(usize, String)> {
        let credential = |(index, token): (usize, &Part)| {
            let is_credential = begins(token, "authentication") || begins(token, "authorization");
            Some((index, token.content.as_str().filter(|_| is_credential)?.to_owned()))
        };
        self.0.iter().enumerate().filter_map(credential).take(4).collect()
    }

    pub fn remove(&mut self, index: usize) {
        self.0.remove(index);
    }

    pub fn place(&self) -> Option<Place> {
        let all = || self.0.iter().filter(|token| begins(token, BARE));
        let naming = all().min_by_key(|token| (!is(token, BARE), !is(token, OURS)))?;
        let thread = Place::of(&naming.content).thread;
        let places = all().map(|token| Place::of(&token.content));
        let awaited = places.filter(|place| place.thread == thread).find_map(|place| place.awaited);
        Some(Place { thread, awaited })
    }

    /// The caller's tokens as they came, and ours as they are now.
    pub fn into_reply(mut self, place: Option<&Place>) -> Vec<Part> {
        let Some(place @ Place { thread, awaited }) = place else { return self.0 };
        let marked = place.token();
        let we_named_it = ThreadId::parse(thread).is_some();
        // A client may keep every token that it has seen, so a mark is replaced and not just left out.
        let had_ours = self.0.iter().any(|token| is(token, OURS));
        self.0.retain(|token| !is(token, OURS));

        match self.0.iter_mut().find(|token| is(token, BARE)) {
            Some(bare) if we_named_it => bare.content = Payload::Json(marked.as_str().into()),
            Some(_) => {}
            None => {
                let content = if we_named_it { &marked } else { thread };
                self.0.insert(0, Part::new("token", BARE, content.as_str()));
            }
        }
        if had_ours || (awaited.is_some() && !we_named_it) {
            self.0.push(Part::new("token", OURS, marked));
        }
        self.0
    }
}

impl Place {
    pub fn new() -> Self {
        Self { thread: Visit::new_thread_name(), awaited: None }
    }

    pub fn token(&self) -> String {
        let thread = &self.thread;
        self.awaited.map_or_else(|| thread.clone(), |task| format!("{thread}~{task}"))
    }

    /// A token is opaque, so one that cannot be a thread's name stands for one by its hash.
    pub fn of(content: &Payload) -> Self {
        let text = content.as_str().unwrap_or_default();
        let mark =
            text.rsplit_once('~').and_then(|(name, task)| Some((name, TaskId::parse(task)?)));
        let (name, awaited) = mark.map_or((text, None), |(name, task)| (name, Some(task)));
        let fits = (1..=NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control);
        let thread =
            if fits { name.to_owned() } else { format!("nlip-{}", Fingerprint::of(content)) };
        Self { thread, awaited }
    }
}

fn is(token: &Part, subformat: &str) -> bool {
    token.subformat.eq_ignore_ascii_case(subformat)
}

fn begins(token: &Part, prefix: &str) -> bool {
    token.subformat.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}
