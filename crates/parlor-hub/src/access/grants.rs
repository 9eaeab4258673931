//! Tokens for the processes that the hub starts. They are kept in memory, and die with it.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use parlor_board::{Fingerprint, TurnId};

use super::{Principal, new_token};
use crate::{Hub, lock};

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

#[derive(Default)]
pub(super) struct Grants(Mutex<HashMap<Fingerprint, Principal>>);

impl Grants {
    pub fn holder_of(&self, hash: Fingerprint) -> Option<Principal> {
        lock(&self.0).get(&hash).cloned()
    }
}

/// A token that is good until this is dropped.
pub struct Grant {
    pub token: String,
    hub: Hub,
}

impl Drop for Grant {
    fn drop(&mut self) {
        lock(&self.hub.0.gate.grants.0).remove(&Fingerprint::of(&self.token));
    }
}

impl Hub {
    pub fn grant(&self, principal: Principal) -> Grant {
        let token = new_token();
        lock(&self.0.gate.grants.0).insert(Fingerprint::of(&token), principal);
        Grant { token, hub: self.clone() }
    }
}
