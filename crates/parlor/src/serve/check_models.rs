//! The part of `parlor check` that tries models. It spends no tokens.

use futures_util::future::join_all;
use parlor_openai::caller::Model;

use super::{Error, say};
use crate::config::Config;
use crate::ui::harmless;

pub(super) fn check_models(config: &Config) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime =
        runtime.map_err(|error| Error::failed(format!("The models cannot be tried: {error}.")))?;
    for outcome in runtime.block_on(join_all(config.models.iter().map(Model::check))) {
        outcome.unwrap_or_else(|doubt| say(format!("warning: {}", harmless(&doubt))));
    }
    Ok(())
}
