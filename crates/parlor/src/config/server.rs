//! `[server]`.

use std::collections::BTreeMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use parlor_board::Rules;
use parlor_board::words::clip;
use parlor_hub::Retention;
use parlor_net::outbound::Guard;

use super::keys::{Key, declare};
use super::reader::Table;
use super::{Agent, Error, access, remote, values};

const DEFAULT_LISTEN: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 7410);

#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub listen: SocketAddr,
    pub amqp_listen: Option<SocketAddr>,
    pub public_url: Option<String>,
    pub front: Option<String>,
    pub insecure: bool,
    pub lease: Duration,
    pub drain: Duration,
    pub max_body: usize,
    pub guard: Guard,
    pub retention: Retention,
    pub services: Services,
}

/// The servers that the hub connects to as it starts. The URLs may hold secrets.
#[derive(Clone, Debug, PartialEq)]
pub struct Services {
    /// None for SQLite.
    pub board: Option<String>,
    pub blobs: Option<String>,
    /// The `AWS_` variables that are set, which say how to reach `blobs`.
    pub aws: BTreeMap<String, String>,
    pub bus: Option<String>,
    pub bus_prefix: String,
}

pub(super) fn keys() -> Vec<Key> {
    declare! {
        /// Address and port. A port alone is on loopback, and port 0 picks a free one.
        listen: Text => "127.0.0.1:7410",
        /// An address for NLIP over AMQP.
        amqp_listen: Text,
        /// The address that callers use, such as a proxy's.
        public_url: Text,
        /// Who answers at `/nlip` and `/.well-known/agent-card.json`. By default, the only agent
        /// with that door.
        front: Text,
        /// Allows plain HTTP beyond loopback.
        insecure: Flag => false,
        /// How long a turn outlives its worker's last heartbeat. At least 300 ms.
        lease: Span => "15s",
        /// How long running turns have to finish when the hub stops.
        drain: Span => "10s",
        /// The largest request or worker frame, from 1 KiB to 256 MiB. It does not limit blobs.
        max_body: Size => "16MiB",
        /// Private hosts and networks that a stranger's URL may name.
        allow_private: Texts,
        /// How long finished trees of tasks are kept. By default, for ever.
        retention: Span,
        /// How long lines of the audit trail are kept. By default, for ever.
        audit_retention: Span,
        /// A `postgres://` URL. By default the board is SQLite, in `.parlor/`.
        board: Text,
        /// An `s3://` URL for large files. By default they stay with the board.
        blobs: Text,
        /// A `nats://` or `tls://` URL.
        bus: Text,
        /// What Parlor's subjects on the bus begin with.
        bus_prefix: Text => "parlor",
        ..access::server_keys(),
        ..super::amtp::server_keys(),
    }
}

/// A port alone is on loopback.
pub fn resolve(address: &str) -> Result<SocketAddr, String> {
    let address = address.trim();
    if let Ok(port) = address.strip_prefix(':').unwrap_or(address).parse() {
        return Ok(SocketAddr::new(DEFAULT_LISTEN.ip(), port));
    }
    let found =
        address.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| {
        format!(
            "`{}` is not an address to listen on; write one such as `{DEFAULT_LISTEN}`.",
            clip(address, 60)
        )
    })
}

pub(super) fn read(top: &Table<'_>, agents: &BTreeMap<String, Agent>) -> Result<Server, Error> {
    let table = &top.table("server")?;
    let names: Vec<&str> = agents.keys().map(String::as_str).collect();
    let front = |name: &str| match values::one_of("agent", name, &names)? {
        name if agents[&name].role.doors.is_empty() => {
            Err(format!("`{name}` cannot be the front agent until it has `doors`"))
        }
        name => Ok(name),
    };
    let max_body = |text: &str| match values::size(text)? {
        size @ 1_024..=0x1000_0000 => Ok(size),
        _ => Err("`max_body` must be from 1KiB to 256MiB; larger files go as blobs".to_owned()),
    };
    let public_url =
        |text: &str| Ok(values::web_url(text)?.as_str().trim_end_matches('/').to_owned());
    Ok(Server {
        listen: table.parsed("listen", resolve)?.unwrap_or(DEFAULT_LISTEN),
        amqp_listen: super::nlip::amqp_listen(table)?,
        public_url: table.parsed("public_url", public_url)?,
        front: table.parsed("front", front)?,
        insecure: table.flag("insecure")?.unwrap_or(false),
        lease: table
            .duration("lease", Duration::from_millis(300))?
            .unwrap_or(Rules::default().lease),
        drain: table.duration("drain", Duration::ZERO)?.unwrap_or(Duration::from_secs(10)),
        max_body: table.parsed("max_body", max_body)?.unwrap_or(16 << 20),
        guard: remote::guard(top)?,
        retention: Retention {
            tasks: table.duration("retention", Duration::from_secs(1))?,
            audit: table.duration("audit_retention", Duration::from_secs(1))?,
        },
        services: services(table)?,
    })
}

fn services(table: &Table<'_>) -> Result<Services, Error> {
    let url = |key: &str, schemes: &[&str]| {
        table.parsed(key, |text| match text.trim().split_once("://") {
            Some((scheme, _)) if schemes.contains(&scheme) => Ok(text.trim().to_owned()),
            _ => Err(format!(
                "`{key}` must be a URL that begins with {}://",
                schemes.join(":// or ")
            )),
        })
    };
    let prefix = |text: &str| {
        let fits = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        match text.split('.').all(|word| !word.is_empty() && word.chars().all(fits)) {
            true => Ok(text.to_owned()),
            false => {
                Err("`bus_prefix` must be words of letters, digits, `-` and `_`, joined by dots"
                    .to_owned())
            }
        }
    };
    let variable = |name: &str| {
        Some((format!("AWS_{name}"), table.source.expand(&format!("${{AWS_{name}}}")).ok()?))
    };
    let aws = [
        "ACCESS_KEY_ID",
        "SECRET_ACCESS_KEY",
        "SESSION_TOKEN",
        "REGION",
        "DEFAULT_REGION",
        "ENDPOINT",
        "ENDPOINT_URL",
        "ENDPOINT_URL_S3",
    ];
    Ok(Services {
        board: url("board", &["postgres", "postgresql"])?,
        blobs: url("blobs", &["s3"])?,
        aws: aws.into_iter().filter_map(variable).collect(),
        bus: url("bus", &["nats", "tls"])?,
        bus_prefix: table.parsed("bus_prefix", prefix)?.unwrap_or("parlor".to_owned()),
    })
}
