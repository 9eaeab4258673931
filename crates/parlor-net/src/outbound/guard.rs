//! Keeps URLs that strangers supply away from private addresses.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use reqwest::Method;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;

use super::addresses::{Allowed, is_public};
use super::dialer::{CONNECT_PATIENCE, Dialer};
use super::{Certificates, Error, ErrorKind, Origin, Request};

#[derive(Clone)]
pub struct Guard {
    pub(super) screen: Screen,
    /// For hosts that are allowed by name.
    open: Arc<Dialer>,
    screened: Arc<Dialer>,
}

impl Guard {
    pub fn new(allowed: Vec<Allowed>) -> Self {
        Self::with(Screen(allowed.into()), &Certificates::default())
    }

    fn with(screen: Screen, ca: &Certificates) -> Self {
        Self {
            open: Arc::new(Dialer::new(ca.clone(), None, None)),
            screened: Arc::new(Dialer::new(ca.clone(), None, Some(screen.clone()))),
            screen,
        }
    }

    pub(super) fn trusting(&self, ca: &Certificates) -> Self {
        Self::with(self.screen.clone(), ca)
    }

    pub fn request(&self, method: Method, url: Url) -> Request {
        Request::new(self.clone(), None, method, url)
    }

    pub fn get(&self, url: Url) -> Request {
        self.request(Method::GET, url)
    }

    pub fn post(&self, url: Url) -> Request {
        self.request(Method::POST, url)
    }

    /// For refusing early. A name may resolve otherwise later, so every connection checks again.
    pub async fn check(&self, url: &Url) -> Result<(), Error> {
        let lookup = self.dialer(url)?.resolve(url);
        let found = tokio::time::timeout(CONNECT_PATIENCE, lookup).await;
        found.map_err(|_| Error::unreachable(url, "looking up its name took too long"))?.map(drop)
    }

    /// Whether the operator listed the URL's own host, or a network that holds its number.
    pub fn lists(&self, url: &Url) -> bool {
        Origin::of(url).is_some_and(|Origin { host, port, .. }| {
            let covers = |allowed: &Allowed| host.parse().is_ok_and(|it| allowed.covers(it));
            self.screen.0.iter().any(|allowed| allowed.names(host, port) || covers(allowed))
        })
    }

    /// Numbers are judged here, since no resolver sees them.
    pub(super) fn dialer(&self, url: &Url) -> Result<&Dialer, Error> {
        let Origin { host, port, .. } = Origin::required(url)?;
        if self.screen.0.iter().any(|allowed| allowed.names(host, port)) {
            return Ok(&self.open);
        }
        match host.parse() {
            Ok(address) if !self.screen.admits(address) => Err(forbidden(host)),
            _ => Ok(&self.screened),
        }
    }
}

impl Default for Guard {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

impl PartialEq for Guard {
    fn eq(&self, other: &Self) -> bool {
        self.screen.0 == other.screen.0
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Guard").field(&self.screen.0).finish()
    }
}

/// A resolver that gives only addresses which may be reached. The connection is made to those very
/// addresses, so a name cannot change its answer between the check and the use.
#[derive(Clone)]
pub(super) struct Screen(Arc<[Allowed]>);

impl Screen {
    fn admits(&self, address: IpAddr) -> bool {
        is_public(address) || self.0.iter().any(|allowed| allowed.covers(address))
    }

    pub fn filter(
        &self,
        host: &str,
        found: impl Iterator<Item = SocketAddr>,
    ) -> Result<Vec<SocketAddr>, Error> {
        let admitted: Vec<_> = found.filter(|address| self.admits(address.ip())).collect();
        if admitted.is_empty() { Err(forbidden(host)) } else { Ok(admitted) }
    }
}

impl Resolve for Screen {
    fn resolve(&self, name: Name) -> Resolving {
        let screen = self.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            Ok(Box::new(screen.filter(name.as_str(), found)?.into_iter()) as Addrs)
        })
    }
}

fn forbidden(host: &str) -> Error {
    let message = format!(
        "{host} is a private address; the operator can list it in `allow_private` under [server]"
    );
    Error::new(ErrorKind::Forbidden, message)
}
