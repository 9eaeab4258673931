//! The `parlor` command: the hub, and the command line that operates it.

mod args;
mod commands;
mod config;
mod exit;
mod serve;
mod ui;

use std::process::ExitCode;

use clap::Parser;
use tokio::runtime::Builder;

use crate::args::{Cli, Command};
use crate::exit::{Failure, Outcome, Status};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if let Some(status) = parlor_agents::supervise_if_asked() {
        return status;
    }
    run(Cli::parse().command).unwrap_or_else(Failure::report).into()
}

fn run(command: Command) -> Outcome {
    match command {
        Command::Init(file) => serve::init(file.config.as_deref())?,
        Command::Check(file) => serve::check(file.config.as_deref())?,
        Command::Migrate(file) => serve::migrate(file.config.as_deref())?,
        Command::Backup(args) => serve::backup(&args.file, args.config.config.as_deref())?,
        Command::Restore(args) => serve::restore(&args.file, args.config.config.as_deref())?,
        Command::Up { file, listen } => serve::up(file.config.as_deref(), listen.as_deref())?,
        Command::Demo { file } => {
            return block_on(Builder::new_multi_thread(), commands::demo(file.as_deref()));
        }
        Command::Mcp { agent: None } => {
            return block_on(Builder::new_current_thread(), commands::mcp_door());
        }
        Command::Mcp { agent: Some(agent) } => {
            return block_on(Builder::new_current_thread(), commands::desk(&agent));
        }
        Command::Probe(args) => {
            return block_on(Builder::new_current_thread(), commands::probe(args));
        }
        // Scripts run these many times, and one thread starts soonest.
        Command::Operator(command) => {
            return block_on(Builder::new_current_thread(), commands::operate(command));
        }
        Command::Script(command) => {
            return block_on(Builder::new_current_thread(), commands::script(command));
        }
    }
    Ok(Status::DONE)
}

fn block_on(mut builder: Builder, work: impl Future<Output = Outcome>) -> Outcome {
    let runtime = builder.enable_all().build();
    let runtime = runtime.map_err(|error| Failure::refused(format!("Cannot start: {error}.")))?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}
