//! Letting a caller in at a door.

use std::net::{IpAddr, Ipv6Addr};

use http::{HeaderMap, StatusCode, header};
use parlor_board::words::{clip, suggest};
use parlor_board::{Actor, By, Refusal, Terms};
use parlor_net::Arrival;

use super::pass::{self, Metered};
use super::policy::covers;
use super::{ANONYMOUS, Caller, Pass, Seat};
use crate::{Denied, Edge, Fleet, Hub, Operator, Principal, Role, Visit};

impl Fleet {
    /// The agent behind `door`. With no name, the front agent.
    pub fn behind(&self, door: &str, agent: Option<&str>) -> Result<&Role, Denied> {
        let open = || self.roles.values().filter(|role| role.doors.contains_key(door));
        let missing = |message: String| Denied { status: StatusCode::NOT_FOUND, message };
        if let Some(name) = agent.or(self.edge.front.as_deref()) {
            return open().find(|role| role.name == name).ok_or_else(|| {
                let hint = suggest(name, open().map(|role| role.name.as_str())).unwrap_or_default();
                let words =
                    format!("No agent named `{}` answers {door} here. {hint}", clip(name, 60));
                missing(words.trim_end().to_owned())
            });
        }
        match open().collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => Err(missing(format!("No agent answers {door} here."))),
            _ => {
                let paths: Vec<&str> = open().map(|role| role.doors[door].as_str()).collect();
                Err(missing(format!(
                    "Several agents answer {door} here; use one of {}.",
                    paths.join(", ")
                )))
            }
        }
    }
}

/// A caller who has come in by a door, and has yet to name an agent.
pub struct Lobby {
    hub: Hub,
    by: By,
    pass: Pass,
    reach: Reach,
}

enum Reach {
    /// All of them, if none is listed.
    Agents(Vec<String>),
    /// Those that are marked `anonymous`.
    Public,
}

impl Lobby {
    pub fn actor(&self) -> &Actor {
        &self.by.actor
    }

    /// It has shown no credential, and may be anywhere.
    pub fn is_public(&self) -> bool {
        matches!(self.reach, Reach::Public)
    }

    pub fn visit(&self, agent: &str) -> Result<Visit, Denied> {
        let door = self.by.via.as_deref().unwrap_or_default();
        self.enter(self.hub.fleet().behind(door, Some(agent))?)
    }

    fn enter(&self, role: &Role) -> Result<Visit, Denied> {
        let Self { hub, by, pass, reach } = self;
        match reach {
            Reach::Public if !role.anonymous => Err(Denied::no_credential()),
            Reach::Agents(agents) if !covers(agents, &role.name) => {
                Err(Denied::forbidden(format!("`{}` may not call `{}`.", by.actor, role.name)))
            }
            _ => Ok(Visit {
                hub: hub.clone(),
                by: by.clone(),
                agent: role.name.clone(),
                pass: pass.clone(),
            }),
        }
    }
}

impl Hub {
    /// The address of the doors as this caller should write it, with no final slash.
    pub fn base_url(&self, headers: &HeaderMap) -> String {
        let edge = &self.fleet().edge;
        let scheme = if edge.tls.is_some() { "https" } else { "http" };
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
        let asked = || host.map(|host| format!("{scheme}://{host}"));
        edge.public_url.clone().or_else(asked).unwrap_or_else(|| edge.url.clone())
    }

    /// Whether such a request is turned away unless it has a key.
    pub fn needs_key(&self, role: &Role, headers: &HeaderMap) -> bool {
        !role.anonymous && !self.fleet().edge.is_local(headers)
    }

    pub async fn admit(
        &self,
        door: &str,
        agent: Option<&str>,
        arrival: &Arrival,
    ) -> Result<Visit, Denied> {
        let fleet = self.fleet();
        let role = fleet.behind(door, agent)?;
        self.lobby(door, arrival).await?.enter(role)
    }

    /// A visit to each agent behind `door` that this caller may call. It counts as one request.
    pub async fn visits(&self, door: &str, arrival: &Arrival) -> Result<Vec<Visit>, Denied> {
        let (lobby, fleet) = (self.lobby(door, arrival).await?, self.fleet());
        let behind = fleet.roles.values().filter(|role| role.doors.contains_key(door));
        let visits: Vec<Visit> = behind.filter_map(|role| lobby.enter(role).ok()).collect();
        if visits.is_empty() && lobby.is_public() {
            return Err(Denied::no_credential());
        }
        Ok(visits)
    }

    /// The same, for a list of the agents.
    pub async fn callable(&self, door: &str, arrival: &Arrival) -> Result<Vec<Role>, Denied> {
        let (visits, fleet) = (self.visits(door, arrival).await?, self.fleet());
        Ok(visits.iter().filter_map(|visit| fleet.roles.get(&visit.agent).cloned()).collect())
    }

    /// For a request that names several agents, or none. It counts against the caller's rate.
    pub async fn lobby(&self, door: &str, arrival: &Arrival) -> Result<Lobby, Denied> {
        let (actor, pass, reach) = match self.identify(arrival).await? {
            None => {
                let (pass, reach) = self.fleet().edge.nameless(arrival);
                (Actor::Stranger(ANONYMOUS.to_owned()), pass, reach)
            }
            Some(Principal::Operator(Operator { by, pass, .. })) => {
                (by.actor, pass, Reach::Agents(Vec::new()))
            }
            Some(Principal::Caller(Caller { actor, pass, agents, .. })) => {
                (actor, pass, Reach::Agents(agents))
            }
            Some(_) => return Err(Denied::forbidden("That token is not for calling agents.")),
        };
        self.count_request(&pass)?;
        Ok(Lobby { hub: self.clone(), by: By { actor, via: Some(door.to_owned()) }, pass, reach })
    }
}

impl Caller {
    /// Only a caller that was given an agent by name may call one that has no door.
    pub(crate) fn may_call(&self, role: &Role) -> bool {
        self.agents.contains(&role.name) || (self.agents.is_empty() && !role.doors.is_empty())
    }
}

impl Visit {
    /// Such callers are all one, and are kept apart only by ids that cannot be guessed.
    pub fn is_anonymous(&self) -> bool {
        matches!(&self.by.actor, Actor::Stranger(name) if name == ANONYMOUS)
    }

    /// For a connection that stays open with no task to follow.
    pub fn seat(&self) -> Result<Seat, Refusal> {
        self.hub.seat(&self.pass)
    }

    /// Resolves once the caller's credential is revoked or has expired.
    pub async fn lapsed(&self) -> Refusal {
        self.pass.lapsed().await
    }
}

impl Edge {
    fn nameless(&self, arrival: &Arrival) -> (Pass, Reach) {
        let mut pass = Pass::default();
        pass.terms.trace = pass::trace_in(&arrival.headers);
        let is_near = arrival.peer.address.is_none_or(|it| it.ip().to_canonical().is_loopback());
        if is_near && self.is_local(&arrival.headers) {
            return (pass, Reach::Agents(Vec::new()));
        }
        pass.meter = Some(Metered::Address(self.client_address(arrival).map(household)));
        pass.terms = Terms { allowance: Some(self.limits.allowance.clone()), ..pass.terms };
        (pass, Reach::Public)
    }

    /// Whether a request with no key can only have come from this machine.
    fn is_local(&self, headers: &HeaderMap) -> bool {
        let is_forwarding = |name: &str| {
            name.starts_with("x-forwarded-") || ["forwarded", "via", "x-real-ip"].contains(&name)
        };
        self.is_loopback
            && self.public_url.is_none()
            && self.proxies.is_empty()
            && !headers.keys().any(|name| is_forwarding(name.as_str()))
    }

    pub(super) fn is_proxy(&self, address: IpAddr) -> bool {
        self.proxies.iter().any(|range| range.contains(&address.to_canonical()))
    }

    /// Each proxy adds the address that it saw. Whatever comes before those is the client's own word.
    fn client_address(&self, arrival: &Arrival) -> Option<IpAddr> {
        let lists = arrival.headers.get_all("x-forwarded-for").iter().rev();
        let mut hops = lists.flat_map(|list| list.to_str().unwrap_or_default().rsplit(','));
        let mut client = arrival.peer.address?.ip();
        while self.is_proxy(client)
            && let Some(Ok(earlier)) = hops.next().map(|hop| hop.trim().parse())
        {
            client = earlier;
        }
        Some(client)
    }
}

/// One subscriber has a whole /64 of IPv6.
fn household(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
