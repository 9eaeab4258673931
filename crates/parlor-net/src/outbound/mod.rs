//! Calling out: a [`Remote`] is an address that the operator configured, and the [`Guard`] stands
//! before every address that a stranger supplied.

mod addresses;
mod credentials;
mod dialer;
mod error;
mod guard;
mod oauth;
mod remote;
mod request;
mod response;
#[cfg(test)]
mod tests;

pub use addresses::Allowed;
pub use credentials::{Certificates, Credentials, Identity};
pub use dialer::Connection;
pub use error::{Error, ErrorKind};
pub use guard::Guard;
pub use oauth::OAuth;
pub use remote::Remote;
pub use request::Request;
pub use reqwest::{Method, StatusCode, header};
pub use response::Response;
pub(crate) use response::retry_after;
pub use url::Url;

pub use crate::sse_reader::Received as Event;

/// What decides whether two URLs are the same server. A WebSocket is on its HTTP server.
#[derive(PartialEq)]
struct Origin<'a> {
    scheme: &'a str,
    host: &'a str,
    port: u16,
}

impl<'a> Origin<'a> {
    fn of(url: &'a Url) -> Option<Self> {
        let (scheme, usual_port) = match url.scheme() {
            "http" | "ws" => ("http", 80),
            "https" | "wss" => ("https", 443),
            "amqp" => ("amqp", 5672),
            "amqps" => ("amqps", 5671),
            _ => return None,
        };
        let host = url.host_str()?.trim_matches(['[', ']']);
        Some(Self { scheme, host, port: url.port().unwrap_or(usual_port) })
    }

    fn required(url: &'a Url) -> Result<Self, Error> {
        Self::of(url).ok_or_else(|| {
            let scheme: String = url.scheme().chars().take(20).collect();
            Error::new(ErrorKind::Invalid, format!("Parlor cannot call a `{scheme}:` URL"))
        })
    }

    fn is_secure(&self) -> bool {
        self.scheme.ends_with('s')
    }
}

fn is_same_origin(one: &Url, other: &Url) -> bool {
    Origin::of(one).is_some_and(|origin| Some(origin) == Origin::of(other))
}

/// Whether the URL names this machine.
pub fn is_loopback(url: &Url) -> bool {
    Origin::of(url).is_some_and(|Origin { host, .. }| {
        host == "localhost" || host.parse().is_ok_and(|it: std::net::IpAddr| it.is_loopback())
    })
}

/// The part of a URL that is safe to show. A login, a path or a query may be a secret.
pub fn name(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let host: String = url.host_str().unwrap_or_default().chars().take(253).collect();
    format!("{}://{host}{port}", url.scheme())
}
