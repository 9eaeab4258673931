//! Why a call failed, in words that hold no secret.

use url::Url;

use super::name;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    /// The guard refused the address.
    Forbidden,
    /// The request cannot be made as it is.
    Invalid,
    /// The token endpoint refused our credentials.
    Credentials,
    /// No connection was made.
    Unreachable,
    Timeout,
    /// The connection broke after it was made.
    Cut,
    TooLarge,
    /// The reply is not what was asked for.
    Malformed,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// Otherwise the peer may have acted on the request.
    pub fn never_sent(&self) -> bool {
        use ErrorKind::*;
        matches!(self.kind, Forbidden | Invalid | Credentials | Unreachable)
    }

    /// The same call may work later with no change on our side.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Unreachable | ErrorKind::Timeout | ErrorKind::Cut)
    }

    pub(super) fn unreachable(url: &Url, why: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Unreachable, format!("{} cannot be reached: {why}", name(url)))
    }

    pub(super) fn silent(url: &Url, patience: std::time::Duration) -> Self {
        let patience = humantime::format_duration(patience);
        Self::new(ErrorKind::Timeout, format!("{} sent nothing for {patience}", name(url)))
    }

    pub(super) fn of_http(url: &Url, error: reqwest::Error) -> Self {
        let error = error.without_url();
        let first: &dyn std::error::Error = &error;
        let root = std::iter::successors(Some(first), |cause| (*cause).source()).last();
        let root = root.unwrap_or(first);
        // The guard's refusal comes up through the resolver.
        if let Some(ours) = root.downcast_ref::<Self>() {
            return ours.clone();
        }
        if error.is_connect() {
            Self::unreachable(url, root)
        } else if error.is_builder() {
            Self::new(ErrorKind::Invalid, format!("{} cannot be called: {root}", name(url)))
        } else {
            Self::new(ErrorKind::Cut, format!("the connection to {} broke: {root}", name(url)))
        }
    }
}
