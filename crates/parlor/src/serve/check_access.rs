//! The part of `parlor check` that tries the certificate, the issuers and the collector.

use std::time::{Duration, SystemTime};

use parlor_board::words::span;
use parlor_hub::{Authority, Proof};

use super::{Error, say};
use crate::config::Config;
use crate::ui::harmless;

const SOON: Duration = Duration::from_secs(14 * 86_400);

pub(super) fn check_access(config: &Config) -> Result<(), Error> {
    let warn = |words: String| say(format!("warning: {}", harmless(&words)));
    let expiry = config.access.tls.as_ref().and_then(|tls| tls.expires_at());
    match expiry.map(|time| time.duration_since(SystemTime::now())) {
        Some(Ok(left)) if left < SOON => {
            warn(format!("the certificate expires in {}.", span(left)))
        }
        Some(Err(_)) => warn("the certificate has expired.".to_owned()),
        _ => {}
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error::failed(format!("Cannot start: {error}.")))?;
    for Authority { name, proof, .. } in &config.access.authorities {
        if let Proof::Token(issuer) = proof
            && let Err(why) = runtime.block_on(issuer.reach())
        {
            warn(format!("[auth.{name}] cannot fetch its issuer's keys: {why}."));
        }
    }
    if let Some(Err(why)) = config.traces.as_ref().map(|it| runtime.block_on(it.collector.reach()))
    {
        warn(format!("[traces] cannot be sent: {why}."));
    }
    Ok(())
}
