//! Who is asking, and what they may do. Nothing here reads the store for a known caller.

mod admit;
mod authorities;
mod grants;
mod keyring;
mod keys;
mod meters;
mod oidc;
mod pass;
mod policy;

use std::sync::Arc;

pub use admit::Lobby;
pub use grants::{Grant, ScriptTurn};
use http::{HeaderMap, StatusCode, header};
pub(crate) use keyring::keep_current;
pub use meters::Seat;
pub use oidc::Issuer;
use parlor_board::{Actor, By, Fingerprint, Refusal};
use parlor_net::Arrival;
pub(crate) use pass::Pass;
pub use policy::{Authority, Limits, Proof, Scheme};

use crate::door::screen;
use crate::{Fleet, Hub, Monitor, Operator};

pub const API_KEY_HEADER: &str = "x-api-key";
const TOKEN_PREFIX: &str = "parlor_";
const OWNER: &str = "owner";
const ANONYMOUS: &str = "anonymous";

#[derive(Clone)]
pub enum Principal {
    Operator(Operator),
    Caller(Caller),
    Monitor(Monitor),
    /// A worker that Parlor started, for this agent.
    Worker(String),
    KeyedWorker(WorkerKey),
    Script(Arc<ScriptTurn>),
}

/// A stranger who has shown who it is.
#[derive(Clone)]
pub struct Caller {
    pub(crate) hub: Hub,
    pub(crate) actor: Actor,
    /// Whom it may call. Empty for every agent that has a door.
    agents: Vec<String>,
    pub(crate) pass: Pass,
}

#[derive(Clone)]
pub struct WorkerKey {
    pub(crate) agents: Vec<String>,
    pass: Pass,
}

/// A request that is turned away before it reaches the board.
#[derive(Debug)]
pub struct Denied {
    pub status: StatusCode,
    pub message: String,
}

impl Denied {
    fn unknown(message: impl Into<String>) -> Self {
        Self { status: StatusCode::UNAUTHORIZED, message: message.into() }
    }

    fn forbidden(message: impl Into<String>) -> Self {
        Self { status: StatusCode::FORBIDDEN, message: message.into() }
    }

    fn no_credential() -> Self {
        Self::unknown("This needs a token, sent as `Authorization: Bearer TOKEN`.")
    }

    fn unavailable(refusal: Refusal) -> Self {
        Self { status: StatusCode::SERVICE_UNAVAILABLE, message: screen(refusal).message }
    }
}

/// Tokens are kept and compared as hashes, so that timing tells nothing about one.
pub(crate) struct Gate {
    owner: Fingerprint,
    grants: grants::Grants,
    keyring: keyring::Keyring,
    authorities: authorities::Authorities,
    meters: Arc<meters::Meters>,
}

impl Gate {
    pub fn new(owner_token: &str, fleet: &Fleet) -> Self {
        let gate = Self {
            owner: Fingerprint::of(&owner_token),
            grants: Default::default(),
            keyring: Default::default(),
            authorities: Default::default(),
            meters: Arc::default(),
        };
        gate.adopt(fleet);
        gate
    }

    pub fn adopt(&self, fleet: &Fleet) {
        self.authorities.adopt(&fleet.edge.authorities);
    }
}

pub fn new_token() -> String {
    format!("{TOKEN_PREFIX}{:032x}{:016x}", rand::random::<u128>(), rand::random::<u64>())
}

impl Principal {
    /// Resolves once its key is revoked or has expired.
    pub async fn lapsed(&self) -> Refusal {
        match self {
            Self::Operator(Operator { pass, .. })
            | Self::Monitor(Monitor(Operator { pass, .. }))
            | Self::Caller(Caller { pass, .. })
            | Self::KeyedWorker(WorkerKey { pass, .. }) => pass.lapsed().await,
            Self::Worker(_) | Self::Script(_) => std::future::pending().await,
        }
    }
}

impl Operator {
    /// Stands for the key that let this person in, and cannot be used in its place.
    pub fn warrant(&self) -> String {
        self.pass.key.map(|hash| hash.to_string()).unwrap_or_default()
    }

    /// Resolves once that key is revoked or has expired.
    pub async fn lapsed(&self) -> Refusal {
        self.pass.lapsed().await
    }
}

impl Hub {
    pub async fn authenticate(&self, arrival: &Arrival) -> Result<Principal, Denied> {
        self.identify(arrival).await?.ok_or_else(Denied::no_credential)
    }

    /// The person whose [`Operator::warrant`] this is, for as long as their key is good.
    pub async fn operator_for(&self, warrant: &str, via: &str) -> Result<Operator, Denied> {
        let holder = match Fingerprint::parse(warrant) {
            Some(hash) => self.holder_of(hash, true).await?,
            None => None,
        };
        let Some(Principal::Operator(mut operator)) = holder else {
            return Err(Denied::unknown("The key behind this session is no longer valid."));
        };
        operator.by.via = Some(via.to_owned());
        Ok(operator)
    }

    /// None if the request shows no credential. One that is wrong is never taken for none.
    async fn identify(&self, arrival: &Arrival) -> Result<Option<Principal>, Denied> {
        let (token, trace) = (token_in(&arrival.headers), pass::trace_in(&arrival.headers));
        let mut principal = None;
        if let Ok(Some(token)) = token {
            let is_ours = token.starts_with(TOKEN_PREFIX);
            principal = self.holder_of(Fingerprint::of(&token), is_ours).await?;
            if principal.is_none() && is_ours {
                return Err(Denied::unknown(authorities::NOT_VALID));
            }
        }
        if principal.is_none() {
            principal = self.vouched_for(arrival, token).await?.map(Principal::Caller);
        }
        if let Some(
            Principal::Operator(Operator { pass, .. }) | Principal::Caller(Caller { pass, .. }),
        ) = &mut principal
        {
            pass.terms.trace = trace;
        }
        Ok(principal)
    }

    /// With `may_be_new`, a key that another node has only just made is found too.
    async fn holder_of(
        &self,
        hash: Fingerprint,
        may_be_new: bool,
    ) -> Result<Option<Principal>, Denied> {
        let gate = &self.0.gate;
        if hash == gate.owner {
            let pass = Pass { key: Some(hash), ..Pass::default() };
            return Ok(Some(Principal::Operator(self.operator(OWNER, pass))));
        }
        if let Some(principal) = gate.grants.holder_of(hash) {
            return Ok(Some(principal));
        }
        if may_be_new && self.node().is_some() && gate.keyring.find(hash).is_none() {
            Box::pin(self.refresh_keys()).await.map_err(Denied::unavailable)?;
        }
        gate.keyring.find(hash).map(|entry| entry.holder(self)).transpose()
    }

    fn operator(&self, name: &str, pass: Pass) -> Operator {
        let by = By { actor: Actor::Person(name.to_owned()), via: Some("api".to_owned()) };
        Operator { hub: self.clone(), by, pass }
    }
}

fn token_in(headers: &HeaderMap) -> Result<Option<&str>, Denied> {
    let words = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?").trim());
    let authorization = words(header::AUTHORIZATION.as_str());
    match (authorization.and_then(|value| value.split_once(' ')), words(API_KEY_HEADER)) {
        (Some((scheme, token)), _) if scheme.eq_ignore_ascii_case("bearer") => {
            Ok(Some(token.trim()))
        }
        (_, None) if authorization.is_some() => {
            Err(Denied::unknown("The `Authorization` header must be `Bearer TOKEN`."))
        }
        (_, key) => Ok(key),
    }
}
