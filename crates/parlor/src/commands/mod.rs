//! The commands that leave the hub's folder alone. Those that talk to a hub use the SDK's client.

mod act;
mod agents;
mod board;
mod chat;
mod console;
mod demo;
mod describe;
mod desk;
mod follow;
mod inbox;
mod input;
mod keeping;
mod keys;
mod mcp_door;
mod paging;
mod probe;
mod question;
mod results;
mod script;
mod send;
mod show;
mod step;
mod watch;
mod why;

use std::time::Duration;

use parlor_sdk::Client;
use parlor_wire::{Action, RetryOptions};

pub use self::demo::demo;
pub use self::describe::{completions, schema};
pub use self::desk::desk;
pub use self::mcp_door::mcp_door;
pub use self::probe::probe;
pub use self::script::{is_in_turn, script};
use crate::args::OperatorCommand as Command;
use crate::exit::{Failure, Outcome};
use crate::ui::Stream;

pub async fn operate(command: Command) -> Outcome {
    let keep_all = RetryOptions::default();
    match command {
        Command::Send(args) => send::send(args).await,
        Command::Chat(args) => chat::chat(args).await,
        Command::Wait { task, delivery } => send::wait(&task, &delivery).await,
        Command::Answer { to, text, format } => question::answer(&to, text, format).await,
        Command::Board { filter, limit, format } => board::board(filter, limit, format).await,
        Command::Inbox(format) => inbox::inbox(format).await,
        Command::Agents(format) => agents::agents(format).await,
        Command::Show { task, format } => show::show(&task, format).await,
        Command::Why { task: Some(task), format } => why::task(&task, format).await,
        Command::Why { task: None, format } => why::board(format).await,
        Command::Console(format) => console::console(format).await,
        Command::Watch(format) => watch::watch(format).await,
        Command::Cancel(targets) => act::act(Action::Cancel, targets, keep_all).await,
        Command::Pause(targets) => act::act(Action::Pause, targets, keep_all).await,
        Command::Resume(targets) => act::act(Action::Resume, targets, keep_all).await,
        Command::Retry { targets, fresh, from_step } => {
            act::act(Action::Retry, targets, RetryOptions { fresh, from_step }).await
        }
        Command::Audit(args) => keeping::audit(args).await,
        Command::Erase(args) => keeping::erase(args).await,
        Command::Key(command) => keys::key(command).await,
        Command::Reload(format) => act::reload(format).await,
    }
}

/// A person can see an outage and give up, so only a script's follower has a limit.
fn patient_client() -> Result<Client, Failure> {
    let patience = if Stream::Err.is_terminal() { Duration::MAX } else { Duration::from_secs(60) };
    Ok(Client::builder().patience(patience).build()?)
}
