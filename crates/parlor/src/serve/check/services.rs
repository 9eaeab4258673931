//! Trying what the configuration points to. It starts no task, and spends no tokens.

use std::net::TcpStream;
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use parlor_agents::Kind;
use parlor_amtp::Post;
use parlor_board::words::span;
use parlor_hub::{Authority, Proof};
use parlor_openai::caller::Model;
use url::Url;

use super::warn;
use crate::config::{Config, Target};

const SOON: Duration = Duration::from_secs(14 * 86_400);

pub(super) async fn try_all(config: &Config) {
    webhooks(config);
    certificate(config);
    issuers(config).await;
    if let Some(traces) = &config.traces
        && let Err(why) = traces.collector.reach().await
    {
        warn(format!("[traces] cannot be sent: {why}."));
    }
    if let Some(post) = config.settings.get::<Post>() {
        post.check().await.into_iter().for_each(|fault| warn(format!("{fault}.")));
    }
    let models = join_all(config.models.iter().map(Model::check)).await;
    models.into_iter().filter_map(Result::err).for_each(warn);
    strangers(config).await;
}

fn webhooks(config: &Config) {
    for (name, (_, target)) in &config.notifiers {
        if let Target::Webhook { remote, .. } = target
            && let Err(error) = reach(remote.url())
        {
            let host = remote.url().host_str().unwrap_or_default();
            warn(format!("[notify.{name}] cannot reach {host}: {error}."));
        }
    }
}

/// Connects and says nothing, so that no notification is sent.
fn reach(url: &Url) -> std::io::Result<()> {
    let mut outcome = Err(std::io::ErrorKind::NotFound.into());
    for address in url.socket_addrs(|| None)? {
        outcome = outcome
            .or_else(|_| TcpStream::connect_timeout(&address, Duration::from_secs(3)).map(drop));
    }
    outcome
}

fn certificate(config: &Config) {
    let expiry = config.access.tls.as_ref().and_then(|tls| tls.expires_at());
    match expiry.map(|time| time.duration_since(SystemTime::now())) {
        Some(Ok(left)) if left < SOON => {
            warn(format!("the certificate expires in {}.", span(left)))
        }
        Some(Err(_)) => warn("the certificate has expired."),
        _ => {}
    }
}

async fn issuers(config: &Config) {
    for Authority { name, proof, .. } in &config.access.authorities {
        if let Proof::Token(issuer) = proof
            && let Err(why) = issuer.reach().await
        {
            warn(format!("[auth.{name}] cannot fetch its issuer's keys: {why}."));
        }
    }
}

async fn strangers(config: &Config) {
    let doubts = config.agents.iter().map(async |(name, agent)| {
        let Kind::Stranger(stranger) = &agent.kind else { return None };
        Some(format!("[agents.{name}] {}.", stranger.check().await.err()?))
    });
    join_all(doubts).await.into_iter().flatten().for_each(warn);
}
