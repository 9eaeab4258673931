//! An address to call, with its credentials: the same keys wherever Parlor calls out.

use parlor_net::outbound::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use parlor_net::outbound::{Certificates, Credentials, Guard, Identity, OAuth, Remote};
use url::Url;

use super::keys::{Key, declare};
use super::reader::{Read, Table};
use super::{Error, values};

pub(super) const WEB: &[&str] = &["https", "http"];

pub(super) fn credential_keys() -> Vec<Key> {
    let oauth = declare! {
        /// Where tokens come from.
        token_url: Text => Required,
        /// Who Parlor is there.
        client_id: Text => Required,
        /// Its secret.
        client_secret: Text,
        /// The scopes to ask for, with spaces between.
        scope: Text,
        /// The audience to ask for.
        audience: Text,
    };
    let tls = declare! {
        /// A PEM file of authorities to trust beside the system's.
        ca: Text,
        /// A PEM file with a client certificate.
        cert: Text,
        /// A PEM file with that certificate's private key.
        key: Text,
    };
    declare! {
        /// Sent as `Authorization: Bearer KEY`. An empty one is not sent.
        api_key: Text,
        /// Sends `api_key` as it is in this header instead, such as `X-API-Key`.
        api_key_header: Text,
        /// Fixed headers.
        headers: Map,
        /// OAuth 2 client credentials.
        oauth: Keys(oauth),
        /// Certificates for calling out.
        tls: Keys(tls),
    }
}

pub(super) fn read(table: &Table<'_>, top: &Table<'_>, schemes: &[&str]) -> Result<Remote, Error> {
    // The message leaves the URL out, since it may hold a secret.
    let url = table.parsed("url", |text| {
        let url = Url::parse(text.trim()).ok();
        url.filter(|url| schemes.contains(&url.scheme()) && url.has_host()).ok_or_else(|| {
            format!("This must be a URL that begins with {}://", schemes.join(":// or "))
        })
    })?;
    let url = url.ok_or_else(|| table.missing("url", "\"https://example.com/\""))?;
    Ok(Remote::new(url, credentials(table)?, guard(top)?))
}

/// For a table that has `command` in place of `url`.
pub(super) fn expect_none(table: &Table<'_>) -> Result<(), Error> {
    let mut names = ["url"].into_iter().chain(credential_keys().into_iter().map(|key| key.name));
    names.find(|name| table.has(name)).map_or(Ok(()), |name| {
        let words =
            format!("`{name}` cannot go with `command`; give a program its secrets in `env`");
        Err(table.error(name, &words))
    })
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
    let ca = tls.parsed("ca", values::file(&tls, Certificates::from_pem))?.unwrap_or_default();
    let identity = match tls.parsed("cert", values::file(&tls, Certificates::from_pem))? {
        Some(chain) => Some(
            tls.parsed("key", values::file(&tls, |key| Identity::new(chain.clone(), key)))?
                .ok_or_else(|| tls.missing("key", "\"key.pem\""))?,
        ),
        None if tls.has("key") => return Err(tls.missing("cert", "\"cert.pem\"")),
        None => None,
    };
    Ok(Credentials { headers, oauth, ca, identity })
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
