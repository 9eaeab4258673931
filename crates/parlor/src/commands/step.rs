//! `step`: runs a command once for the whole task.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::{Output, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use parlor_sdk::Client;
use parlor_wire::frames::Report;
use serde_json::{Value, json};

use crate::exit::{Failure, Outcome, Status};
use crate::ui::print_bytes;

/// What shells give for a command that cannot be run, and for one that is not there.
const NOT_RUNNABLE: Status = Status(126);
const NOT_FOUND: Status = Status(127);

pub async fn step(client: &Client, key: String, command: &[OsString]) -> Outcome {
    let lookup = client.turn_step(&key).await?;
    if lookup.saved {
        print_bytes(&decode(lookup.value))?;
        return Ok(Status::DONE);
    }
    let Output { status, stdout, .. } = run(command, lookup.idempotency_key).await?;
    // Saved first, so that nothing acts on output that a later turn might not see.
    if status.success() {
        client.turn_report(Report::Step { key, value: encode(&stdout) }).await?;
    }
    print_bytes(&stdout)?;
    Ok(status.code().map_or(Status::TRY_AGAIN, |code| Status(code as u8)))
}

/// It runs beside the runtime, which must notice if the hub closes the idle connection.
async fn run(command: &[OsString], idempotency_key: String) -> Result<Output, Failure> {
    let (program, args) = command.split_first().ok_or(Failure::usage("Give a command to run."))?;
    let mut child = tokio::process::Command::new(program);
    child.args(args).env("PARLOR_STEP_KEY", idempotency_key).stdout(Stdio::piped());
    let output = async { child.spawn()?.wait_with_output().await };
    output.await.map_err(|error| {
        let status = if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_RUNNABLE };
        Failure::new(status, format!("Cannot run `{}`: {error}.", program.display()))
    })
}

/// Text is saved as a string, so that it stays readable.
fn encode(stdout: &[u8]) -> Value {
    match str::from_utf8(stdout) {
        Ok(text) if !text.contains('\0') => text.into(),
        _ => json!({ "base64": BASE64_STANDARD.encode(stdout) }),
    }
}

/// Any other value was saved while the agent was a worker, and is printed as JSON.
fn decode(value: Value) -> Vec<u8> {
    let bytes = value["base64"].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
    match (bytes, value) {
        (Some(bytes), _) => bytes,
        (None, Value::String(text)) => text.into_bytes(),
        (None, other) => other.to_string().into_bytes(),
    }
}
