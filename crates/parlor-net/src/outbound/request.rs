//! One HTTP request, with its redirects.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Method, StatusCode};
use serde::Serialize;
use url::Url;

use super::{Error, ErrorKind, Guard, Remote, Response, is_same_origin, name};

const MOST_REDIRECTS: usize = 5;

#[derive(Clone)]
#[must_use]
pub struct Request {
    guard: Guard,
    remote: Option<Remote>,
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Option<Bytes>,
    patience: Duration,
    follows_redirects: bool,
    /// A mistake in building it, reported when it is sent.
    fault: Option<&'static str>,
}

impl Request {
    pub(super) fn new(guard: Guard, remote: Option<Remote>, method: Method, url: Url) -> Self {
        Self {
            guard,
            remote,
            method,
            url,
            headers: HeaderMap::new(),
            body: None,
            patience: Duration::from_secs(60),
            follows_redirects: true,
            fault: None,
        }
    }

    pub fn header(
        mut self,
        name: impl TryInto<HeaderName>,
        value: impl TryInto<HeaderValue>,
    ) -> Self {
        match (name.try_into(), value.try_into()) {
            (Ok(name), Ok(value)) => drop(self.headers.insert(name, value)),
            _ => self.fault = Some("a header has a character that HTTP does not allow"),
        }
        self
    }

    pub fn headers(mut self, headers: HeaderMap) -> Self {
        self.headers.extend(headers);
        self
    }

    pub fn body(mut self, body: impl Into<Bytes>) -> Self {
        self.body = Some(body.into());
        self
    }

    pub fn json(mut self, body: &(impl Serialize + ?Sized)) -> Self {
        self.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        match serde_json::to_vec(body) {
            Ok(body) => self.body(body),
            Err(_) => Self { fault: Some("the body cannot be written as JSON"), ..self },
        }
    }

    /// How long to wait for the response to begin, and then for each piece of it.
    pub fn timeout(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    pub fn no_redirects(self) -> Self {
        Self { follows_redirects: false, ..self }
    }

    /// Any status is a response. So is a redirect that may not be followed.
    // Boxed, so that the binary holds this code once and not once for each crate.
    pub fn send(self) -> BoxFuture<'static, Result<Response, Error>> {
        Box::pin(self.follow_redirects())
    }

    async fn follow_redirects(mut self) -> Result<Response, Error> {
        if let Some(fault) = self.fault {
            return Err(Error::new(ErrorKind::Invalid, fault));
        }
        for _ in 0..=MOST_REDIRECTS {
            let response = self.send_here().await?;
            let Some(next) = self.redirect(&response) else { return Ok(response) };
            if !is_same_origin(&self.url, &next) {
                let accept = self.headers.remove(ACCEPT).map(|accept| (ACCEPT, accept));
                self.headers = accept.into_iter().collect();
                // Once a third party chooses the address, our credentials are not its to direct.
                self.remote = self.remote.filter(|remote| !remote.is_own(&next));
            }
            self.url = next;
        }
        let message = format!("{} redirected more than {MOST_REDIRECTS} times", name(&self.url));
        Err(Error::new(ErrorKind::Malformed, message))
    }

    async fn send_here(&self) -> Result<Response, Error> {
        let Some(remote) = self.remote.as_ref().filter(|remote| remote.is_own(&self.url)) else {
            let client = self.guard.dialer(&self.url)?.http(&self.url)?;
            return self.send_with(&client, HeaderMap::new()).await;
        };
        let client = remote.dialer(&self.url)?.http(&self.url)?;
        let credentials = remote.headers(&self.url).await?;
        let response = self.send_with(&client, credentials.clone()).await?;
        if response.status() == StatusCode::UNAUTHORIZED && remote.token_was_refused(&credentials) {
            return self.send_with(&client, remote.headers(&self.url).await?).await;
        }
        Ok(response)
    }

    async fn send_with(
        &self,
        client: &reqwest::Client,
        credentials: HeaderMap,
    ) -> Result<Response, Error> {
        let mut request = (client.request(self.method.clone(), self.url.clone()))
            .headers(self.headers.clone())
            .headers(credentials);
        if let Some(body) = &self.body {
            request = request.body(body.clone());
        }
        Response::to(request, &self.url, self.patience, self.remote.clone()).await
    }

    fn redirect(&self, response: &Response) -> Option<Url> {
        let location = response.headers().get(LOCATION).filter(|_| self.follows_redirects)?;
        let next = self.url.join(location.to_str().ok()?).ok()?;
        let is_read = [Method::GET, Method::HEAD].contains(&self.method);
        let keeps_tls = next.scheme() == "https" || next.scheme() == self.url.scheme();
        let may_follow = match response.status().as_u16() {
            301..=303 => is_read,
            307 | 308 => is_read || is_same_origin(&self.url, &next),
            _ => false,
        };
        (may_follow && keeps_tls).then_some(next)
    }
}
