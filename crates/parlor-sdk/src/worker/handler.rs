//! Running a handler, and reporting how it ended.

use std::any::Any;
use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parlor_wire::frames::{self, Report};

use super::failure::fault;
use super::turn::Turn;
use super::{Failure, Handler, Task, say};
use crate::{Client, Error, Message};

pub(super) async fn run(handler: Handler, frame: frames::Turn, turn: Arc<Turn>, client: Client) {
    let task = Task::new(frame, turn.clone(), client.clone());
    let mut running = pin!(AssertUnwindSafe(async { handler(task).await }).catch_unwind());
    let mut ending = match poll_fn(|context| turn.timed(|| running.as_mut().poll(context))).await {
        Ok(Ok(result)) => complete(result, &turn, &client).await.unwrap_or_else(ending_for),
        Ok(Err(failure)) => failure.ending(),
        Err(panic) => {
            let error = fault("panic", panic_message(panic.as_ref()), None);
            Report::Retry { error, after_ms: None }
        }
    };
    if turn.has_ended() {
        return;
    }
    if turn.must_wait() && ending != Report::Suspend {
        say(format_args!(
            "The handler of task {} swallowed the end of its turn, so its outcome is set aside. \
             Pass `Error::Waiting` on with `?`.",
            turn.id.task
        ));
    } else if let Report::Retry { error, .. } | Report::Fail { error: Some(error), .. } = &ending {
        let message = error.message.replace(char::is_control, " ");
        say(format_args!("Turn {} of task {} failed: {message}", turn.id.turn, turn.id.task));
    }

    let mut pause = Duration::ZERO;
    // An ending that cannot be sent, or is refused, gives way to the failure that says so.
    while let Err(error @ (Error::Invalid(_) | Error::Refused(_))) = turn.end(ending).await {
        ending = ending_for(error);
        tokio::time::sleep(pause).await;
        pause = Duration::from_secs(1);
    }
}

async fn complete(mut result: Message, turn: &Turn, client: &Client) -> Result<Report, Error> {
    let message = result.take_reply();
    let result = result.into_parts(client).await?;
    turn.flush().await?;
    Ok(Report::Complete { result, message })
}

fn ending_for(error: Error) -> Report {
    Failure::from(error).ending()
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("The handler panicked.")
}
