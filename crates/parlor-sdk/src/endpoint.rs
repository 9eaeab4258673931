//! Making one request to the hub.

use std::time::Duration;
use std::{env, fs};

use parlor_wire::ErrorBody;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Certificate, Method, RequestBuilder, Response, redirect};
use url::{Host, Url};

use crate::Error;
use crate::bus::Bus;
use crate::error::causes;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// What `PARLOR_CA` names is trusted in place of the system's authorities.
fn private_ca() -> Result<Option<Vec<Certificate>>, Error> {
    let Some(path) = env::var_os("PARLOR_CA").filter(|path| !path.is_empty()) else {
        return Ok(None);
    };
    let invalid = |why| Error::Invalid(format!("PARLOR_CA names {}, {why}.", path.display()));
    let pem = fs::read(&path).map_err(|error| invalid(format!("which cannot be read: {error}")))?;
    let found = Certificate::from_pem_bundle(&pem).ok().filter(|found| !found.is_empty());
    found.map(Some).ok_or_else(|| invalid("which holds no certificate in PEM".to_owned()))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        None => false,
    }
}

/// A hub's address and token, with a pool of connections to it.
#[derive(Clone)]
pub(crate) struct Endpoint {
    base: Url,
    authorization: HeaderValue,
    http: reqwest::Client,
    /// With one, nothing goes over HTTP.
    bus: Option<Bus>,
}

impl Endpoint {
    pub fn new(base: Url, token: &str) -> Result<Self, Error> {
        let mut authorization =
            HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| {
                Error::Invalid("The token has a control character. Copy it again.".into())
            })?;
        authorization.set_sensitive(true);
        let mut http = reqwest::Client::builder()
            .http1_only()
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(redirect::Policy::none());
        if base.scheme() != "https" {
            // Loading the system's certificates takes longer than a whole local request.
            http = http.tls_certs_only([]);
        } else if let Some(authorities) = private_ca()? {
            http = http.tls_certs_only(authorities);
        }
        if is_loopback(&base) {
            http = http.no_proxy();
        }
        let http = http.build().map_err(|error| {
            Error::Invalid(format!("Cannot set up a connection to {base}: {}.", root_cause(&error)))
        })?;
        Ok(Self { base, authorization, http, bus: None })
    }

    pub fn on_bus(url: &str, token: &str) -> Result<Self, Error> {
        let bus = Bus::new(url, token.trim())?;
        let base = Url::parse(bus.url()).map_err(|error| Error::Invalid(error.to_string()))?;
        Ok(Self { bus: Some(bus), ..Self::new(base, token)? })
    }

    pub fn bus(&self) -> Option<&Bus> {
        self.bus.as_ref()
    }

    pub fn url(&self) -> &str {
        self.base.as_str().trim_end_matches('/')
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.base == other.base && self.authorization == other.authorization
    }

    /// Each piece of `path` is escaped, so that an id cannot name another route.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            // These three would vanish from the path. Quoted, they are merely not found.
            let quoted = path.iter().map(|piece| match *piece {
                "" | "." | ".." => format!("{piece:?}"),
                _ => piece.replace(['\t', '\n', '\r'], " "),
            });
            segments.pop_if_empty().extend(["api", "v1"]).extend(quoted);
        }
        self.http.request(method, url).header(AUTHORIZATION, self.authorization.clone())
    }

    pub fn unreachable(&self, cause: impl Into<String>) -> Error {
        Error::Unreachable { url: self.url().to_owned(), cause: cause.into() }
    }

    pub fn broken(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let cause = root_cause(error);
        // The TLS library's own error is hidden inside an I/O error, and so only its words tell.
        if cause.starts_with("invalid peer certificate") {
            return Error::NoHub {
                reason: format!(
                    "{} showed an {cause}. If its CA is private, set PARLOR_CA to that file.",
                    self.url()
                ),
            };
        }
        self.unreachable(cause)
    }

    pub fn strange(&self, what: impl std::fmt::Display) -> Error {
        Error::Protocol(format!(
            "The reply from {} makes no sense: {what}. Check that it is a hub's URL.",
            self.url()
        ))
    }

    /// What a response that is not a success means.
    pub async fn failure(&self, response: Response) -> Error {
        let status = response.status();
        match response.json::<ErrorBody>().await {
            Ok(body) => Error::refused(body.error),
            // A proxy says this while the hub behind it is down.
            Err(_) if matches!(status.as_u16(), 502..=504) => self.unreachable(status.to_string()),
            Err(_) => self.strange(format_args!("HTTP {status}")),
        }
    }
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_cannot_name_another_route() {
        let hub = Endpoint::new(Url::parse("http://127.0.0.1:1/fleet/").unwrap(), "token").unwrap();
        let path = |id| {
            let request = hub.request(Method::GET, &["tasks", id, "why"]).build().unwrap();
            request.url().path().strip_prefix("/fleet/api/v1/").unwrap().to_owned()
        };
        assert_eq!(path("a/b?c"), "tasks/a%2Fb%3Fc/why");
        assert_eq!(path(".."), "tasks/%22..%22/why");
        assert_eq!(path(".\n."), "tasks/.%20./why");
    }
}
