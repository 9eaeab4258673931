//! A `postgres://` URL. No error quotes it, since it may hold a password.

use std::error::Error as _;
use std::fmt;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::TlsOptions;
use crate::{Error, Result};

/// Lets a host that is gone give way to the next in the URL within a call's deadline.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const KEEPALIVE: Duration = Duration::from_secs(30);

pub(super) struct Address {
    pub config: Config,
    /// To be tried in order.
    pub modes: &'static [SslMode],
    pub tls: MakeRustlsConnect,
}

pub(super) fn bad_url(why: impl fmt::Display) -> Error {
    Error::Setting(format!("The board's URL cannot be used: {why}."))
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"));
        let rest = rest.ok_or_else(|| bad_url("write it as postgres://USER@HOST/DATABASE"))?;
        let (login, place) = rest.split_once('@').unwrap_or(("", rest));
        // Otherwise a part of the password would be taken for a name, and shown.
        if login.contains('/') || place.contains('@') {
            return Err(bad_url("in a name or a password, write `@` as %40 and `/` as %2F"));
        }
        let query = place.split_once('?').map_or("", |(_, query)| query);
        let (mut tls, mut others) = (TlsOptions::default(), Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            match tls.option(name) {
                Some(option) => {
                    *option = Some(percent_decode_str(value).decode_utf8_lossy().into())
                }
                None => others.push(pair),
            }
        }

        let plain = format!("{}{}", &url[..url.len() - query.len()], others.join("&"));
        let mut config: Config = plain.parse().map_err(|error: tokio_postgres::Error| {
            bad_url(error.source().map_or(error.to_string(), ToString::to_string))
        })?;
        if config.get_hosts().is_empty() {
            return Err(bad_url("it names no host; write it as postgres://USER@HOST/DATABASE"));
        }
        if config.get_application_name().is_none() {
            config.application_name("parlor");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        config.keepalives_idle(config.get_keepalives_idle().min(KEEPALIVE));
        if config.get_hosts().iter().all(|host| matches!(host, Host::Unix(_))) {
            tls = TlsOptions::off();
        }
        let (modes, tls) = tls.resolve()?;
        Ok(Self { config, modes, tls: MakeRustlsConnect::new(tls) })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ports = self.config.get_ports().iter().chain([&5432].into_iter().cycle());
        let hosts = self.config.get_hosts().iter().zip(ports).map(|(host, port)| match host {
            Host::Tcp(name) => format!("{name}:{port}"),
            Host::Unix(folder) => folder.display().to_string(),
        });
        let database = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        write!(out, "postgres://{}/{database}", hosts.collect::<Vec<_>>().join(","))
    }
}
