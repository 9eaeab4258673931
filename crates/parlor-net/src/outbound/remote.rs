//! An address that the operator configured, with the credentials for it.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::Method;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use url::Url;

use super::dialer::Dialer;
use super::guard::Screen;
use super::oauth::Token;
use super::{Connection, Credentials, Error, Guard, Request, is_same_origin, name};

/// Blanking anything shorter would garble ordinary words.
const SHORTEST_SECRET: usize = 6;

/// Its own origin gets the credentials. Any other gets none, and has to pass the guard.
#[derive(Clone)]
pub struct Remote(Arc<Inner>);

struct Inner {
    url: Url,
    login: Option<(String, String)>,
    credentials: Credentials,
    guard: Guard,
    dialer: Dialer,
    to_issuer: Dialer,
    token: Mutex<Option<Token>>,
    /// Lets one caller fetch a token for all.
    fetching: tokio::sync::Mutex<()>,
}

impl Remote {
    pub fn new(url: Url, credentials: Credentials, guard: Guard) -> Self {
        Self::behind(None, url, credentials, guard)
    }

    /// For a known stranger whose address was looked up, and so has to pass the guard itself.
    pub fn discovered(url: Url, credentials: Credentials, guard: Guard) -> Result<Self, Error> {
        Ok(Self::behind(guard.dialer(&url)?.screen.clone(), url, credentials, guard))
    }

    fn behind(
        screen: Option<Screen>,
        mut url: Url,
        mut credentials: Credentials,
        guard: Guard,
    ) -> Self {
        let login = take_login(&mut url);
        if let Some((user, password)) = &login {
            let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
            if let Ok(basic) = HeaderValue::try_from(basic) {
                credentials.headers.entry(AUTHORIZATION).or_insert(basic);
            }
        }
        credentials.headers.values_mut().for_each(|value| value.set_sensitive(true));
        Self(Arc::new(Inner {
            dialer: Dialer::new(credentials.ca.clone(), credentials.identity.clone(), screen),
            to_issuer: Dialer::new(credentials.ca.clone(), credentials.identity.clone(), None),
            guard: guard.trusting(&credentials.ca),
            token: Mutex::default(),
            fetching: tokio::sync::Mutex::default(),
            url,
            login,
            credentials,
        }))
    }

    /// It has no login, but its path or query may be a secret: show [`Self::name`] instead.
    pub fn url(&self) -> &Url {
        &self.0.url
    }

    pub fn name(&self) -> String {
        name(&self.0.url)
    }

    /// Appends to the path, and keeps the query.
    pub fn join(&self, path: &str) -> Url {
        let mut url = self.0.url.clone();
        let base = self.0.url.path().trim_end_matches('/');
        url.set_path(&format!("{base}/{}", path.trim_start_matches('/')));
        url
    }

    pub fn guard(&self) -> &Guard {
        &self.0.guard
    }

    pub fn is_own(&self, url: &Url) -> bool {
        is_same_origin(&self.0.url, url)
    }

    /// The user and password that the URL had.
    pub fn login(&self) -> Option<(String, String)> {
        self.0.login.clone()
    }

    pub fn request(&self, method: Method, url: Url) -> Request {
        Request::new(self.0.guard.clone(), Some(self.clone()), method, url)
    }

    pub fn get(&self, url: Url) -> Request {
        self.request(Method::GET, url)
    }

    pub fn post(&self, url: Url) -> Request {
        self.request(Method::POST, url)
    }

    /// The credentials that `url` may see, for a transport that makes its own requests.
    pub async fn headers(&self, url: &Url) -> Result<HeaderMap, Error> {
        if !self.is_own(url) {
            return Ok(HeaderMap::new());
        }
        let mut headers = self.0.credentials.headers.clone();
        crate::trace::add_to(&mut headers);
        if let Some(oauth) = &self.0.credentials.oauth {
            let _alone = self.0.fetching.lock().await;
            let fresh = self.token().clone().filter(|token| Instant::now() < token.renew_at);
            let token = match fresh {
                Some(token) => token,
                None => oauth.fetch(&self.0.to_issuer).await?,
            };
            headers.insert(AUTHORIZATION, token.header.clone());
            *self.token() = Some(token);
        }
        Ok(headers)
    }

    fn token(&self) -> MutexGuard<'_, Option<Token>> {
        self.0.token.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The next request gets a new OAuth token.
    pub async fn forget_token(&self) {
        let _alone = self.0.fetching.lock().await;
        *self.token() = None;
    }

    /// Says whether another try would carry another token.
    pub(super) fn token_was_refused(&self, sent: &HeaderMap) -> bool {
        self.token().take_if(|token| sent.get(AUTHORIZATION) == Some(&token.header));
        self.0.credentials.oauth.is_some()
    }

    pub(super) fn dialer(&self, url: &Url) -> Result<&Dialer, Error> {
        if self.is_own(url) { Ok(&self.0.dialer) } else { self.0.guard.dialer(url) }
    }

    pub fn tls(&self, url: &Url) -> Result<rustls::ClientConfig, Error> {
        self.dialer(url)?.tls()
    }

    /// A stream for WebSocket, HTTP/2 or AMQP, with TLS if the scheme asks for it.
    pub async fn connect(&self, url: &Url, alpn: &[&str]) -> Result<Connection, Error> {
        self.dialer(url)?.connect(url, alpn).await
    }

    /// Gets a token and connects, but sends no request.
    pub async fn reach(&self) -> Result<(), Error> {
        let url = &self.0.url;
        self.headers(url).await?;
        let has_proxy = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]
            .iter()
            .any(|name| std::env::var_os(name).is_some());
        if has_proxy && url.scheme() == "https" {
            // Only a request goes through the proxy.
            return self
                .request(Method::OPTIONS, url.clone())
                .no_redirects()
                .send()
                .await
                .map(drop);
        }
        self.connect(url, &[]).await.map(drop)
    }

    /// Peers quote what they were sent in their errors, which we store and show.
    pub fn redact(&self, text: &str) -> String {
        let Inner { url, login, credentials, .. } = &*self.0;
        let token = self.token().clone();
        let headers = credentials.headers.values().chain(token.as_ref().map(|token| &token.header));
        let in_headers = headers.filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        let mut secrets: Vec<String> = in_headers.map(str::to_owned).collect();
        secrets.extend(login.iter().map(|(_, password)| password.clone()));
        secrets.extend(credentials.oauth.iter().filter_map(|oauth| oauth.client_secret.clone()));
        secrets.extend(url.query_pairs().filter_map(|(name, value)| {
            let name = name.to_lowercase();
            let is_secret =
                ["key", "token", "secret", "sig", "code"].map(|word| name.contains(word));
            is_secret.contains(&true).then(|| value.into_owned())
        }));
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]"))
    }
}

fn take_login(url: &mut Url) -> Option<(String, String)> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let login = (decode(url.username()), decode(url.password().unwrap_or_default()));
    url.set_username("").and_then(|()| url.set_password(None)).ok()?;
    Some(login)
}

impl PartialEq for Remote {
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.0, &other.0);
        (&ours.url, &ours.login, &ours.credentials, &ours.guard)
            == (&theirs.url, &theirs.login, &theirs.credentials, &theirs.guard)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Remote").field(&self.name()).finish()
    }
}
