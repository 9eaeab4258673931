//! The commands with which a script takes part in its own turn.

use std::time::Duration;

use parlor_sdk::Client;
use parlor_wire::Usage;
use parlor_wire::frames::{self, Reply, Report, Start};

use super::{input, results, step};
use crate::args::{Ask, Call, ScriptCommand as Command};
use crate::exit::{Failure, Outcome, Status};
use crate::ui::{print_json, print_result};

pub fn is_in_turn() -> bool {
    std::env::var_os("PARLOR_TASK").is_some_and(|task| !task.is_empty())
}

pub async fn script(command: Command) -> Outcome {
    if !is_in_turn() {
        let message = "This command works only inside an agent's turn, and PARLOR_TASK is not set.";
        let hint = "Use it in the script of an agent with `kind = \"command\"`. \
            To start a task yourself, use `parlor send`.";
        return Err(Failure::usage(message).hint(hint.to_owned()));
    }
    let client = Client::new()?;
    let report = match command {
        Command::Ask(args) => return ask(&client, args).await,
        Command::Call(args) => return call(&client, args).await,
        Command::Step { key, command } => return step::step(&client, key, &command).await,
        Command::Progress { text } => Report::Progress { text },
        Command::Hold { name, release: false } => Report::Hold { name },
        Command::Hold { name, release: true } => Report::Release { name },
        Command::Sleep { key, duration } => Report::Sleep { key, ms: millis(duration) },
        Command::Usage { tokens, cost } => {
            Report::Usage(Usage::new(tokens.unwrap_or(0), cost.unwrap_or(0.0)))
        }
    };
    match client.turn_report(report).await? {
        Reply::Pending => Ok(Status::WAITING),
        _ => Ok(Status::DONE),
    }
}

async fn ask(client: &Client, args: Ask) -> Outcome {
    let Ask { key, text, choices, schema, approval, operator, auth, timeout, delivery } = args;
    results::prepare(&delivery)?;
    let (choices, timeout_ms) = ((!choices.is_empty()).then_some(choices), timeout.map(millis));
    let ask = frames::Ask {
        key: key.clone(),
        text,
        choices,
        schema,
        approval,
        operator,
        auth,
        timeout_ms,
    };
    let answer = match client.turn_report(Report::Ask(ask)).await? {
        Reply::Answered { answer } => answer,
        Reply::Pending => return Ok(Status::WAITING),
        Reply::Expired => {
            return Err(Failure::refused(format!("The question `{key}` expired with no answer.")));
        }
        other => return Err(unexpected(&other)),
    };
    if delivery.format.json {
        print_json(&answer)?;
    } else {
        print_result(&format!("{}\n", answer.text))?;
    }
    results::hand_over(client, &answer.attachments, &delivery, "parlor ask ... --out DIR").await?;
    Ok(Status::DONE)
}

async fn call(client: &Client, args: Call) -> Outcome {
    let Call { key, request, timeout, detach, delivery } = args;
    let parts = input::message(&request).await?.into_parts(client).await?;
    results::prepare(&delivery)?;
    let (agent, priority, timeout_ms) = (request.agent, request.priority, timeout.map(millis));
    let start = Start { key: key.clone(), agent, parts, priority, timeout_ms, ..Start::default() };
    client.turn_report(Report::Start(start)).await?;
    // It prints nothing, since a script's stdout is its result.
    if detach {
        return Ok(Status::DONE);
    }
    let reply = client.turn_report(Report::Wait { keys: vec![key] }).await?;
    let result = match &reply {
        Reply::Pending => return Ok(Status::WAITING),
        Reply::Ended { results } => results.first(),
        _ => None,
    };
    let result = result.ok_or_else(|| unexpected(&reply))?;
    if delivery.format.json {
        print_json(result)?;
    }
    results::deliver(client, result, &delivery).await
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

fn unexpected(reply: &Reply) -> Failure {
    Failure::refused(format!("The hub gave a reply that makes no sense here: {reply:?}."))
        .hint("Check that the hub and this command are the same release.".to_owned())
}
