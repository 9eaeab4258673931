//! Callers that someone else vouches for: a proxy, a token's issuer or a certificate's signer.

use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use futures_util::future::BoxFuture;
use parlor_board::Timestamp;
use parlor_board::words::clip;
use parlor_net::Arrival;
use tokio_util::sync::CancellationToken;

use super::oidc::{self, SigningKeys};
use super::{Authority, Caller, Denied, Pass, Proof};
use crate::{Hub, lock};

pub(super) const NOT_VALID: &str = "The token is not valid on this hub.";
/// OpenID's own limit. A caller's name is part of an index, whose entries must stay short.
const SUBJECT_BYTES: usize = 255;

#[derive(Default)]
pub(super) struct Authorities(Mutex<Arc<[Arc<InForce>]>>);

struct InForce {
    authority: Authority,
    keys: SigningKeys,
    /// Its table has changed or gone, so its callers must be let in afresh.
    withdrawn: CancellationToken,
}

impl Authorities {
    pub fn adopt(&self, wanted: &[Authority]) {
        let mut current = lock(&self.0);
        for old in current.iter().filter(|old| !wanted.contains(&old.authority)) {
            old.withdrawn.cancel();
        }
        let in_force = |authority: &Authority| {
            current.iter().find(|old| old.authority == *authority).cloned().unwrap_or_else(|| {
                let (keys, withdrawn) = Default::default();
                Arc::new(InForce { authority: authority.clone(), keys, withdrawn })
            })
        };
        *current = wanted.iter().map(in_force).collect();
    }
}

/// Several tables may share one proof, each for its own subjects. The first that agrees counts.
fn best(verdicts: impl Iterator<Item = Result<Caller, Denied>>) -> Result<Option<Caller>, Denied> {
    verdicts.min_by_key(Result::is_err).transpose()
}

impl Hub {
    /// A proxy comes first, since it may pass on an `Authorization` that was meant for itself.
    pub(super) async fn vouched_for(
        &self,
        arrival: &Arrival,
        token: Result<Option<&str>, Denied>,
    ) -> Result<Option<Caller>, Denied> {
        let all = lock(&self.0.gate.authorities.0).clone();
        if let Some(caller) = best(all.iter().filter_map(|it| self.named_by_proxy(it, arrival)))? {
            return Ok(Some(caller));
        }
        if let Some(token) = token? {
            return self.named_by_token(&all, token).await.map(Some);
        }
        let Some(certificate) = &arrival.peer.certificate else { return Ok(None) };
        let proof = Proof::Certificate(certificate.signed_by.clone());
        let end = certificate.expires_at.duration_since(UNIX_EPOCH).unwrap_or_default();
        let signers = all.iter().filter(|it| it.authority.proof == proof);
        let verdicts =
            signers.map(|it| self.subject(it, &certificate.subject, Some(Timestamp(0) + end)));
        let untrusted =
            || Denied::unknown("The certificate's signer is no longer trusted; connect again.");
        best(verdicts)?.ok_or_else(untrusted).map(Some)
    }

    fn named_by_proxy(&self, proxy: &InForce, arrival: &Arrival) -> Option<Result<Caller, Denied>> {
        let Proof::Header(name) = &proxy.authority.proof else { return None };
        arrival.peer.address.filter(|it| self.fleet().edge.is_proxy(it.ip()))?;
        match arrival.headers.get_all(name).iter().collect::<Vec<_>>()[..] {
            [] => None,
            [value] => Some(self.subject(
                proxy,
                str::from_utf8(value.as_bytes()).unwrap_or_default(),
                None,
            )),
            // The proxy has added its own to one that the client sent.
            _ => Some(Err(Denied::unknown(format!("`{name}` came more than once.")))),
        }
    }

    /// Boxed, or every request's future would have room for fetching an issuer's keys.
    fn named_by_token<'a>(
        &'a self,
        all: &'a [Arc<InForce>],
        token: &'a str,
    ) -> BoxFuture<'a, Result<Caller, Denied>> {
        Box::pin(self.ask_issuers(all, token))
    }

    async fn ask_issuers(&self, all: &[Arc<InForce>], token: &str) -> Result<Caller, Denied> {
        let (claimed, mut denied) = (oidc::claimed_issuer(token), None);
        for in_force in all {
            let Proof::Token(issuer) = &in_force.authority.proof else { continue };
            if claimed.as_ref() != Some(&issuer.name) {
                continue;
            }
            // A token is checked as a request begins: most live for less time than a task.
            let subject = in_force.keys.verify(issuer, token).await;
            match subject.and_then(|subject| self.subject(in_force, &subject, None)) {
                Ok(caller) => return Ok(caller),
                Err(why) => denied = denied.or(Some(why)),
            }
        }
        Err(denied.unwrap_or_else(|| match claimed {
            Some(name) => {
                Denied::unknown(format!("This hub takes no tokens from `{}`.", clip(&name, 100)))
            }
            None => Denied::unknown(NOT_VALID),
        }))
    }

    fn subject(
        &self,
        in_force: &InForce,
        subject: &str,
        expires_at: Option<Timestamp>,
    ) -> Result<Caller, Denied> {
        if subject.is_empty() || subject.len() > SUBJECT_BYTES || subject.contains(char::is_control)
        {
            return Err(Denied::unknown(format!(
                "A caller's name must be 1 to {SUBJECT_BYTES} bytes, with no control characters."
            )));
        }
        let Authority { name, agents, subjects, allowance, .. } = &in_force.authority;
        if subjects.as_ref().is_some_and(|listed| !listed.iter().any(|it| it == subject)) {
            return Err(Denied::forbidden(format!("`{subject}` may not call this hub.")));
        }
        let revoked = Some(in_force.withdrawn.clone());
        let pass = Pass { revoked, expires_at, ..Pass::default() };
        pass.check().map_err(|refusal| Denied::unknown(refusal.message))?;
        // No key's name has a colon, so no subject can pass for one.
        Ok(self.caller(format!("{name}:{subject}"), agents.clone(), allowance, pass))
    }
}
