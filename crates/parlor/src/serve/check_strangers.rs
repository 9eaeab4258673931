//! The part of `parlor check` that tries strangers. It starts no task.

use futures_util::future::join_all;
use parlor_agents::Kind;

use super::{Error, say};
use crate::config::Config;
use crate::ui::harmless;

pub(super) fn check_strangers(config: &Config) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime
        .map_err(|error| Error::failed(format!("The strangers cannot be tried: {error}.")))?;
    let doubts = config.agents.iter().map(async |(name, agent)| {
        let Kind::Stranger(stranger) = &agent.kind else { return None };
        Some(format!("warning: [agents.{name}] {}.", harmless(&stranger.check().await.err()?)))
    });
    runtime.block_on(join_all(doubts)).into_iter().flatten().for_each(say);
    Ok(())
}
