//! Who may connect and how: part of `[server]`, and `[callers]`.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use ipnet::IpNet;
use parlor_board::Allowance;
use parlor_board::words::clip;
use parlor_hub::{Authority, Limits, Proof};
use parlor_net::tls::Acceptor;

use super::keys::{Key, declare};
use super::reader::{Read, Table};
use super::{Config, Error, agents, auth, resolve, values};

#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub tls: Option<Acceptor>,
    /// Where the API and the console are, if not with the doors.
    pub api_listen: Option<SocketAddr>,
    pub origins: Vec<String>,
    pub proxies: Vec<IpNet>,
    pub limits: Limits,
    pub authorities: Vec<Authority>,
}

pub(super) fn server_keys() -> Vec<Key> {
    let tls = declare! {
        /// A PEM file with the certificate and its chain.
        cert: Text => Required,
        /// A PEM file with its private key.
        key: Text => Required,
    };
    declare! {
        /// Serves HTTPS.
        tls: Keys(tls),
        /// Moves the API, the console and `/metrics` to this address. `listen` keeps the doors.
        api_listen: Text,
        /// Other sites whose pages may call the doors and the API.
        origins: Texts,
        /// Addresses or ranges whose `X-Forwarded-For` is believed.
        proxies: Texts,
        /// How long a connection may stall before it is closed.
        patience: Span => "75s",
        /// Open connections, on each listener.
        max_connections: Whole(1..=1_000_000_000) => 50_000,
        /// The largest uploaded file.
        max_upload: Size => "4GiB",
    }
}

pub(super) fn caller_keys() -> Vec<Key> {
    declare! {
        /// Requests in a minute, on each node.
        rate: Whole(1..=1_000_000_000) => 30_000,
        /// Open streams, WebSockets and requests that wait for a task, on each node.
        streams: Whole(1..=1_000_000_000) => 1_000,
        /// Tasks that it started and that have not ended.
        open_tasks: Whole(1..=u64::MAX) => 10_000,
        /// What it may spend in a day, in UTC.
        daily: Keys(agents::daily_keys()),
    }
}

impl Config {
    /// Tokens and tasks must not cross a network in the clear by accident.
    pub fn check_exposure(&self) -> Result<(), Error> {
        let Self { server, access, .. } = self;
        let is_behind_tls = server.public_url.as_ref().is_some_and(|it| it.starts_with("https://"));
        let mut plain =
            (!is_behind_tls).then_some(server.listen).into_iter().chain(access.api_listen);
        match plain.find(|address| !address.ip().is_loopback()) {
            Some(address) if access.tls.is_none() && !server.insecure => Err(Error(format!(
                "Listening on {address} would serve plain HTTP beyond this machine. Under [server], \
                 set `tls`, or an https `public_url` if a TLS proxy is in front of `listen`, or \
                 `insecure = true`."
            ))),
            _ => Ok(()),
        }
    }
}

pub(super) fn read(top: &Table<'_>, agents: &[&str]) -> Result<Access, Error> {
    let server = top.table("server")?;
    let mut tables = top.named_tables("auth")?;
    tables.sort_by(|one, other| one.0.cmp(&other.0));
    let authorities = tables.iter().map(|(name, table)| auth::read(name, table, &server, agents));
    let authorities = authorities.collect::<Result<Vec<_>, _>>()?;
    Ok(Access {
        tls: tls(&server, &authorities)?,
        api_listen: server.parsed("api_listen", resolve)?,
        origins: server.list("origins", origin)?.unwrap_or_default(),
        proxies: server.list("proxies", range)?.unwrap_or_default(),
        limits: limits(&server, &top.table("callers")?)?,
        authorities,
    })
}

fn tls(server: &Table<'_>, authorities: &[Authority]) -> Read<Acceptor> {
    if !server.has("tls") {
        return Ok(None);
    }
    let table = server.table("tls")?;
    let path = |key: &str| {
        let path = table.text(key)?.ok_or_else(|| table.missing(key, &format!("\"{key}.pem\"")))?;
        Ok::<_, Error>(table.source.folder.join(path))
    };
    let client_ca = |authority: &Authority| match &authority.proof {
        Proof::Certificate(ca) => Some(ca.clone()),
        _ => None,
    };
    let client_cas: Vec<_> = authorities.iter().filter_map(client_ca).collect();
    let acceptor = Acceptor::new(&path("cert")?, &path("key")?, &client_cas);
    acceptor.map(Some).map_err(|why| server.error("tls", &why))
}

fn origin(text: &str) -> Result<String, String> {
    let url = values::web_url(text).ok().filter(|url| url.path() == "/" && !text.contains('*'));
    url.map(|url| url.origin().ascii_serialization()).ok_or_else(|| {
        let text = clip(text, 60);
        format!("`{text}` is not an origin; name each site, such as `https://app.example.com`")
    })
}

fn range(text: &str) -> Result<IpNet, String> {
    text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).map_err(|_| {
        format!("`{}` is not an address or a range, such as `10.0.0.0/8`", clip(text, 60))
    })
}

fn limits(server: &Table<'_>, callers: &Table<'_>) -> Result<Limits, Error> {
    let usual = Limits::default();
    Ok(Limits {
        connections: server.number("max_connections")?.map_or(usual.connections, |it| it as usize),
        patience: server.duration("patience", Duration::from_secs(1))?.unwrap_or(usual.patience),
        upload: server.size("max_upload")?.unwrap_or(usual.upload),
        rate: callers.number("rate")?.map_or(usual.rate, |rate| rate as u32),
        streams: callers.number("streams")?.map_or(usual.streams, |streams| streams as u32),
        allowance: allowance(callers)?.or(&usual.allowance),
    })
}

pub(super) fn allowance(table: &Table<'_>) -> Result<Allowance, Error> {
    Ok(Allowance {
        open_tasks: table.number("open_tasks")?,
        daily: agents::daily(&table.table("daily")?)?,
    })
}
