//! Taking a new configuration without dropping work.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use parlor_amtp::Post;
use parlor_board::{Refusal, RefusalKind};
use parlor_wire::Reloaded;

use super::Running;
use crate::config::{self, Config};

pub(super) async fn reload(
    running: &mut Running,
    path: &Path,
    is_listen_given: bool,
) -> Result<Reloaded, Refusal> {
    let (config, changes) = read(&running.config, path, is_listen_given).map_err(|error| {
        let message = format!("The old configuration stays in force. {error}");
        tracing::error!("{message}");
        RefusalKind::Invalid.because(message)
    })?;
    running.adopt(config).await;
    tracing::info!(
        "Reloaded the configuration. {}",
        if changes.is_empty() { "Nothing changed.".to_owned() } else { changes.join(" ") }
    );
    Ok(Reloaded { changes })
}

fn read(
    old: &Config,
    path: &Path,
    is_listen_given: bool,
) -> Result<(Config, Vec<String>), config::Error> {
    let mut new = Config::load(path)?;
    let mut changes = Vec::new();
    let listen = std::mem::replace(&mut new.server.listen, old.server.listen);
    if listen != old.server.listen && !is_listen_given {
        changes.push(format!(
            "Still listening on {}: a new `listen` needs a restart.",
            old.server.listen
        ));
    }
    if std::mem::replace(&mut new.server.services, old.server.services.clone())
        != old.server.services
    {
        changes.push("A new `board`, `blobs` or `bus` needs a restart.".to_owned());
    }
    if std::mem::replace(&mut new.access.api_listen, old.access.api_listen) != old.access.api_listen
    {
        changes.push("A new `api_listen` needs a restart.".to_owned());
    }
    if std::mem::replace(&mut new.server.amqp_listen, old.server.amqp_listen)
        != old.server.amqp_listen
    {
        changes.push("A new `amqp_listen` needs a restart.".to_owned());
    }
    if new.access.tls.is_some() != old.access.tls.is_some() {
        return Err(config::Error("Turning `tls` on or off needs a restart.".to_owned()));
    }
    if std::mem::replace(&mut new.log, old.log) != old.log {
        changes.push("A new [log] needs a restart.".to_owned());
    }
    changes.extend((new.traces != old.traces).then(|| "Changed [traces].".to_owned()));
    new.check_exposure()?;
    changes.extend(
        (new.access != old.access).then(|| "Changed who may call, or the limits.".to_owned()),
    );
    changes.extend((new.server != old.server).then(|| "Changed [server].".to_owned()));
    let is_mail_same = old.settings.get::<Post>() == new.settings.get::<Post>();
    changes.extend((!is_mail_same).then(|| "Changed the settings for mail.".to_owned()));
    changes.extend(differences("agents", &old.agents, &new.agents));
    changes.extend(differences("schedules", &old.schedules, &new.schedules));
    changes.extend(differences("notify", &old.notifiers, &new.notifiers));
    Ok((new, changes))
}

fn differences<T: PartialEq>(
    table: &str,
    old: &BTreeMap<String, T>,
    new: &BTreeMap<String, T>,
) -> Vec<String> {
    let describe = |name: &String| {
        let verb = match (old.get(name), new.get(name)) {
            (None, _) => "Added",
            (_, None) => "Removed",
            (before, after) if before != after => "Changed",
            _ => return None,
        };
        Some(format!("{verb} [{table}.{name}]."))
    };
    old.keys().chain(new.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(describe).collect()
}
