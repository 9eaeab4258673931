//! Who is asking.

mod admit;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use http::{HeaderMap, StatusCode, header};
use parlor_board::{Actor, By, Fingerprint, TurnId};
use parlor_net::Arrival;

use crate::{Hub, Operator, lock};

const OWNER: &str = "owner";

#[derive(Clone)]
pub enum Principal {
    Operator(Operator),
    /// A worker that Parlor started, for this agent.
    Worker(String),
    Script(Arc<ScriptTurn>),
}

/// The turn of a `command` agent, which has no library to keep track of it.
pub struct ScriptTurn {
    pub id: TurnId,
    /// Makes the script's files safe, before a step that may have written them is saved.
    pub(crate) keep_files: Box<dyn Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync>,
    pub(crate) must_wait: AtomicBool,
    pub(crate) used_keys: Mutex<HashSet<String>>,
}

impl ScriptTurn {
    pub fn new(
        id: TurnId,
        keep_files: impl Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            id,
            keep_files: Box::new(keep_files),
            must_wait: AtomicBool::new(false),
            used_keys: Mutex::default(),
        })
    }

    pub fn must_wait(&self) -> bool {
        self.must_wait.load(Ordering::Relaxed)
    }
}

/// A request that is turned away before it reaches the board.
#[derive(Debug)]
pub struct Denied {
    pub status: StatusCode,
    pub message: String,
}

/// Tokens are kept and compared as hashes, so that timing tells nothing about one.
pub(crate) struct Tokens {
    owner: Fingerprint,
    granted: Mutex<HashMap<Fingerprint, Principal>>,
}

impl Tokens {
    pub fn new(owner_token: &str) -> Self {
        Self { owner: Fingerprint::of(&owner_token), granted: Mutex::default() }
    }
}

/// A token that is good until this is dropped.
pub struct Grant {
    pub token: String,
    hub: Hub,
}

impl Drop for Grant {
    fn drop(&mut self) {
        lock(&self.hub.0.tokens.granted).remove(&Fingerprint::of(&self.token));
    }
}

pub fn new_token() -> String {
    format!("parlor_{:032x}{:016x}", rand::random::<u128>(), rand::random::<u64>())
}

impl Hub {
    pub fn grant(&self, principal: Principal) -> Grant {
        let token = new_token();
        lock(&self.0.tokens.granted).insert(Fingerprint::of(&token), principal);
        Grant { token, hub: self.clone() }
    }

    pub async fn authenticate(&self, arrival: &Arrival) -> Result<Principal, Denied> {
        let headers = &arrival.headers;
        let denied = |message: &str| Denied {
            status: StatusCode::UNAUTHORIZED,
            message: message.to_owned(),
        };
        let Some(value) = headers.get(header::AUTHORIZATION) else {
            return Err(denied("This needs a token, sent as `Authorization: Bearer TOKEN`."));
        };
        let token = match value.to_str().ok().and_then(|value| value.trim().split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim(),
            _ => return Err(denied("The `Authorization` header must be `Bearer TOKEN`.")),
        };
        let hash = Fingerprint::of(&token);
        if hash == self.0.tokens.owner {
            let by = By { actor: Actor::Person(OWNER.to_owned()), via: Some("api".to_owned()) };
            return Ok(Principal::Operator(Operator { hub: self.clone(), by }));
        }
        let granted = lock(&self.0.tokens.granted).get(&hash).cloned();
        granted.ok_or_else(|| denied("The token is not valid on this hub."))
    }

    /// Whether a request with no key can only have come from this machine.
    pub(crate) fn is_local(&self, headers: &HeaderMap) -> bool {
        let edge = &self.fleet().edge;
        let is_forwarding = |name: &str| {
            name.starts_with("x-forwarded-") || ["forwarded", "via", "x-real-ip"].contains(&name)
        };
        edge.is_loopback
            && edge.public_url.is_none()
            && !headers.keys().any(|name| is_forwarding(name.as_str()))
    }
}
