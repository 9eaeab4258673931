//! The program that the scenario suite runs. `tests/scenarios/README.md` specifies it.

#[path = "scenarios/client.rs"]
mod client;
#[path = "scenarios/handler.rs"]
mod handler;

use std::process::ExitCode;

use parlor_sdk::{Agent, Failure, Worker};

fn main() -> Result<ExitCode, Failure> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["work", slots, version, names @ ..] => {
            let slots = slots.parse()?;
            let agent = |name: &&str| {
                let own = version.to_string();
                let agent = Agent::new(*name, move |task| handler::handle(task, own.clone()));
                agent.slots(slots).version(*version)
            };
            Ok(Worker::new(names.iter().map(agent)).run())
        }
        ["client", operation @ ..] => client::run(operation),
        _ => Err("Usage: scenario_worker work SLOTS VERSION AGENT... | client OPERATION...".into()),
    }
}
