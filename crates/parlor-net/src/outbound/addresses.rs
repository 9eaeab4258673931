//! Which addresses are on the public internet, and the exceptions that an operator may make.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

const fn v4(a: u8, b: u8, c: u8, d: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), prefix)
}

const fn v6(a: u16, b: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix)
}

const PRIVATE_V4: [Ipv4Net; 15] = [
    v4(0, 0, 0, 0, 8),
    v4(10, 0, 0, 0, 8),
    v4(100, 64, 0, 0, 10),
    v4(127, 0, 0, 0, 8),
    // A public number that Azure routes to the machine's own host.
    v4(168, 63, 129, 16, 32),
    v4(169, 254, 0, 0, 16),
    v4(172, 16, 0, 0, 12),
    v4(192, 0, 0, 0, 24),
    v4(192, 0, 2, 0, 24),
    v4(192, 88, 99, 0, 24),
    v4(192, 168, 0, 0, 16),
    v4(198, 18, 0, 0, 15),
    v4(198, 51, 100, 0, 24),
    v4(203, 0, 113, 0, 24),
    v4(224, 0, 0, 0, 3),
];
const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);
/// Tunnels, which may end anywhere, and documentation.
const PRIVATE_V6: [Ipv6Net; 4] =
    [v6(0x2001, 0, 23), v6(0x2001, 0xdb8, 32), v6(0x2002, 0, 16), v6(0x3fff, 0, 20)];
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);

pub(super) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !PRIVATE_V4.iter().any(|network| network.contains(&address)),
        IpAddr::V6(address) if NAT64.contains(&address) => {
            is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into())
        }
        IpAddr::V6(address) => {
            GLOBAL_V6.contains(&address)
                && !PRIVATE_V6.iter().any(|network| network.contains(&address))
        }
    }
}

/// A private place that a stranger's URL may name.
#[derive(Clone, Debug, PartialEq)]
pub enum Allowed {
    /// As the URL spells it, whatever it resolves to.
    Host { host: String, port: Option<u16> },
    /// By any name, on any port.
    Network(IpNet),
}

impl Allowed {
    pub(super) fn names(&self, given: &str, given_port: u16) -> bool {
        matches!(self, Self::Host { host, port }
            if host.eq_ignore_ascii_case(given.trim_end_matches('.'))
                && port.is_none_or(|port| port == given_port))
    }

    pub(super) fn covers(&self, address: IpAddr) -> bool {
        matches!(self, Self::Network(network) if network.contains(&address.to_canonical()))
    }
}

impl FromStr for Allowed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let single = text.trim_matches(['[', ']']).parse::<IpAddr>().map(IpNet::from);
        if let Some(network) = text.parse().ok().or(single.ok()) {
            return Ok(Self::Network(network));
        }
        if let Ok(address) = text.parse::<SocketAddr>() {
            return Ok(Self::Host { host: address.ip().to_string(), port: Some(address.port()) });
        }
        let (host, port) = match text.split_once(':') {
            Some((host, port)) => (host, port.parse().ok().map(Some)),
            None => (text, Some(None)),
        };
        match (url::Host::parse(host.trim_end_matches('.')), port) {
            (Ok(url::Host::Domain(host)), Some(port)) if !host.contains('*') => {
                Ok(Self::Host { host, port })
            }
            _ => Err("This must be a host, a host and port, or a network, such as \
                      \"hooks.internal\", \"127.0.0.1:8080\" or \"10.0.0.0/8\""
                .to_owned()),
        }
    }
}
