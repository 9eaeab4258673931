//! What is known of a request before its body is read.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, header};

use crate::tls::Certificate;

/// All that can say who is asking.
#[derive(Clone, Default)]
pub struct Arrival {
    pub headers: HeaderMap,
    pub peer: Peer,
}

/// The other end of a connection. A listener adds it to each request's extensions.
#[derive(Clone, Debug, Default)]
pub struct Peer {
    pub address: Option<SocketAddr>,
    pub is_tls: bool,
    pub certificate: Option<Arc<Certificate>>,
}

impl Arrival {
    pub fn of(head: &Parts) -> Self {
        let peer = head.extensions.get::<Peer>().cloned().unwrap_or_default();
        Self { headers: head.headers.clone(), peer }
    }

    /// For a token that came some other way than in a header.
    #[must_use]
    pub fn with_token(mut self, token: &str) -> Self {
        let value = HeaderValue::try_from(format!("Bearer {token}"));
        let value = value.unwrap_or(HeaderValue::from_static("Bearer ?"));
        self.headers.insert(header::AUTHORIZATION, value);
        self
    }
}

impl<S: Sync> FromRequestParts<S> for Arrival {
    type Rejection = Infallible;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(head))
    }
}
