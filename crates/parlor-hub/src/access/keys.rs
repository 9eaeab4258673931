//! Making, listing and revoking keys.

use parlor_board::words::{clip, suggest};
use parlor_board::{Allowance, DailyCap, Fingerprint, NoteChange, Refusal, RefusalKind};
use parlor_wire as wire;
use serde_json::json;

use super::keyring::{MOST_KEYS, Power, STAMP, StoredKey};
use super::{ANONYMOUS, OWNER, new_token};
use crate::{Fleet, Operator, time};

/// Other nodes may change the keys at the same moment.
const TRIES: usize = 10;

impl Operator {
    pub async fn keys(&self) -> Result<Vec<wire::Key>, Refusal> {
        self.hub.refresh_keys().await?;
        Ok(self.hub.0.gate.keyring.all().iter().map(|it| show(&it.name, &it.key)).collect())
    }

    /// The one time that the token is given.
    pub async fn create_key(&self, request: wire::NewKey) -> Result<wire::Key, Refusal> {
        let (name, token) = (request.name.clone(), new_token());
        let key = read(&self.hub.fleet(), request, &token)?;
        self.change_key(&name, Some(key.clone()), |known, all| match known {
            Some(_) => Err(RefusalKind::Conflict
                .because(format!("There is already a key named `{name}`."))
                .hint(format!("To replace it, run `parlor key revoke {name}` first."))),
            None if all.len() >= MOST_KEYS => {
                Err(RefusalKind::Limit.because(format!("The limit is {MOST_KEYS} keys.")))
            }
            None => Ok(()),
        })
        .await?;
        Ok(wire::Key { token: Some(token), ..show(&name, &key) })
    }

    pub async fn revoke_key(&self, name: &str) -> Result<wire::Key, Refusal> {
        self.change_key(name, None, |known, all| {
            known.map(|key| show(name, key)).ok_or_else(|| {
                RefusalKind::NotFound
                    .because(format!("There is no key named `{}`.", clip(name, 60)))
                    .hint(suggest(name, all.iter().copied()))
            })
        })
        .await
    }

    /// `check` is given the key that has the name now, and all the names.
    async fn change_key<T>(
        &self,
        name: &str,
        new: Option<StoredKey>,
        check: impl Fn(Option<&StoredKey>, &[&str]) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let (keyring, (keys, stamps)) = (&self.hub.0.gate.keyring, self.hub.key_notes());
        let mut reading = keyring.reading.lock().await;
        for _ in 0..TRIES {
            self.hub.read_keys(&mut reading).await?;
            let all = keyring.all();
            let known = all.iter().find(|entry| entry.name == name).map(|entry| &entry.key);
            let outcome = check(known, &all.iter().map(|it| &*it.name).collect::<Vec<_>>())?;
            let stamp = Fingerprint::from_bits(rand::random()).to_string();
            let expected = Some(reading.stamp.as_ref().map(|stamp| json!(stamp)));
            let value = new.as_ref().map(|key| json!(key));
            let changes = vec![
                NoteChange { expected, ..stamps.change(STAMP, &stamp, None) },
                NoteChange { value, ..keys.change(name, &(), None) },
            ];
            let action = if new.is_some() { "key_created" } else { "key_revoked" };
            match self.audit(action, name, changes).await {
                Err(refusal) if refusal.kind == RefusalKind::Conflict => continue,
                changed => changed?,
            }
            reading.stamp = Some(stamp);
            let added = new.map(|key| (name.to_owned(), key));
            keyring.update(|entry| entry.name != name, added.into_iter().collect());
            return Ok(outcome);
        }
        Err(RefusalKind::Unavailable.because("Other nodes keep changing the keys; try again."))
    }
}

fn read(fleet: &Fleet, request: wire::NewKey, token: &str) -> Result<StoredKey, Refusal> {
    let invalid = |message: &str| Err(RefusalKind::Invalid.because(message));
    let wire::NewKey { name, agents, workers, operator, metrics, expires, limits } = request;
    let fits = |letter| matches!(letter, 'a'..='z' | '0'..='9' | '_' | '-');
    let is_name = name.len() <= 48
        && name.starts_with(|it: char| it.is_ascii_lowercase())
        && name.chars().all(fits);
    if !is_name {
        return invalid(&format!(
            "`{}` cannot be a name: a name is up to 48 small letters, digits, `-` and `_`, and \
             begins with a letter.",
            clip(&name, 60)
        ));
    }
    if [OWNER, ANONYMOUS, "parlor"].contains(&name.as_str()) {
        return invalid(&format!("The name `{name}` is the hub's own; choose another."));
    }
    let (power, mut agents) = match (operator, metrics, agents.is_empty(), workers.is_empty()) {
        (true, false, true, true) => (Power::Operator, agents),
        (false, true, true, true) => (Power::Metrics, agents),
        (false, false, true, false) => (Power::Worker, workers),
        (false, false, _, true) => (Power::Caller, agents),
        _ => {
            return invalid("A key has only one of `agents`, `workers`, `operator` and `metrics`.");
        }
    };
    if power != Power::Caller && limits != wire::KeyLimits::default() {
        return invalid("Only a key that calls agents can have limits.");
    }
    if limits.daily_cost.is_some_and(|cost| cost < 0.0) {
        return invalid("A daily cost cannot be below zero.");
    }
    agents.sort();
    agents.dedup();
    for agent in &agents {
        fleet.rules.check_agent(agent)?;
        if power == Power::Worker && fleet.roles.get(agent).is_some_and(|it| !it.takes_workers) {
            return invalid(&format!(
                "`{agent}` takes no workers, since its kind is not `worker`."
            ));
        }
    }
    let created_at = time::now();
    let expires_at = expires.map(|text| time::ahead("expires", &text)).transpose()?;
    if expires_at.is_some_and(|time| time <= created_at) {
        return invalid("The key would have expired already; give a time that is still to come.");
    }
    let cost = limits.daily_cost.map(|cost| (cost * 1e6).round() as u64);
    let daily = DailyCap { tasks: limits.daily_tasks, tokens: limits.daily_tokens, cost };
    let allowance = Allowance { open_tasks: limits.open_tasks, daily };
    Ok(StoredKey {
        hash: Fingerprint::of(&token),
        power,
        agents,
        allowance,
        created_at,
        expires_at,
    })
}

fn show(name: &str, key: &StoredKey) -> wire::Key {
    let Allowance { open_tasks, daily } = &key.allowance;
    let kind = match key.power {
        Power::Caller => "caller",
        Power::Worker => "worker",
        Power::Operator => "operator",
        Power::Metrics => "metrics",
    };
    wire::Key {
        name: name.to_owned(),
        kind: kind.to_owned(),
        agents: key.agents.clone(),
        created_at: time::format(key.created_at),
        expires_at: key.expires_at.map(time::format),
        limits: wire::KeyLimits {
            open_tasks: *open_tasks,
            daily_tasks: daily.tasks,
            daily_tokens: daily.tokens,
            daily_cost: daily.cost.map(|cost| cost as f64 / 1e6),
        },
        token: None,
    }
}
