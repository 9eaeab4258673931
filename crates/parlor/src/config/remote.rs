//! An address to call, with its credentials: the same keys wherever Parlor calls out.

use parlor_net::outbound::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use parlor_net::outbound::{Certificates, Credentials, Guard, Identity, OAuth, Remote};
use url::Url;

use super::reader::{Read, Table};
use super::{Error, values};

pub(super) const KEYS: &[&str] = &["url", "api_key", "api_key_header", "headers", "oauth", "tls"];
pub(super) const WEB: &[&str] = &["https", "http"];

pub(super) fn read(table: &Table<'_>, top: &Table<'_>, schemes: &[&str]) -> Result<Remote, Error> {
    optional(table, top, schemes)?.ok_or_else(|| missing_url(table))
}

pub(super) fn optional(table: &Table<'_>, top: &Table<'_>, schemes: &[&str]) -> Read<Remote> {
    // The message leaves the URL out, since it may hold a secret.
    let url = table.parsed("url", |text| {
        let url = Url::parse(text.trim()).ok();
        url.filter(|url| schemes.contains(&url.scheme()) && url.has_host()).ok_or_else(|| {
            format!("This must be a URL that begins with {}://", schemes.join(":// or "))
        })
    })?;
    match url {
        Some(url) => Ok(Some(Remote::new(url, credentials(table)?, guard(top)?))),
        None if KEYS.iter().any(|key| table.has(key)) => Err(missing_url(table)),
        None => Ok(None),
    }
}

fn missing_url(table: &Table<'_>) -> Error {
    table.missing("url", "\"https://example.com/\"")
}

pub(super) fn guard(top: &Table<'_>) -> Result<Guard, Error> {
    Ok(Guard::new(top.table("server")?.list("allow_private", str::parse)?.unwrap_or_default()))
}

pub(super) fn credentials(table: &Table<'_>) -> Result<Credentials, Error> {
    let (headers, oauth) = (headers(table)?, oauth(table)?);
    if oauth.is_some() && headers.contains_key(AUTHORIZATION) {
        let message =
            "`oauth` sets the Authorization header, which `api_key` or `headers` sets too";
        return Err(table.error("oauth", message));
    }
    let tls = table.table("tls")?;
    tls.only(&["ca", "cert", "key"])?;
    let ca = file(&tls, "ca", Certificates::from_pem)?.unwrap_or_default();
    let identity = match file(&tls, "cert", Certificates::from_pem)? {
        Some(chain) => Some(
            file(&tls, "key", |key| Identity::new(chain.clone(), key))?
                .ok_or_else(|| tls.missing("key", "\"key.pem\""))?,
        ),
        None if tls.has("key") => return Err(tls.missing("cert", "\"cert.pem\"")),
        None => None,
    };
    Ok(Credentials { headers, oauth, ca, identity })
}

fn file<T>(table: &Table<'_>, key: &str, parse: impl Fn(&[u8]) -> Result<T, String>) -> Read<T> {
    table.parsed(key, |path| {
        let bytes = std::fs::read(table.source.folder.join(path)).map_err(|why| why.to_string());
        bytes.and_then(|bytes| parse(&bytes)).map_err(|why| format!("Cannot use {path}: {why}"))
    })
}

fn headers(table: &Table<'_>) -> Result<HeaderMap, Error> {
    let header = |key: &str, name: &str, value: &str| {
        HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok()).ok_or_else(|| {
            let message = format!("The header {name:?} has a character that HTTP does not allow");
            table.error(key, &message)
        })
    };
    let fixed = table.map("headers")?;
    let mut headers = (fixed.iter().map(|(name, value)| header("headers", name, value)))
        .collect::<Result<HeaderMap, _>>()?;
    match (table.text("api_key")?.as_deref().map(str::trim), table.text("api_key_header")?) {
        (None, Some(_)) => return Err(table.missing("api_key", "\"${API_KEY}\"")),
        (None | Some(""), _) => {}
        (Some(key), Some(name)) => headers.extend([header("api_key", &name, key)?]),
        (Some(key), None) => {
            headers.extend([header("api_key", "Authorization", &format!("Bearer {key}"))?]);
        }
    }
    Ok(headers)
}

fn oauth(outer: &Table<'_>) -> Read<OAuth> {
    if !outer.has("oauth") {
        return Ok(None);
    }
    let table = outer.table("oauth")?;
    table.only(&["token_url", "client_id", "client_secret", "scope", "audience"])?;
    let token_url = table.parsed("token_url", values::web_url)?;
    Ok(Some(OAuth {
        token_url: token_url
            .ok_or_else(|| table.missing("token_url", "\"https://example.com/oauth/token\""))?,
        client_id: table
            .text("client_id")?
            .ok_or_else(|| table.missing("client_id", "\"parlor\""))?,
        client_secret: table.text("client_secret")?,
        scope: table.text("scope")?,
        audience: table.text("audience")?,
    }))
}
