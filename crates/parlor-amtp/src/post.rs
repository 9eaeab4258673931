//! The hub's own domain, its peers, and finding a domain's gateway.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use futures_util::future::join_all;
use hickory_resolver::config::{NameServerConfig, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::RData;
use hickory_resolver::{Resolver, TokioResolver};
use parlor_hub::Hub;
use parlor_hub::board::Actor;
use parlor_net::outbound::{Credentials, Guard, Remote, Url};

use crate::error::Error;
use crate::gateway::{Failure, Gateway, USUAL_MAX_SIZE};
use crate::{Address, record};

/// A domain that the operator has listed. Only these are sent replies.
#[derive(Clone, PartialEq)]
pub struct Peer {
    pub domain: String,
    /// The only caller who may send from that domain. None lets anybody.
    pub caller: Option<String>,
    /// Without it, DNS names the gateway.
    pub gateway: Option<Remote>,
    pub credentials: Credentials,
}

#[derive(Clone)]
pub struct Post {
    pub domain: String,
    peers: Vec<Peer>,
    /// The system's name servers by default.
    dns: Option<SocketAddr>,
    guard: Guard,
    /// Every domain that the configuration has mail go to.
    destinations: BTreeSet<String>,
    known: Arc<Known>,
}

#[derive(Default)]
struct Known {
    /// It keeps records for as long as they say.
    resolver: OnceLock<Result<TokioResolver, String>>,
    /// By domain, so that tokens and connections are used again. Every domain is a configured one.
    remotes: Mutex<HashMap<String, Remote>>,
}

impl PartialEq for Post {
    fn eq(&self, other: &Self) -> bool {
        (&self.domain, &self.peers, self.dns, &self.guard)
            == (&other.domain, &other.peers, other.dns, &other.guard)
    }
}

impl Post {
    pub fn new(domain: String, peers: Vec<Peer>, dns: Option<SocketAddr>, guard: Guard) -> Self {
        Self { domain, peers, dns, guard, destinations: BTreeSet::new(), known: Arc::default() }
    }

    #[must_use]
    pub fn writing_to(self, destinations: BTreeSet<String>) -> Self {
        Self { destinations, ..self }
    }

    pub(crate) fn of(hub: &Hub) -> Self {
        let fleet = hub.fleet();
        let unset = || Self::new("localhost".to_owned(), Vec::new(), None, fleet.guard.clone());
        fleet.settings.get::<Self>().cloned().unwrap_or_else(unset)
    }

    pub(crate) fn address(&self, agent: &str) -> Address {
        Address::new(agent, &self.domain)
    }

    pub(crate) fn peer(&self, domain: &str) -> Option<&Peer> {
        self.peers.iter().find(|peer| peer.domain == domain)
    }

    /// `sender` proves nothing, so a peer's domain and its key are each good only with the other.
    pub(crate) fn check_sender(&self, actor: &Actor, domain: &str) -> Result<(), Error> {
        let holds = |peer: &Peer| peer.caller.as_deref() == Some(actor.name());
        match self.peer(domain) {
            Some(peer) if holds(peer) => Ok(()),
            _ if self.peers.iter().any(holds) => {
                Err(Error::forbidden(format!("`{actor}` may not send mail from {domain}.")))
            }
            Some(Peer { caller: Some(_), .. }) => {
                Err(Error::unauthorized(format!("Mail from {domain} needs that domain's key.")))
            }
            _ => Ok(()),
        }
    }

    /// Finds each destination's gateway and connects to it, but sends nothing. Gives the faults.
    pub async fn check(&self) -> Vec<String> {
        let reach = async |domain: &String| {
            let reached = async { Ok(self.gateway(domain).await?.remote.reach().await?) }.await;
            reached.err().map(|Failure { why, .. }| format!("mail cannot go to {domain}: {why}"))
        };
        join_all(self.destinations.iter().map(reach)).await.into_iter().flatten().collect()
    }

    pub(crate) async fn gateway(&self, domain: &str) -> Result<Gateway, Failure> {
        let peer = self.peer(domain);
        if let Some(remote) = peer.and_then(|peer| peer.gateway.clone()) {
            return Ok(Gateway { remote, max_size: USUAL_MAX_SIZE });
        }
        let (url, max_size) = self.look_up(domain).await?;
        let credentials = peer.map(|peer| peer.credentials.clone()).unwrap_or_default();
        if !self.guard.lists(&url) {
            record::check(domain, &url, &credentials).map_err(Failure::lasting)?;
        }
        let mut remotes = self.known.remotes.lock().unwrap_or_else(PoisonError::into_inner);
        let remote = match remotes.get(domain).filter(|remote| *remote.url() == url) {
            Some(remote) => remote.clone(),
            None => Remote::discovered(url, credentials, self.guard.clone())?,
        };
        remotes.insert(domain.to_owned(), remote.clone());
        Ok(Gateway { remote, max_size })
    }

    async fn look_up(&self, domain: &str) -> Result<(Url, usize), Failure> {
        let resolver = self.known.resolver.get_or_init(|| resolver(self.dns));
        let resolver = resolver.as_ref().map_err(Failure::passing)?;
        let none =
            || Failure::lasting(format!("_amtp.{domain} has no TXT record that names a gateway"));
        let found = match resolver.txt_lookup(format!("_amtp.{domain}.")).await {
            Ok(found) => found,
            Err(error) if error.is_no_records_found() => return Err(none()),
            Err(error) => {
                return Err(Failure::passing(format!("looking up _amtp.{domain} failed: {error}")));
            }
        };
        let mut records = found.answers().iter().filter_map(|record| match &record.data {
            RData::TXT(text) => record::read(&String::from_utf8_lossy(&text.txt_data.concat())),
            _ => None,
        });
        records.next().ok_or_else(none)
    }
}

fn resolver(server: Option<SocketAddr>) -> Result<TokioResolver, String> {
    let builder = server.map_or_else(Resolver::builder_tokio, |server| {
        let mut config = NameServerConfig::udp_and_tcp(server.ip());
        config.connections.iter_mut().for_each(|connection| connection.port = server.port());
        let config = ResolverConfig::from_name_servers(vec![config]);
        Ok(Resolver::builder_with_config(config, TokioRuntimeProvider::default()))
    });
    let resolver = builder.and_then(|builder| builder.build());
    resolver.map_err(|error| format!("DNS cannot be used ({error}); set `dns` under [server]"))
}
