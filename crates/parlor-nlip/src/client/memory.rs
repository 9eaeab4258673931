//! What a stranger expects back with each message.

use std::collections::BTreeMap;

use parlor_net::outbound::header::{HeaderMap, SET_COOKIE};
use serde::{Deserialize, Serialize};

use crate::contents::MOST_TOKENS;
use crate::wire::{Part, Payload};

const MOST_COOKIES: usize = 32;
const COOKIE_BYTES: usize = 4 << 10;

/// One conversation. It holds secrets, and is a stored format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    tokens: Vec<Token>,
    cookies: BTreeMap<String, String>,
    /// The task that a Parlor hub has in hand.
    pub(crate) task: Option<String>,
    /// The id with which the next answer must begin.
    pub(crate) question: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Token {
    part: Part,
    /// A byte string must go back as one, and JSON cannot tell it from text.
    bytes: Option<Vec<u8>>,
}

impl Memory {
    /// Whether a task is known to be running or asking.
    pub fn has_task(&self) -> bool {
        self.task.is_some()
    }

    /// A reply that leaves a token out does not withdraw it.
    pub(crate) fn keep_tokens(&mut self, tokens: Vec<Part>) {
        let is_renewed = |old: &Part| tokens.iter().any(|new| new.subformat == old.subformat);
        self.tokens.retain(|old| !is_renewed(&old.part));
        self.tokens.extend(tokens.into_iter().map(|part| {
            let bytes =
                if let Payload::Bytes(bytes) = &part.content { Some(bytes.clone()) } else { None };
            Token { part, bytes }
        }));
        self.tokens.drain(..self.tokens.len().saturating_sub(MOST_TOKENS));
    }

    pub(crate) fn tokens(&self) -> impl Iterator<Item = Part> {
        self.tokens.clone().into_iter().map(|Token { part, bytes }| match bytes {
            Some(bytes) => Part { content: Payload::Bytes(bytes), ..part },
            None => part,
        })
    }

    /// They all come from one address and go back to it, so their scope does not matter.
    pub(crate) fn keep_cookies(&mut self, headers: &HeaderMap) {
        let lines = headers.get_all(SET_COOKIE).iter().filter_map(|line| line.to_str().ok());
        for line in lines.filter(|line| line.len() <= COOKIE_BYTES) {
            let mut fields = line.split(';').map(str::trim);
            let Some((name, value)) = fields.next().and_then(|it| it.split_once('=')) else {
                continue;
            };
            self.cookies.remove(name);
            let is_withdrawn =
                value.is_empty() || fields.any(|it| it.eq_ignore_ascii_case("max-age=0"));
            if !is_withdrawn && self.cookies.len() < MOST_COOKIES {
                self.cookies.insert(name.to_owned(), value.to_owned());
            }
        }
    }

    pub(crate) fn cookies(&self) -> Option<String> {
        let pairs: Vec<String> =
            self.cookies.iter().map(|(name, it)| format!("{name}={it}")).collect();
        (!pairs.is_empty()).then(|| pairs.join("; "))
    }
}
