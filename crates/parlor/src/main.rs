//! The `parlor` command: the hub, and the command line that operates it.

mod args;
mod commands;
mod config;
mod exit;
mod runtime;
mod serve;
mod ui;

use std::process::ExitCode;

use clap::Parser;

use crate::args::{Cli, Command};
use crate::exit::{Failure, Outcome, Status};
use crate::runtime::{on_every_core, on_this_thread};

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
        Command::Init { config } => serve::init(config.as_deref())?,
        Command::Check(file) => serve::check(file.config.as_deref())?,
        Command::Migrate(file) => serve::migrate(file.config.as_deref())?,
        Command::Backup(args) => serve::backup(&args.file, args.config.config.as_deref())?,
        Command::Restore(args) => serve::restore(&args.file, args.config.config.as_deref())?,
        Command::Up { file, listen } => serve::up(file.config.as_deref(), listen.as_deref())?,
        Command::Schema => commands::schema()?,
        Command::Completions { shell } => commands::completions(shell)?,
        Command::Demo { file } => return on_every_core(commands::demo(file.as_deref())),
        Command::Mcp { agent: None } => return on_this_thread(commands::mcp_door()),
        Command::Mcp { agent: Some(agent) } => return on_this_thread(commands::desk(&agent)),
        Command::Probe(args) => return on_this_thread(commands::probe(args)),
        Command::Operator(command) => return on_this_thread(commands::operate(command)),
        Command::Script(command) => return on_this_thread(commands::script(command)),
    }
    Ok(Status::DONE)
}
