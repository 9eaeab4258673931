//! `[auth.NAME]`.

use axum::http::HeaderName;
use parlor_board::words::clip;
use parlor_hub::{Authority, Issuer, Proof};
use parlor_net::outbound::Certificates;
use parlor_net::tls::ClientCa;

use super::keys::{Key, Spec, declare};
use super::reader::Table;
use super::{Error, access, values};

/// Their readers are given `[server]`.
pub(super) const KINDS: &[Spec<Proof>] = &[
    Spec { name: "oidc", about: "Tokens from an OpenID issuer.", keys: token_keys, read: token },
    Spec { name: "mtls", about: "Client certificates.", keys: certificate_keys, read: certificate },
    Spec { name: "proxy", about: "A name that a proxy gives.", keys: header_keys, read: header },
];

pub(super) fn keys() -> Vec<Key> {
    declare! {
        /// How a caller proves who it is.
        kind: Choice("kind", KINDS.iter().map(|kind| kind.name).collect()) => Required,
        /// Whom its subjects may call. By default, every agent that has a door.
        agents: Texts,
        /// The only subjects to let in. By default, any.
        subjects: Texts,
        /// Tasks that each subject may have open. By default, as in `[callers]`.
        open_tasks: Whole(1..=u64::MAX),
        /// What each subject may spend in a day, in UTC. By default, as in `[callers]`.
        daily: Keys(super::agents::daily_keys()),
    }
}

fn token_keys() -> Vec<Key> {
    declare! {
        /// Exactly as in a token's `iss`. It must be `https`, except on loopback.
        issuer: Text => Required,
        /// What a token's `aud` must include.
        audience: Text => Required,
        /// What its `scope` or `scp` must all include.
        scopes: Texts,
        /// Where the issuer's keys are. By default it is discovered.
        jwks_url: Text,
        /// A PEM file, for an issuer with a private CA.
        ca: Text,
    }
}

fn certificate_keys() -> Vec<Key> {
    declare! {
        /// A PEM file with the authority that signs callers' certificates.
        ca: Text => Required,
    }
}

fn header_keys() -> Vec<Key> {
    declare! {
        /// The header that holds the caller's name. It is believed only from `proxies`.
        header: Text => Required,
    }
}

pub(super) fn read(
    name: &str,
    table: &Table<'_>,
    server: &Table<'_>,
    agents: &[&str],
) -> Result<Authority, Error> {
    let given = table.text("kind")?;
    let spec = KINDS.iter().find(|kind| given.as_deref() == Some(kind.name));
    let spec = spec.ok_or_else(|| table.missing("kind", "\"oidc\""))?;
    let agents = table.list("agents", |agent| values::one_of("agent", agent, agents))?;
    if agents.as_ref().is_some_and(Vec::is_empty) {
        let message = "`agents` must name one; leave it out for every agent that has a door";
        return Err(table.error("agents", message));
    }
    Ok(Authority {
        name: name.to_owned(),
        proof: (spec.read)(table, server)?,
        agents: agents.unwrap_or_default(),
        subjects: table.texts("subjects")?,
        allowance: access::allowance(table)?,
    })
}

fn token(table: &Table<'_>, _: &Table<'_>) -> Result<Proof, Error> {
    let name = table.parsed("issuer", |text| Issuer::secure_url(text).map(|_| text.to_owned()))?;
    let audience = table.text("audience")?.filter(|audience| !audience.is_empty());
    let ca = values::file(table, Certificates::from_pem);
    Ok(Proof::Token(Issuer {
        name: name.ok_or_else(|| table.missing("issuer", "\"https://login.example.com\""))?,
        audience: audience.ok_or_else(|| table.missing("audience", "\"https://example.com\""))?,
        scopes: table.texts("scopes")?.unwrap_or_default(),
        jwks_url: table.parsed("jwks_url", Issuer::secure_url)?,
        ca: table.parsed("ca", ca)?.unwrap_or_default(),
    }))
}

fn certificate(table: &Table<'_>, server: &Table<'_>) -> Result<Proof, Error> {
    if !server.has("tls") {
        return Err(table.error("kind", "Client certificates need `tls` under [server]"));
    }
    let ca = table.parsed("ca", |path| ClientCa::read(&table.source.folder.join(path)))?;
    ca.map(Proof::Certificate).ok_or_else(|| table.missing("ca", "\"clients-ca.pem\""))
}

fn header(table: &Table<'_>, server: &Table<'_>) -> Result<Proof, Error> {
    if server.texts("proxies")?.is_none_or(|proxies| proxies.is_empty()) {
        let message = "Name the proxy under [server], such as `proxies = [\"127.0.0.1\"]`";
        return Err(table.error("kind", message));
    }
    let name = table.parsed("header", |name| {
        name.parse::<HeaderName>().map_err(|_| format!("`{}` cannot be a header", clip(name, 60)))
    })?;
    name.map(Proof::Header).ok_or_else(|| table.missing("header", "\"X-Forwarded-User\""))
}
