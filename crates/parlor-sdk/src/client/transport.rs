//! Requests that ride out an outage.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep_until, timeout};

use crate::endpoint::Endpoint;
use crate::locator::Locator;
use crate::{Error, lock};

/// How long the hub may say nothing before the connection is taken for dead.
pub(super) const SILENCE: Duration = Duration::from_secs(30);
/// A hub that is there, and for this long cannot store anything, has a reason that its user must hear.
const LASTING_REFUSAL: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Transport {
    locator: Locator,
    endpoint: Mutex<Endpoint>,
    patience: Duration,
    /// Until the hub has been there once, its absence is a mistake and not an outage.
    was_reached: AtomicBool,
}

/// A run of failures.
#[derive(Debug)]
pub(super) struct Outage {
    began: Instant,
    pub next_try: Instant,
}

impl Transport {
    pub fn new(locator: Locator, endpoint: Endpoint, patience: Duration) -> Self {
        let endpoint = Mutex::new(endpoint);
        Self { locator, endpoint, patience, was_reached: AtomicBool::new(false) }
    }

    pub fn endpoint(&self) -> Endpoint {
        lock(&self.endpoint).clone()
    }

    pub fn note_reached(&self) {
        self.was_reached.store(true, Ordering::Relaxed);
    }

    /// Says whether the hub is now somewhere other than `tried`, or has another token.
    fn has_moved(&self, tried: &Endpoint) -> bool {
        let Some(found) = self.locator.locate().ok().filter(|found| !found.is_same(tried)) else {
            return false;
        };
        *lock(&self.endpoint) = found;
        true
    }

    /// Plans another try, unless the error is one to give up on.
    pub fn tolerates(&self, error: &Error, outage: &mut Option<Outage>) -> bool {
        let now = Instant::now();
        let outage = outage.get_or_insert(Outage { began: now, next_try: now });
        let lasted = now - outage.began;
        outage.next_try = now + (lasted / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        error.is_outage() && self.was_reached.load(Ordering::Relaxed) && lasted < self.patience
    }

    pub async fn persist<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut outage = None;
        loop {
            match attempt().await {
                Err(error) if self.tolerates(&error, &mut outage) => pause(&outage).await,
                outcome => return outcome,
            }
        }
    }

    /// Sends a request that the hub acts on at most once, and gives its successful response.
    pub async fn open<F>(&self, build: impl Fn(Endpoint) -> F) -> Result<Response, Error>
    where
        F: Future<Output = Result<RequestBuilder, Error>>,
    {
        loop {
            let endpoint = self.endpoint();
            let (error, had_no_effect) = match build(endpoint.clone()).await?.send().await {
                Err(error) if error.is_connect() => (endpoint.broken(&error), true),
                Err(error) => {
                    self.note_reached();
                    (endpoint.broken(&error), false)
                }
                Ok(response) if response.status().is_success() => {
                    self.note_reached();
                    return Ok(response);
                }
                Ok(response) => {
                    let error = endpoint.failure(response).await;
                    if error.code().is_some() {
                        self.note_reached();
                    }
                    let is_stranger = error.code() == Some("unauthorized");
                    (error, is_stranger)
                }
            };
            if !(had_no_effect && self.has_moved(&endpoint)) {
                return Err(error);
            }
        }
    }

    pub async fn open_get(
        &self,
        path: &[&str],
        query: &(impl Serialize + ?Sized),
    ) -> Result<Response, Error> {
        let build = |hub: Endpoint| async move { Ok(hub.request(Method::GET, path).query(query)) };
        self.promptly(self.open(build)).await
    }

    pub async fn promptly<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        timeout(SILENCE, work).await.unwrap_or_else(|_| Err(self.silent()))
    }

    pub fn silent(&self) -> Error {
        self.endpoint().unreachable(format!("it said nothing for {} seconds", SILENCE.as_secs()))
    }

    pub async fn chunk(&self, response: &mut Response) -> Result<Option<bytes::Bytes>, Error> {
        let chunk =
            async { response.chunk().await.map_err(|error| self.endpoint().broken(&error)) };
        self.promptly(chunk).await
    }

    pub async fn json<T: DeserializeOwned>(&self, mut response: Response) -> Result<T, Error> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk(&mut response).await? {
            body.extend_from_slice(&chunk);
        }
        self.parse(&body)
    }

    pub fn parse<T: DeserializeOwned>(&self, json: &[u8]) -> Result<T, Error> {
        serde_json::from_slice(json).map_err(|error| self.endpoint().strange(error))
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &impl Serialize,
    ) -> Result<T, Error> {
        self.persist(|| async { self.json(self.open_get(path, query).await?).await }).await
    }

    /// For a request that carries a key, and so is safe to repeat.
    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &impl Serialize,
    ) -> Result<T, Error> {
        let (mut outage, mut first_refused) = (None, None);
        loop {
            let error = match self.promptly(self.post_once(path, Some(body))).await {
                Err(error) => error,
                done => return done,
            };
            first_refused = error.code().and(first_refused.or(Some(Instant::now())));
            let is_lasting = first_refused.is_some_and(|first| first.elapsed() > LASTING_REFUSAL);
            if is_lasting || !self.tolerates(&error, &mut outage) {
                return Err(error);
            }
            pause(&outage).await;
        }
    }

    /// It has no time limit, since giving up would leave the outcome unknown.
    pub async fn post_once<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: Option<&impl Serialize>,
    ) -> Result<T, Error> {
        let build = |hub: Endpoint| async move {
            Ok(body.into_iter().fold(hub.request(Method::POST, path), RequestBuilder::json))
        };
        self.json(self.open(build).await?).await
    }
}

pub(super) async fn pause(outage: &Option<Outage>) {
    if let Some(outage) = outage {
        sleep_until(outage.next_try).await;
    }
}
