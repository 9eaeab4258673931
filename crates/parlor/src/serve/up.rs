//! `parlor up`.

use std::path::Path;

use parlor_board::By;
use parlor_board::words::span;
use parlor_telemetry::logs;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::signal::unix::{self, SignalKind};
use tokio::sync::mpsc;

use super::{Running, failed, reload, say};
use crate::config::{self, Config};
use crate::exit::Failure;
use crate::runtime::on_every_core;

pub fn up(config: Option<&Path>, listen: Option<&str>) -> Result<(), Failure> {
    let path = Config::find(config)?;
    let mut config = Config::load(&path)?;
    if let Some(listen) = listen {
        config.server.listen = config::resolve(listen).map_err(config::Error)?;
    }
    config.check_exposure()?;

    logs::start(config.log);
    allow_many_connections();
    let outcome = on_every_core(run(&path, config, listen.is_some()));
    if let (Err(error), true) = (&outcome, logs::is_json()) {
        tracing::error!("{}", error.message);
        std::process::exit(error.status.0.into());
    }
    outcome
}

/// The usual soft limit, 256 or 1,024 open files, is too few for a server's streams.
fn allow_many_connections() {
    let limit = getrlimit(Resource::Nofile);
    let _ = [65_536, 10_240]
        .into_iter()
        .map(|wanted: u64| wanted.min(limit.maximum.unwrap_or(u64::MAX)))
        .any(|wanted| {
            limit.current.is_none_or(|current| current >= wanted)
                || setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit }).is_ok()
        });
}

async fn run(path: &Path, config: Config, is_listen_given: bool) -> Result<(), Failure> {
    let signal = |kind| {
        unix::signal(kind).map_err(|error| failed(format!("Cannot handle signals: {error}.")))
    };
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hangup = signal(SignalKind::hangup())?;
    // Handled, a limit on file size is an error from a write, as a full disk is.
    let _too_large = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
    let mut asked_to_stop = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };

    let (sender, mut reloads) = mpsc::channel(8);
    let mut running = Running::start(config, sender).await?;
    match logs::is_json() {
        // Such a log is kept elsewhere, which is no place for a link that signs someone in.
        true => tracing::info!(url = running.url, "Parlor {} is ready.", env!("CARGO_PKG_VERSION")),
        false => greet(&running, running.console_link().await),
    }
    for (table, program) in running.config.programs() {
        if let Err(why) = program.check() {
            tracing::warn!("[{table}] will not start: {why}.");
        }
    }
    loop {
        let asker = tokio::select! {
            () = asked_to_stop() => break,
            _ = hangup.recv() => None,
            Some(asker) = reloads.recv() => Some(asker),
        };
        let outcome = reload::reload(&mut running, path, is_listen_given).await;
        if let (None, Ok(reloaded)) = (&asker, &outcome) {
            let (hub, changes) = (running.hub.clone(), reloaded.changes.join(" "));
            tokio::spawn(
                async move { hub.audit(&By::HUB, "reloaded", &changes, Vec::new()).await },
            );
        }
        let _ = asker.map(|asker| asker.send(outcome));
    }

    drop(reloads);
    let patience = running.config.server.drain;
    say(format!(
        "Stopping. Running turns have {} to finish; signal again to stop now.",
        span(patience)
    ));
    running.hub.drain();
    tokio::select! {
        _ = tokio::time::timeout(patience, running.hub.idle()) => {}
        () = asked_to_stop() => {}
    }
    running.stop().await;
    say("Stopped. Unfinished tasks go on at the next start.");
    Ok(())
}

fn greet(running: &Running, console: Option<String>) {
    let agents = &running.config.agents;
    say(format!("Parlor {} is ready at {}\n", env!("CARGO_PKG_VERSION"), running.url));
    let width = agents.keys().map(String::len).max().unwrap_or(0);
    for (name, agent) in agents {
        let doors: Vec<String> = running
            .doors_of(name)
            .into_iter()
            .map(|(door, url)| format!("{door:<5} {url}"))
            .collect();
        let doors = if doors.is_empty() {
            "private".to_owned()
        } else {
            doors.join(&format!("\n{}", " ".repeat(width + 13)))
        };
        say(format!("  {name:<width$}  {:<7}  {doors}", agent.role.kind));
    }
    if let Some(url) = &running.amqp_url {
        say(format!("\nNLIP over AMQP: {url}"));
    }
    if let Some(link) = console {
        say(format!("\nConsole: {link}"));
        say("That link works once; `parlor console` prints another.");
    }
    if let Some(first) = agents.keys().next() {
        say(format!("\nIn another terminal, try: parlor send {first} TEXT"));
    }
}
