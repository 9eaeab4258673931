//! What a credential is good for, and for how long.

use std::net::IpAddr;
use std::time::Duration;

use http::HeaderMap;
use parlor_board::{Actor, Fingerprint, Refusal, RefusalKind, Terms, Timestamp, Trace};
use tokio_util::sync::CancellationToken;

use crate::time;

/// A timer stands still while the machine sleeps, so the clock is read again this often.
const GLANCE: Duration = Duration::from_secs(60);

/// The default has no limits, and never lapses.
#[derive(Clone, Default)]
pub(crate) struct Pass {
    pub(super) key: Option<Fingerprint>,
    pub(super) revoked: Option<CancellationToken>,
    pub(super) expires_at: Option<Timestamp>,
    /// What its requests and streams count against.
    pub(super) meter: Option<Metered>,
    pub terms: Terms,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Metered {
    Caller(Actor),
    /// For callers with no name.
    Address(Option<IpAddr>),
}

impl Pass {
    pub fn check(&self) -> Result<(), Refusal> {
        let message = if self.revoked.as_ref().is_some_and(CancellationToken::is_cancelled) {
            "The credential has been revoked."
        } else if self.expires_at.is_some_and(|time| time <= time::now()) {
            "The credential has expired."
        } else {
            return Ok(());
        };
        Err(RefusalKind::Forbidden.because(message))
    }

    pub async fn lapsed(&self) -> Refusal {
        let Some(revoked) = &self.revoked else { return std::future::pending().await };
        loop {
            if let Err(refusal) = self.check() {
                return refusal;
            }
            let left = self.expires_at.map_or(GLANCE, |time| time.since(time::now()).min(GLANCE));
            let _ = tokio::time::timeout(left, revoked.cancelled()).await;
        }
    }

    /// Gives up on `work` if the pass lapses first.
    pub async fn during<T>(
        &self,
        work: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        tokio::select! {
            biased;
            refusal = self.lapsed() => Err(refusal),
            outcome = work => outcome,
        }
    }
}

pub(super) fn trace_in(headers: &HeaderMap) -> Option<Trace> {
    Trace::parse(headers.get("traceparent")?.to_str().ok()?)
}
