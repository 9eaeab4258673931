//! Reading a response, within limits of size and time.

use std::fmt;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use url::Url;

use super::{Error, ErrorKind, Event, Remote, name};
use crate::body::size;
use crate::sse_reader::{self, ReadError};

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(86_400);
const EXCERPT: usize = 500;
/// A body that is read whole may take this many times the patience, however it trickles.
const WHOLE_BODY: u32 = 10;

pub struct Response {
    inner: reqwest::Response,
    patience: Duration,
    remote: Option<Remote>,
}

impl Response {
    pub(super) async fn to(
        request: reqwest::RequestBuilder,
        url: &Url,
        patience: Duration,
        remote: Option<Remote>,
    ) -> Result<Self, Error> {
        let sent = timeout(patience, request.send()).await;
        let inner = sent.map_err(|_| Error::silent(url, patience))?;
        Ok(Self { inner: inner.map_err(|error| Error::of_http(url, error))?, patience, remote })
    }

    pub fn status(&self) -> StatusCode {
        self.inner.status()
    }

    pub fn headers(&self) -> &HeaderMap {
        self.inner.headers()
    }

    /// Where it came from, after redirects.
    pub fn url(&self) -> &Url {
        self.inner.url()
    }

    /// In lower case, with no parameters. Empty if there is none.
    pub fn media_type(&self) -> String {
        crate::media::of_body(self.headers()).unwrap_or_default()
    }

    pub fn retry_after(&self) -> Option<Duration> {
        retry_after(self.headers().get(RETRY_AFTER)?.to_str().ok()?, SystemTime::now())
    }

    async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        let chunk = timeout(self.patience, self.inner.chunk()).await;
        let chunk = chunk.map_err(|_| Error::silent(self.url(), self.patience))?;
        chunk.map_err(|error| Error::of_http(self.url(), error))
    }

    /// Stops at the end, or once it has more than `limit`.
    async fn read_into(&mut self, bytes: &mut Vec<u8>, limit: usize) -> Result<(), Error> {
        let patience = self.patience.saturating_mul(WHOLE_BODY);
        let read = async {
            while bytes.len() <= limit
                && let Some(chunk) = self.chunk().await?
            {
                bytes.extend_from_slice(&chunk);
            }
            Ok(())
        };
        let outcome = timeout(patience, read).await;
        outcome.unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::Timeout, format!("{} replied too slowly", name(self.url()))))
        })
    }

    pub async fn bytes(mut self, limit: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        if self.inner.content_length().is_none_or(|length| length <= limit as u64) {
            self.read_into(&mut bytes, limit).await?;
            if bytes.len() <= limit {
                return Ok(bytes);
            }
        }
        Err(too_large("a reply", self.url(), limit))
    }

    pub async fn json<T: DeserializeOwned>(self, limit: usize) -> Result<T, Error> {
        let (from, remote) = (name(self.url()), self.remote.clone());
        crate::json::parse(&self.bytes(limit).await?).map_err(|error| {
            let why = redact(remote.as_ref(), error.to_string().trim_end_matches('.'));
            Error::new(ErrorKind::Malformed, format!("the reply of {from} cannot be read. {why}"))
        })
    }

    /// The start of the body on one line, to quote in an error.
    pub async fn excerpt(mut self) -> String {
        let mut bytes = Vec::new();
        self.patience = self.patience.min(Duration::from_secs(2));
        // Whatever arrived is worth quoting. The margin keeps a long secret whole, to be found.
        let _ = self.read_into(&mut bytes, 16 << 10).await;
        let text = redact(self.remote.as_ref(), &String::from_utf8_lossy(&bytes));
        let text =
            page_title(&text).map_or(text.clone(), |title| format!("a web page, \"{title}\""));
        let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
        let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        match line.char_indices().nth(EXCERPT) {
            Some((end, _)) => format!("{}…", &line[..end]),
            None => line,
        }
    }

    pub fn stream(self) -> BoxStream<'static, Result<Bytes, Error>> {
        let next =
            |mut this: Self| async move { Ok(this.chunk().await?.map(|chunk| (chunk, this))) };
        stream::try_unfold(self, next).fuse().boxed()
    }

    /// The body as server-sent events, each of up to `limit` bytes.
    pub fn events(self, limit: usize) -> BoxStream<'static, Result<Event, Error>> {
        let url = self.url().clone();
        let events = sse_reader::read(self.stream(), limit).map_err(move |error| match error {
            ReadError::TooLarge(limit) => too_large("an event", &url, limit),
            ReadError::Source(error) => error,
        });
        events.fuse().boxed()
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", self.status(), name(self.url()))
    }
}

fn redact(remote: Option<&Remote>, text: &str) -> String {
    remote.map_or_else(|| text.to_owned(), |remote| remote.redact(text))
}

fn too_large(what: &str, url: &Url, limit: usize) -> Error {
    let message = format!("{} sent {what} larger than the limit of {}", name(url), size(limit));
    Error::new(ErrorKind::TooLarge, message)
}

/// Seconds, or a date.
pub(crate) fn retry_after(value: &str, now: SystemTime) -> Option<Duration> {
    let wait = match value.trim().parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => {
            Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
        }
        _ => httpdate::parse_http_date(value).ok()?.duration_since(now).unwrap_or_default(),
    };
    Some(wait.min(LONGEST_RETRY_AFTER))
}

/// An error page's markup would bury what is said after it.
fn page_title(body: &str) -> Option<&str> {
    let (_, rest) = body.trim_start().strip_prefix('<')?.split_once("<title>")?;
    Some(rest.split_once("</title>")?.0.trim())
}
