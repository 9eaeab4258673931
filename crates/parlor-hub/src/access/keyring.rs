//! Every key on the board, in memory.
//!
//! Each change to the keys also replaces one stamp, which is all that another node has to watch.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use parlor_board::{Actor, Allowance, Fingerprint, Refusal, Scope, Terms, Timestamp};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::pass::Metered;
use super::{Caller, Denied, Pass, Principal, WorkerKey};
use crate::{Hub, Notes, lock};

pub(super) const MOST_KEYS: usize = 10_000;
pub(super) const STAMP: &str = "stamp";
/// How soon a revocation reaches the other nodes.
const POLL: Duration = Duration::from_secs(1);

/// A key as it is stored, under its name.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredKey {
    pub hash: Fingerprint,
    pub power: Power,
    /// Whom it may call or serve.
    pub agents: Vec<String>,
    pub allowance: Allowance,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Power {
    Caller,
    Worker,
    Operator,
    Metrics,
}

pub(super) struct Entry {
    pub name: String,
    pub key: StoredKey,
    revoked: CancellationToken,
}

#[derive(Default)]
pub(super) struct Keyring {
    entries: Mutex<HashMap<Fingerprint, Arc<Entry>>>,
    /// Held while the keys are read or changed.
    pub reading: tokio::sync::Mutex<Reading>,
}

#[derive(Default)]
pub(super) struct Reading {
    pub stamp: Option<String>,
    /// When the latest reading began, and how it went.
    latest: Option<(Instant, Result<(), Refusal>)>,
}

impl Keyring {
    pub fn find(&self, hash: Fingerprint) -> Option<Arc<Entry>> {
        lock(&self.entries).get(&hash).cloned()
    }

    /// In the order of their names.
    pub fn all(&self) -> Vec<Arc<Entry>> {
        let mut all: Vec<_> = lock(&self.entries).values().cloned().collect();
        all.sort_by(|one, other| one.name.cmp(&other.name));
        all
    }

    /// Revokes the keys that are not `kept`, and adds those that are new.
    pub fn update(&self, kept: impl Fn(&Entry) -> bool, more: Vec<(String, StoredKey)>) {
        let mut entries = lock(&self.entries);
        entries.extract_if(|_, entry| !kept(entry)).for_each(|(_, entry)| entry.revoked.cancel());
        for (name, key) in more {
            let slot = entries.entry(key.hash);
            slot.or_insert_with(|| Arc::new(Entry { name, key, revoked: Default::default() }));
        }
    }
}

impl Entry {
    pub fn holder(&self, hub: &Hub) -> Result<Principal, Denied> {
        let StoredKey { hash, power, agents, allowance, expires_at, .. } = self.key.clone();
        let revoked = Some(self.revoked.clone());
        let pass = Pass { key: Some(hash), revoked, expires_at, ..Pass::default() };
        pass.check().map_err(|refusal| Denied::unknown(refusal.message))?;
        Ok(match power {
            Power::Operator => Principal::Operator(hub.operator(&self.name, pass)),
            Power::Metrics => Principal::Monitor(hub.operator(&self.name, pass).into()),
            Power::Worker => Principal::KeyedWorker(WorkerKey { agents, pass }),
            Power::Caller => {
                Principal::Caller(hub.caller(self.name.clone(), agents, &allowance, pass))
            }
        })
    }
}

impl Hub {
    pub(super) fn caller(
        &self,
        name: String,
        agents: Vec<String>,
        allowance: &Allowance,
        pass: Pass,
    ) -> Caller {
        let actor = Actor::Stranger(name);
        let allowance = Some(allowance.or(&self.fleet().edge.limits.allowance));
        let terms = Terms { allowance, trace: None };
        let pass = Pass { meter: Some(Metered::Caller(actor.clone())), terms, ..pass };
        Caller { hub: self.clone(), actor, agents, pass }
    }

    /// The keys by name, and the stamp.
    pub(super) fn key_notes(&self) -> (Notes, Notes) {
        (self.notes(&Scope::Hub, "key"), self.notes(&Scope::Hub, "keyring"))
    }

    /// Callers that come together share one reading, so wrong tokens cannot flood the store.
    pub(crate) async fn refresh_keys(&self) -> Result<(), Refusal> {
        let asked_at = Instant::now();
        let mut reading = self.0.gate.keyring.reading.lock().await;
        if let Some((_, outcome)) = reading.latest.as_ref().filter(|(began, _)| *began > asked_at) {
            return outcome.clone();
        }
        let (began, outcome) = (Instant::now(), self.read_keys(&mut reading).await);
        reading.latest = Some((began, outcome.clone()));
        outcome
    }

    pub(super) async fn read_keys(&self, reading: &mut Reading) -> Result<(), Refusal> {
        let (keys, stamps) = self.key_notes();
        let stamp = stamps.get(STAMP).await?;
        if stamp != reading.stamp {
            let found: Vec<(String, StoredKey)> = keys.list("", MOST_KEYS).await?;
            let hashes: HashSet<_> = found.iter().map(|(_, key)| key.hash).collect();
            self.0.gate.keyring.update(|entry| hashes.contains(&entry.key.hash), found);
        }
        reading.stamp = stamp;
        Ok(())
    }
}

/// Takes up the changes of other nodes, and of requests here that were cut short.
pub(crate) async fn keep_current(hub: Hub) {
    loop {
        tokio::time::sleep(POLL).await;
        // The commit loop says what is wrong with the store.
        let _ = hub.refresh_keys().await;
    }
}
