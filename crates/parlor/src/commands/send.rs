//! `send` and `wait`.

use parlor_sdk::Client;
use parlor_wire::{Submit, Task};

use super::follow::{Follower, unless_interrupted};
use super::{input, patient_client, question, results};
use crate::args::{Delivery, Send};
use crate::exit::{Failure, Outcome, Status};
use crate::ui::{Keyboard, Page, Stream, Tone, note, print_json};

pub async fn send(args: Send) -> Outcome {
    let Send { request, thread, after, deadline, key, detach, delivery } = args;
    let message = input::message(&request).await?;
    let client = patient_client()?;
    results::prepare(&delivery)?;
    let (agent, priority) = (request.agent.clone(), request.priority.unwrap_or(0));
    let parts = message.into_parts(&client).await?;
    let submit =
        Submit { agent, parts, thread, after, priority, deadline, key, ..Submit::default() };
    let task = client.submit(submit).await.map_err(Failure::blame_input)?;
    match (detach, delivery.format.json) {
        (true, true) => print_json(&task)?,
        (true, false) => Page::new(Stream::Out).row(task.id.into()).print()?,
        (false, _) => return attend(&client, task, &delivery, input::reads_stdin(&request)).await,
    }
    Ok(Status::DONE)
}

pub async fn wait(task: &str, delivery: &Delivery) -> Outcome {
    let client = patient_client()?;
    let task = client.get(task).await?;
    results::prepare(delivery)?;
    attend(&client, task, delivery, false).await
}

/// Stays with the task until it ends, or asks what cannot be answered here.
async fn attend(client: &Client, task: Task, delivery: &Delivery, stdin_is_spent: bool) -> Outcome {
    let id = Stream::Err.id(&task.id);
    let work = async {
        if !task.state.has_ended() {
            note(|page| page.say(Tone::Faint.of(format!("Task {id} is with {}.", task.agent))));
        }
        let mut keyboard = Keyboard::open(stdin_is_spent).filter(|_| !delivery.format.json);
        let task = Follower::new(client, &task).converse(keyboard.as_mut()).await?;
        if delivery.format.json {
            print_json(&task)?;
        }
        if task.state.has_ended() {
            return results::deliver(client, &results::of(task), delivery).await;
        }
        question::leave_open(&task, keyboard.is_some());
        Ok(Status::WAITING)
    };
    unless_interrupted(work).await.unwrap_or_else(|| {
        note(|page| {
            page.say(format!("Task {id} goes on. To follow it again, or to stop it:"))
                .command(&format!("parlor wait {id}"))
                .command(&format!("parlor cancel {id}"))
        });
        Ok(Status::INTERRUPTED)
    })
}
