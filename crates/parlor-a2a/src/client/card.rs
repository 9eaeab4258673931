//! Finding a stranger's card, and a way to reach it there.

use std::time::Duration;

use parlor_hub::board::words::headline;
use parlor_net::outbound::header::{ACCEPT, CACHE_CONTROL, HeaderMap};
use parlor_net::outbound::{self, ErrorKind, Remote, Url};
use serde_json::Value;

use super::{QUICK, Route, Trouble};
use crate::signing::{self, PublicKey};
use crate::wire::{Binding, VERSION_HEADER, Version, legacy, protojson, schema};

const LARGEST_CARD: usize = 256 << 10;
const WELL_KNOWN: &str = ".well-known/agent-card.json";

pub struct Card {
    pub url: Url,
    pub headers: HeaderMap,
    pub as_served: Value,
    /// In the form of 1.0. Only these are acted on, since a signature may cover no others.
    pub fields: Value,
}

impl Card {
    /// The remote's URL may be the agent's, or that of the card itself.
    pub async fn find(remote: &Remote) -> Result<Self, Trouble> {
        let given = remote.url();
        if given.path().ends_with(".json") {
            return Self::fetch(remote, given.clone()).await;
        }
        let first = match Self::fetch(remote, remote.join(WELL_KNOWN)).await {
            Err(trouble) if matches!(trouble.status(), Some(400 | 404 | 405)) => trouble,
            found => return found,
        };
        if let Ok(card) = Self::fetch(remote, remote.join(".well-known/agent.json")).await {
            return Ok(card);
        }
        // The host's own card may be another agent's, so it counts only if it names this path.
        let path = given.path().trim_end_matches('/');
        let names_it = |card: &Self| {
            let mut urls = card.interfaces().filter_map(|it| Url::parse(it["url"].as_str()?).ok());
            urls.any(|url| url.path().trim_end_matches('/') == path)
        };
        match given.join(&format!("/{WELL_KNOWN}")) {
            Ok(top) if !path.is_empty() => {
                Self::fetch(remote, top).await.ok().filter(names_it).ok_or(first)
            }
            _ => Err(first),
        }
    }

    async fn fetch(remote: &Remote, url: Url) -> Result<Self, Trouble> {
        let (url, headers, body) = download(remote, url).await?;
        let nonsense = |why: String| Trouble::Nonsense(remote.redact(&why));
        let as_served: Value =
            parlor_net::json::parse(&body).map_err(|why| nonsense(why.to_string()))?;
        let fields = protojson::read(schema::CARD, legacy::card_up(as_served.clone()));
        let fields = fields.map_err(|misfit| nonsense(format!("in its card, {misfit}")))?;
        if fields.get("name").is_none() && fields.get("supportedInterfaces").is_none() {
            return Err(nonsense("its card has neither a name nor an interface".to_owned()));
        }
        Ok(Self { url, headers, as_served, fields })
    }

    pub fn text(&self, name: &str) -> &str {
        self.fields[name].as_str().unwrap_or_default()
    }

    pub fn interfaces(&self) -> impl Iterator<Item = &Value> {
        self.fields["supportedInterfaces"].as_array().into_iter().flatten()
    }

    /// How long its server says that it may be kept.
    pub fn max_age(&self) -> Duration {
        let given = self.headers.get(CACHE_CONTROL).and_then(|it| it.to_str().ok()).unwrap_or("");
        let seconds =
            given.split(',').find_map(|it| it.trim().strip_prefix("max-age=")?.parse().ok());
        Duration::from_secs(seconds.filter(|_| !given.contains("no-")).unwrap_or(0))
    }

    /// The card's own order, except that the configured origin, which alone gets credentials, goes
    /// before others, and 1.0 before 0.3.
    pub fn route(&self, remote: &Remote, only: Option<Binding>) -> Result<Route, String> {
        let (mut usable, mut objections) = (Vec::new(), Vec::new());
        for interface in self.interfaces() {
            match self.route_by(interface) {
                Ok(route) if only.is_none_or(|only| only == route.binding) => usable.push(route),
                Ok(route) => {
                    objections.push(format!("`binding` rules out {}", route.binding.as_str()))
                }
                Err(why) => objections.push(why),
            }
        }
        let is_own = |route: &Route| Url::parse(&route.url).is_ok_and(|url| remote.is_own(&url));
        usable.into_iter().min_by_key(|route| (!is_own(route), route.version)).ok_or_else(|| {
            objections.truncate(5);
            match &objections[..] {
                [] => "its card lists no interface".to_owned(),
                _ => format!("no interface in its card will do: {}", objections.join("; ")),
            }
        })
    }

    pub fn route_by(&self, interface: &Value) -> Result<Route, String> {
        let text = |name: &str| interface[name].as_str().unwrap_or_default();
        let (binding, version, address) =
            (text("protocolBinding"), text("protocolVersion"), text("url"));
        // Version 0.2.5 and its neighbours have the methods of 0.3.
        let known =
            Version::parse(version).or(version.starts_with("0.2").then_some(Version::Legacy));
        let (binding, version) = match (Binding::parse(binding), known) {
            (Some(binding), Some(version @ Version::Current))
            | (Some(binding @ Binding::JsonRpc), Some(version)) => (binding, version),
            _ => {
                let (binding, version) = (headline(binding, 40), headline(version, 20));
                return Err(format!("Parlor does not call `{binding}` at version `{version}`"));
            }
        };
        let is_bare = binding == Binding::Grpc && !address.contains("://");
        let scheme = if is_bare { format!("{}://", self.url.scheme()) } else { String::new() };
        let url = Url::parse(&format!("{scheme}{address}")).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https") && url.has_host());
        let url = url.ok_or_else(|| format!("`{}` is not a whole URL", headline(address, 100)))?;
        if (self.url.scheme(), url.scheme()) == ("https", "http") {
            return Err(format!("{} has no TLS, where the card had", outbound::name(&url)));
        }
        let (url, tenant) = (url.into(), text("tenant").to_owned());
        let streams = self.fields["capabilities"]["streaming"] == true;
        Ok(Route { binding, version, url, tenant, streams })
    }

    /// The key that signed it, from where its signatures say that their keys are. That shows only
    /// that two cards are from one signer, and not who that is.
    pub async fn published_signer(&self, remote: &Remote) -> Result<PublicKey, String> {
        let mut why = "no signature says where its key is".to_owned();
        for signature in signing::signatures(&self.as_served).iter().take(3) {
            let Some(Ok(url)) = signature.header["jku"].as_str().map(Url::parse) else { continue };
            let set = download(remote, url).await.map_err(|trouble| trouble.to_string());
            why = match set.and_then(|(.., set)| PublicKey::read_set(&set)) {
                Ok(keys) => match signing::signer(&self.as_served, &keys) {
                    Some(key) => return Ok(key.clone()),
                    None => "no key that it names has signed it".to_owned(),
                },
                Err(why) => format!("its keys cannot be fetched: {why}"),
            };
        }
        Err(why)
    }
}

async fn download(remote: &Remote, url: Url) -> Result<(Url, HeaderMap, Vec<u8>), Trouble> {
    // Some servers give each version a card of its own.
    let request = remote.get(url).header(VERSION_HEADER, Version::Current.as_str());
    let whole = async {
        let response = request.header(ACCEPT, "application/json").timeout(QUICK).send().await?;
        let (status, retry_after) = (response.status(), response.retry_after());
        if !status.is_success() {
            return Err(Trouble::Http { status, excerpt: response.excerpt().await, retry_after });
        }
        Ok((
            response.url().clone(),
            response.headers().clone(),
            response.bytes(LARGEST_CARD).await?,
        ))
    };
    let late = || outbound::Error::new(ErrorKind::Timeout, "it gave no whole card in time");
    tokio::time::timeout(QUICK * 2, whole).await.map_err(|_| late())?
}
