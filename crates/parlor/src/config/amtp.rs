//! Mail: `domain` and `dns` under `[server]`, `[peers.NAME]`, and `kind = "amtp"`.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use parlor_agents::{Kind, Stranger};
use parlor_amtp::{Address, Correspondent, Peer, Post};

use super::keys::{Key, declare};
use super::reader::Table;
use super::{Error, remote, values};

const WEEK: Duration = Duration::from_secs(7 * 86_400);

pub(super) fn agent_keys() -> Vec<Key> {
    declare! {
        /// Such as `facts@vendor.example`.
        address: Text => Required,
        /// Wait for a reply. Otherwise the task completes once the mail is delivered.
        reply: Flag => true,
        /// How long to try each delivery, and then to wait for each reply.
        patience: Span => "7d",
    }
}

pub(super) fn server_keys() -> Vec<Key> {
    declare! {
        /// What follows the `@` in agents' mail addresses. By default, the host of `public_url`.
        domain: Text,
        /// A name server's address, for finding mail gateways. By default, the system's.
        dns: Text,
    }
}

pub(super) fn peer_keys() -> Vec<Key> {
    declare! {
        /// What follows the `@` in its addresses.
        domain: Text => Required,
        /// The only caller that may send from that domain. By default, the table's name.
        caller: Text,
        /// Takes that domain's mail on trust, for agents that are `anonymous` too.
        anonymous: Flag => false,
        /// Its gateway, without `/v1/messages`. By default it is found in DNS.
        url: Text,
        ..remote::credential_keys(),
    }
}

pub(super) fn agent(table: &Table<'_>, _: &Table<'_>) -> Result<Kind, Error> {
    let address = table.parsed("address", str::parse)?;
    Ok(Kind::Stranger(Stranger::new(Correspondent {
        address: address.ok_or_else(|| table.missing("address", "\"facts@vendor.example\""))?,
        awaits_reply: table.flag("reply")?.unwrap_or(true),
        patience: table.duration("patience", Duration::from_secs(1))?.unwrap_or(WEEK),
    })))
}

pub(super) fn post(top: &Table<'_>) -> Result<Post, Error> {
    let server = top.table("server")?;
    let public_url = server.parsed("public_url", values::web_url)?;
    let public_host = public_url.and_then(|url| parlor_amtp::domain(url.domain()?).ok());
    let domain = server.parsed("domain", parlor_amtp::domain)?.or(public_host);
    let (mut peers, mut domains) = (Vec::new(), BTreeSet::new());
    for (name, table) in top.named_tables("peers")? {
        let peer = peer(name, &table, top)?;
        if !domains.insert(peer.domain.clone()) {
            return Err(table.error("domain", "Another peer has this domain"));
        }
        peers.push(peer);
    }
    for (_, table) in top.named_tables("agents")? {
        if table.text("kind")?.as_deref() == Some(parlor_amtp::NAME) {
            domains.extend(table.parsed("address", str::parse::<Address>)?.map(|it| it.domain));
        }
    }
    if domain.is_none() && !domains.is_empty() {
        let message = "Mail needs a domain to come from; set one under [server], such as `domain = \"example.com\"`";
        return Err(server.error("domain", message));
    }
    let domain = domain.unwrap_or("localhost".to_owned());
    let post = Post::new(domain, peers, server.parsed("dns", name_server)?, remote::guard(top)?);
    Ok(post.writing_to(domains))
}

fn name_server(text: &str) -> Result<SocketAddr, String> {
    let on_usual_port = text.parse().map(|address: IpAddr| SocketAddr::new(address, 53));
    let wrong = |_| "`dns` must be an IP address, with or without a port".to_owned();
    on_usual_port.or_else(|_| text.parse()).map_err(wrong)
}

fn peer(name: String, table: &Table<'_>, top: &Table<'_>) -> Result<Peer, Error> {
    let domain = table.parsed("domain", parlor_amtp::domain)?;
    let caller = match (table.flag("anonymous")?, table.text("caller")?) {
        (Some(true), Some(_)) => {
            return Err(table.error("caller", "A peer has a `caller` or is `anonymous`, not both"));
        }
        (Some(true), None) => None,
        (_, caller) => Some(caller.unwrap_or(name)),
    };
    Ok(Peer {
        domain: domain.ok_or_else(|| table.missing("domain", "\"vendor.example\""))?,
        caller,
        gateway: table.has("url").then(|| remote::read(table, top, remote::WEB)).transpose()?,
        credentials: remote::credentials(table)?,
    })
}
