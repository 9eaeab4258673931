//! `parlor check`.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::time::Duration;

use parlor_board::words::count;
use url::Url;

use super::{Error, say};
use crate::config::{self, Config, STATE_FOLDER, Target};

/// What can never work is an error. What merely does not work now is a warning.
pub fn check(config: Option<&Path>) -> Result<(), Error> {
    let path = Config::find(config)?;
    let config = Config::load(&path)?;
    config.check_exposure()?;

    let is_running = config.folder.join(STATE_FOLDER).join("hub.json").exists();
    if let (Err(error), false) = (TcpListener::bind(config.server.listen), is_running) {
        say(format!("warning: cannot listen on {} now: {error}.", config.server.listen));
    }
    for (name, (_, target)) in &config.notifiers {
        if let Target::Webhook { remote, .. } = target
            && let Err(error) = reach(remote.url())
        {
            say(format!(
                "warning: [notify.{name}] cannot reach {}: {error}.",
                remote.url().host_str().unwrap_or_default()
            ));
        }
    }
    let fault = |(table, program): (String, &parlor_agents::Program)| {
        Some(format!("[{table}] will not start: {}.", program.check().err()?))
    };
    let mut faults: Vec<String> = config.programs().into_iter().filter_map(fault).collect();
    for (name, agent) in &config.agents {
        if let parlor_agents::Kind::Acp(harness) = &agent.kind
            && let Err(why) = harness.check_folder()
        {
            faults.push(format!("[agents.{name}] will not start: {why}."));
        }
    }
    if !faults.is_empty() {
        return Err(config::Error(faults.join("\n")).into());
    }
    super::check_access::check_access(&config)?;
    super::check_mail::check_mail(&config)?;
    super::check_models::check_models(&config)?;
    super::check_strangers::check_strangers(&config)?;
    super::check_tools::check_tools(&config, &path)?;

    let tallies = [
        (config.agents.len(), "agent"),
        (config.schedules.len(), "schedule"),
        (config.notifiers.len(), "notifier"),
    ];
    let tallies: Vec<String> = tallies
        .into_iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, noun)| count(number as u64, noun))
        .collect();
    let _ = writeln!(std::io::stdout(), "{} is valid: {}.", path.display(), tallies.join(", "));
    Ok(())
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
