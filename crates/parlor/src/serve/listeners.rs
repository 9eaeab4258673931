//! The hub's ports, and what is served on each.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use axum::Router;
use parlor_api::{Audience, guarded};
use parlor_hub::{Edge, Hub};
use parlor_net::listen::{self, Terms};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::failed;
use crate::config::Config;
use crate::exit::Failure;

pub(super) struct Listeners {
    main: TcpListener,
    /// Takes the API and the console off the main one.
    api: Option<TcpListener>,
    /// The API in plain HTTP on loopback, beside TLS. A certificate seldom names this machine.
    local: Option<TcpListener>,
    pub urls: Urls,
}

#[derive(Clone)]
pub(super) struct Urls {
    pub doors: String,
    pub api: Option<String>,
    pub local: Option<String>,
}

impl Listeners {
    pub async fn bind(config: &Config) -> Result<Self, Failure> {
        let is_tls = config.access.tls.is_some();
        let (main, doors) =
            bind(config.server.listen, is_tls, "`--listen`, or with `listen`").await?;
        let api = match config.access.api_listen {
            Some(address) => Some(bind(address, is_tls, "`api_listen`").await?),
            None => None,
        };
        let local = match is_tls {
            true => Some(bind((Ipv4Addr::LOCALHOST, 0).into(), false, "`listen`").await?),
            false => None,
        };
        let ((api, api_url), (local, local_url)) = (api.unzip(), local.unzip());
        Ok(Self { main, api, local, urls: Urls { doors, api: api_url, local: local_url } })
    }

    /// `own` is the API with the console. The tasks end once the hub has closed.
    pub fn serve(self, hub: &Hub, own: Router, doors: Router) -> JoinSet<()> {
        let mut servers = JoinSet::new();
        let mut serve = |listener, routes: Router, audience, has_tls: bool| {
            let routes = routes.merge(parlor_api::health(hub.clone()));
            // The test of access to every route reads the list from this line.
            tracing::debug!("Serving {routes:?}");
            let (routes, hub) = (guarded(hub.clone(), routes, audience), hub.clone());
            servers.spawn(async move {
                let terms = || terms(&hub.fleet().edge, has_tls);
                listen::serve(listener, routes, terms, hub.closed()).await;
            });
        };
        if let Some(local) = self.local {
            serve(local, own.clone(), Audience::Known, false);
        }
        match self.api {
            Some(api) => {
                serve(api, own, Audience::Known, true);
                serve(self.main, doors, Audience::Anyone, true);
            }
            None => serve(self.main, own.merge(doors), Audience::Anyone, true),
        }
        servers
    }
}

fn terms(edge: &Edge, has_tls: bool) -> Terms {
    Terms {
        tls: edge.tls.clone().filter(|_| has_tls),
        max_connections: edge.limits.connections,
        patience: edge.limits.patience,
    }
}

impl Urls {
    pub fn of_api(&self) -> &str {
        self.api.as_ref().unwrap_or(&self.doors)
    }

    pub fn edge(&self, Config { server, access, .. }: &Config) -> Edge {
        Edge {
            url: self.doors.clone(),
            api_url: self.api.clone(),
            local_url: self.local.as_deref().unwrap_or(self.of_api()).to_owned(),
            public_url: server.public_url.clone(),
            is_loopback: server.listen.ip().is_loopback(),
            front: server.front.clone(),
            max_body: server.max_body,
            tls: access.tls.clone(),
            origins: access.origins.clone(),
            proxies: access.proxies.clone(),
            limits: access.limits.clone(),
            authorities: access.authorities.clone(),
        }
    }
}

pub(super) async fn bind(
    address: SocketAddr,
    is_tls: bool,
    key: &str,
) -> Result<(TcpListener, String), Failure> {
    let cannot = |error: io::Error| {
        let why = match error.kind() {
            ErrorKind::AddrInUse => "the port is already in use".to_owned(),
            _ => error.to_string(),
        };
        failed(format!(
            "Cannot listen on {address}: {why}; choose another with {key} under [server]."
        ))
    };
    let listener = TcpListener::bind(address).await.map_err(cannot)?;
    let mut local = listener.local_addr().map_err(cannot)?;
    if local.ip().is_unspecified() {
        let own =
            if local.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() };
        local.set_ip(own);
    }
    Ok((listener, format!("{}://{local}", if is_tls { "https" } else { "http" })))
}
