//! NLIP's keys: `kind = "nlip"`, and `amqp_listen` under `[server]`.

use std::net::SocketAddr;

use parlor_agents::{Kind, Stranger};

use super::keys::{Key, declare};
use super::reader::{Read, Table};
use super::{Error, remote, resolve};

pub(super) fn keys() -> Vec<Key> {
    declare! {
        /// The agent's address, over HTTP, WebSocket or AMQP.
        url: Text => Required,
        ..remote::credential_keys(),
    }
}

pub(super) fn agent(table: &Table<'_>, top: &Table<'_>) -> Result<Kind, Error> {
    let remote = remote::read(table, top, parlor_nlip::SCHEMES)?;
    Ok(Kind::Stranger(Stranger::new(parlor_nlip::Stranger(remote))))
}

/// An https `public_url` says nothing of this port, so it is no excuse.
pub(super) fn amqp_listen(server: &Table<'_>) -> Read<SocketAddr> {
    let may_leave = server.has("tls") || server.flag("insecure")? == Some(true);
    server.parsed("amqp_listen", |text| match resolve(text)? {
        address if may_leave || address.ip().is_loopback() => Ok(address),
        address => Err(format!(
            "Listening on {address} would serve plain AMQP beyond this machine. Under [server], \
             set `tls`, or `insecure = true`"
        )),
    })
}
