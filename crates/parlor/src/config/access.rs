//! Who may connect and how: part of `[server]`, and `[callers]`.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use ipnet::IpNet;
use parlor_board::Allowance;
use parlor_board::words::clip;
use parlor_hub::{Authority, Limits, Proof};
use parlor_net::tls::Acceptor;

use super::reader::{Read, Table};
use super::{Config, Error, agents, auth, resolve, values};

/// Its keys in `[server]`.
pub(super) const KEYS: &[&str] =
    &["tls", "api_listen", "origins", "proxies", "patience", "max_connections", "max_upload"];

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
    table.only(&["cert", "key"])?;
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
    callers.only(&["rate", "streams", "open_tasks", "daily"])?;
    let usual = Limits::default();
    let some = |table: &Table<'_>, key| table.number(key, 1..=1_000_000_000);
    Ok(Limits {
        connections: some(server, "max_connections")?.map_or(usual.connections, |it| it as usize),
        patience: server.duration("patience", Duration::from_secs(1))?.unwrap_or(usual.patience),
        upload: server.parsed("max_upload", values::size)?.unwrap_or(usual.upload),
        rate: some(callers, "rate")?.map_or(usual.rate, |rate| rate as u32),
        streams: some(callers, "streams")?.map_or(usual.streams, |streams| streams as u32),
        allowance: allowance(callers)?.or(&usual.allowance),
    })
}

pub(super) fn allowance(table: &Table<'_>) -> Result<Allowance, Error> {
    Ok(Allowance {
        open_tasks: table.number("open_tasks", 1..=u64::MAX)?,
        daily: agents::daily(&table.table("daily")?)?,
    })
}
