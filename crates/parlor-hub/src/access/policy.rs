//! What the configuration says about callers.

use std::time::Duration;

use http::HeaderName;
use parlor_board::Allowance;
use parlor_net::tls::ClientCa;

use super::Issuer;
use crate::Hub;

#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    /// For each listener.
    pub connections: usize,
    /// How long a peer may hold up a request or its reply.
    pub patience: Duration,
    /// Bytes in one blob.
    pub upload: usize,
    /// A caller's requests in a minute, on one node.
    pub rate: u32,
    /// A caller's open streams, on one node.
    pub streams: u32,
    /// For a caller that has none of its own.
    pub allowance: Allowance,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 50_000,
            patience: Duration::from_secs(75),
            upload: 4 << 30,
            rate: 30_000,
            streams: 1_000,
            allowance: Allowance { open_tasks: Some(10_000), ..Allowance::default() },
        }
    }
}

/// Someone else's word for who a caller is.
#[derive(Clone, Debug, PartialEq)]
pub struct Authority {
    pub name: String,
    pub proof: Proof,
    /// Whom its callers may call. Empty for every agent that has a door.
    pub agents: Vec<String>,
    /// None for anyone that it vouches for.
    pub subjects: Option<Vec<String>>,
    /// For each subject.
    pub allowance: Allowance,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Proof {
    Token(Issuer),
    Certificate(ClientCa),
    /// Believed from a trusted proxy alone.
    Header(HeaderName),
}

/// A way to be let in, for a door to advertise.
#[derive(Clone, Debug, PartialEq)]
pub enum Scheme {
    /// As a bearer token, or in [`super::API_KEY_HEADER`].
    Key,
    Oidc {
        name: String,
        issuer: String,
        discovery_url: String,
        audience: String,
        scopes: Vec<String>,
    },
    MutualTls {
        name: String,
    },
}

impl Hub {
    /// Any one of these lets a caller reach `agent` or, with no name, some agent.
    pub fn schemes(&self, agent: Option<&str>) -> Vec<Scheme> {
        let scheme = |Authority { name, proof, agents, .. }: &Authority| match proof {
            _ if agent.is_some_and(|agent| !covers(agents, agent)) => None,
            Proof::Token(issuer) => Some(Scheme::Oidc {
                name: name.clone(),
                issuer: issuer.name.clone(),
                discovery_url: issuer.discovery_url(),
                audience: issuer.audience.clone(),
                scopes: issuer.scopes.clone(),
            }),
            Proof::Certificate(_) => Some(Scheme::MutualTls { name: name.clone() }),
            Proof::Header(_) => None,
        };
        let fleet = self.fleet();
        [Scheme::Key].into_iter().chain(fleet.edge.authorities.iter().filter_map(scheme)).collect()
    }
}

pub(super) fn covers(agents: &[String], agent: &str) -> bool {
    agents.is_empty() || agents.iter().any(|listed| listed == agent)
}
