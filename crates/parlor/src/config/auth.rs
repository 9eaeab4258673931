//! `[auth.NAME]`.

use axum::http::HeaderName;
use parlor_board::words::clip;
use parlor_hub::{Authority, Issuer, Proof};
use parlor_net::outbound::Certificates;
use parlor_net::tls::ClientCa;

use super::reader::Table;
use super::{Error, access, values};

const COMMON: &[&str] = &["kind", "agents", "subjects", "open_tasks", "daily"];

type ReadProof = fn(&Table<'_>, &Table<'_>) -> Result<Proof, Error>;

const KINDS: [(&str, &[&str], ReadProof); 3] = [
    ("oidc", &["issuer", "audience", "scopes", "jwks_url", "ca"], token),
    ("mtls", &["ca"], certificate),
    ("proxy", &["header"], header),
];

pub(super) fn read(
    name: &str,
    table: &Table<'_>,
    server: &Table<'_>,
    agents: &[&str],
) -> Result<Authority, Error> {
    let given = table.parsed("kind", |it| values::one_of("kind", it, &KINDS.map(|it| it.0)))?;
    let (_, keys, proof) = KINDS
        .into_iter()
        .find(|(kind, ..)| given.as_deref() == Some(kind))
        .ok_or_else(|| table.missing("kind", "\"oidc\""))?;
    table.only(&[COMMON, keys].concat())?;
    let agents = table.list("agents", |agent| values::one_of("agent", agent, agents))?;
    if agents.as_ref().is_some_and(Vec::is_empty) {
        let message = "`agents` must name one; leave it out for every agent that has a door";
        return Err(table.error("agents", message));
    }
    Ok(Authority {
        name: name.to_owned(),
        proof: proof(table, server)?,
        agents: agents.unwrap_or_default(),
        subjects: table.texts("subjects")?,
        allowance: access::allowance(table)?,
    })
}

fn token(table: &Table<'_>, _: &Table<'_>) -> Result<Proof, Error> {
    let name = table.parsed("issuer", |text| Issuer::secure_url(text).map(|_| text.to_owned()))?;
    let audience = table.text("audience")?.filter(|audience| !audience.is_empty());
    let ca = |path: &str| {
        let pem = std::fs::read(table.source.folder.join(path));
        Certificates::from_pem(&pem.map_err(|why| format!("{path} cannot be read: {why}"))?)
    };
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
