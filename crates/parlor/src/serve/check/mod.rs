//! `parlor check`.

mod services;
mod tools;

use std::io::Write;
use std::net::TcpListener;
use std::path::Path;

use parlor_board::words::count;

use super::say;
use crate::config::{self, Config, STATE_FOLDER};
use crate::exit::Failure;
use crate::runtime::on_this_thread;
use crate::ui::harmless;

/// What can never work is an error. What merely does not work now is a warning.
pub fn check(config: Option<&Path>) -> Result<(), Failure> {
    let path = Config::find(config)?;
    let config = Config::load(&path)?;
    config.check_exposure()?;

    let is_running = config.folder.join(STATE_FOLDER).join("hub.json").exists();
    if let (Err(error), false) = (TcpListener::bind(config.server.listen), is_running) {
        warn(format!("cannot listen on {} now: {error}.", config.server.listen));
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
    on_this_thread(async {
        services::try_all(&config).await;
        tools::try_all(&config, &path).await
    })?;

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

/// The words may be a stranger's.
fn warn(words: impl AsRef<str>) {
    say(format!("warning: {}", harmless(words.as_ref())));
}
