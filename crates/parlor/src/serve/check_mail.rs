//! The part of `parlor check` that looks for the gateways to which mail goes.

use parlor_amtp::Post;

use super::{Error, say};
use crate::config::Config;
use crate::ui::harmless;

pub(super) fn check_mail(config: &Config) -> Result<(), Error> {
    let Some(post) = config.settings.get::<Post>() else { return Ok(()) };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error::failed(format!("Cannot start: {error}.")))?;
    for fault in runtime.block_on(post.check()) {
        say(format!("warning: {}.", harmless(&fault)));
    }
    runtime.shutdown_background();
    Ok(())
}
