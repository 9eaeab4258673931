//! Finding the hub, and making one request to it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs};

use parlor_wire::{ErrorBody, HubFile};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Certificate, Method, RequestBuilder, Response, redirect};
use url::{Host, Url};

use crate::Error;
use crate::bus::Bus;
use crate::error::causes;

const HUB_FILE: &str = ".parlor/hub.json";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Knows where to look for the hub, and can look again.
#[derive(Clone, Default)]
pub(crate) struct Locator {
    url: Option<String>,
    token: Option<String>,
    /// Where the search for the hub's file begins. Inside a turn there is no search.
    folder: Option<PathBuf>,
    /// Kept, so that a hub further up is not taken for ours while ours restarts.
    found: OnceLock<PathBuf>,
}

impl Locator {
    pub fn new(url: Option<String>, token: Option<String>) -> Self {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        Self {
            url: url.or_else(|| variable("PARLOR_URL")),
            token: token.or_else(|| variable("PARLOR_TOKEN")),
            folder: env::current_dir().ok().filter(|_| variable("PARLOR_TASK").is_none()),
            found: OnceLock::new(),
        }
    }

    pub fn is_bus(&self) -> bool {
        let scheme = self.url.as_ref().and_then(|url| Some(url.trim().split_once(':')?.0));
        scheme.is_some_and(|scheme| ["nats", "tls"].contains(&&*scheme.to_ascii_lowercase()))
    }

    pub fn locate(&self) -> Result<Endpoint, Error> {
        let Some(url) = &self.url else {
            let file = self.read_file()?;
            let url = file.local.as_ref().unwrap_or(&file.url);
            return Endpoint::new(parse(url)?, self.token.as_ref().unwrap_or(&file.token));
        };
        if self.is_bus() {
            let advice =
                || Error::Invalid("A worker on NATS needs a token. Set PARLOR_TOKEN.".into());
            return Endpoint::on_bus(url, self.token.as_ref().ok_or_else(advice)?);
        }
        let base = parse(url)?;
        let is_same_hub = |file: &HubFile| parse(&file.url).is_ok_and(|url| url == base);
        let from_file = || self.read_file().ok().filter(is_same_hub).map(|file| file.token);
        let token = self.token.clone().or_else(from_file).ok_or_else(|| Error::NoHub {
            reason: format!("there is no token for {url}. Set PARLOR_TOKEN."),
        })?;
        Endpoint::new(base, &token)
    }

    fn read_file(&self) -> Result<HubFile, Error> {
        let no_hub = |reason| Error::NoHub { reason };
        let advice = "Start one with `parlor up`, or set PARLOR_URL and PARLOR_TOKEN.";
        let folder = self.folder.as_deref().ok_or_else(|| {
            no_hub("PARLOR_URL is not set, and a turn never reads the hub's file. Set it.".into())
        })?;
        let path = self.found.get().cloned().or_else(|| search(folder)).ok_or_else(|| {
            no_hub(format!("there is no {HUB_FILE} in {} or above it. {advice}", folder.display()))
        })?;
        let path = self.found.get_or_init(|| path);
        let unreadable =
            |why| no_hub(format!("{} cannot be read: {why}. {advice}", path.display()));
        let bytes = fs::read(path).map_err(|error| unreadable(error.to_string()))?;
        serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string()))
    }
}

fn search(folder: &Path) -> Option<PathBuf> {
    folder.ancestors().map(|folder| folder.join(HUB_FILE)).find(|path| path.exists())
}

fn parse(url: &str) -> Result<Url, Error> {
    let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    parsed.ok_or_else(|| {
        Error::Invalid(format!(
            "{url:?} is not a hub's URL. Give one such as http://127.0.0.1:7410."
        ))
    })
}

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
    fn new(base: Url, token: &str) -> Result<Self, Error> {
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

    fn on_bus(url: &str, token: &str) -> Result<Self, Error> {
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

    fn write_hub_file(folder: &Path, port: u16) {
        fs::create_dir_all(folder.join(".parlor")).unwrap();
        let json = format!(r#"{{"url": "http://127.0.0.1:{port}", "token": "secret"}}"#);
        fs::write(folder.join(HUB_FILE), json).unwrap();
    }

    fn locator(folder: &Path, url: Option<&str>) -> Locator {
        Locator { url: url.map(Into::into), folder: Some(folder.into()), ..Locator::default() }
    }

    #[test]
    fn the_nearest_file_is_read_again_and_never_swapped_for_one_further_up() {
        let outer = tempfile::tempdir().unwrap();
        let inner = outer.path().join("inner");
        write_hub_file(outer.path(), 1);
        write_hub_file(&inner, 2);
        let locator = locator(&inner.join("deep/down"), None);
        assert_eq!(locator.locate().unwrap().url(), "http://127.0.0.1:2");
        fs::remove_file(inner.join(HUB_FILE)).unwrap();
        assert!(matches!(locator.locate(), Err(Error::NoHub { .. })));
        write_hub_file(&inner, 3);
        assert_eq!(locator.locate().unwrap().url(), "http://127.0.0.1:3");
    }

    #[test]
    fn the_files_token_goes_only_to_the_files_url() {
        let folder = tempfile::tempdir().unwrap();
        write_hub_file(folder.path(), 1);
        let locate = |url| locator(folder.path(), Some(url)).locate();
        assert_eq!(locate("http://127.0.0.1:1/").unwrap().authorization, "Bearer secret");
        assert!(matches!(locate("http://127.0.0.1:2"), Err(Error::NoHub { .. })));
        assert!(matches!(locate("127.0.0.1:1"), Err(Error::Invalid(_))));
    }

    #[test]
    fn an_id_cannot_name_another_route() {
        let hub = Endpoint::new(parse("http://127.0.0.1:1/fleet/").unwrap(), "token").unwrap();
        let path = |id| {
            let request = hub.request(Method::GET, &["tasks", id, "why"]).build().unwrap();
            request.url().path().strip_prefix("/fleet/api/v1/").unwrap().to_owned()
        };
        assert_eq!(path("a/b?c"), "tasks/a%2Fb%3Fc/why");
        assert_eq!(path(".."), "tasks/%22..%22/why");
        assert_eq!(path(".\n."), "tasks/.%20./why");
    }
}
