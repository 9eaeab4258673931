use std::process::ExitCode;
use std::time::Duration;

use parlor_sdk::client::Update;
use parlor_sdk::model::Task;
use parlor_sdk::{Client, Error, Failure, File, Message};
use serde::Deserialize;
use serde_json::{Map, Value, json};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    data: Option<Value>,
    metadata: Map<String, Value>,
    thread: Option<String>,
    after: Vec<String>,
    priority: i32,
    deadline_ms: Option<u64>,
    key: Option<String>,
    files: Vec<String>,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(operation: &[&str]) -> Result<ExitCode, Failure> {
    let Err(failure) = perform(operation).await else { return Ok(ExitCode::SUCCESS) };
    let Some(Error::Refused(refusal)) = failure.downcast_ref() else { return Err(failure) };
    println!("{}", json!({"code": refusal.code, "message": refusal.message, "hint": refusal.hint}));
    Ok(ExitCode::FAILURE)
}

async fn perform(operation: &[&str]) -> Result<(), Failure> {
    let client = Client::builder().wait_for_hub().build()?;
    let printed = match *operation {
        ["send", agent, text] => brief(client.send(agent, text).await?),
        ["send", agent, text, options] => {
            brief(send(&client, agent, text, serde_json::from_str(options)?).await?)
        }
        ["get", task] => brief(client.get(task).await?),
        ["wait", task] => brief(client.wait(task).await?),
        ["cancel", task] => brief(client.cancel(task).await?),
        ["pause", task] => brief(client.pause(task).await?),
        ["resume", task] => brief(client.resume(task).await?),
        ["retry", task] => brief(client.retry(task).await?),
        ["retry", task, "fresh"] => brief(client.retry(task).fresh().await?),
        ["retry", task, step] => brief(client.retry(task).from_step(step).await?),
        ["follow", task, after] => return follow(&client, task, after.parse()?).await,
        ["answer", to, text] => json!({"state": client.answer(to, text).await?.state}),
        ["answer-json", to, value] => {
            json!({"state": client.answer(to, value.parse::<Value>()?).await?.state})
        }
        ["inbox"] => Value::from_iter(client.inbox().await?.into_iter().map(|open| {
            json!({"id": open.id, "task": open.task, "text": open.text, "choices": open.choices})
        })),
        ["why", task] => json!(client.why(task).await?),
        ["download", task, path] => {
            let files = client.files(&client.get(task).await?);
            let file = files.first().ok_or("The result has no file.")?;
            file.save(path).await?;
            json!({"name": file.name(), "size": file.size()})
        }
        _ => return Err(format!("There is no operation {operation:?}.").into()),
    };
    println!("{printed}");
    Ok(())
}

async fn send(client: &Client, agent: &str, text: &str, options: Options) -> Result<Task, Error> {
    let mut request = options.data.into_iter().fold(Message::from(text), Message::data);
    for path in options.files {
        request = request.file(File::open(path).await?);
    }
    let mut task = client.send(agent, request).priority(options.priority);
    task =
        options.metadata.into_iter().fold(task, |task, (name, value)| task.metadata(name, value));
    task = options.thread.into_iter().fold(task, |task, thread| task.thread(thread));
    task = options.after.into_iter().fold(task, |task, other| task.after(other));
    task = options.key.into_iter().fold(task, |task, key| task.key(key));
    if let Some(ms) = options.deadline_ms {
        task = task.deadline(Duration::from_millis(ms));
    }
    task.await
}

async fn follow(client: &Client, task: &str, after: u64) -> Result<(), Failure> {
    let mut updates = client.follow(task).after(after);
    while let Some(update) = updates.next().await? {
        if let Update::Event(event) = update {
            println!("{}", json!({"seq": event.seq, "kind": event.kind, "text": event.text}));
        }
    }
    Ok(())
}

fn brief(task: Task) -> Value {
    json!({
        "id": task.id,
        "state": task.state,
        "thread": task.thread,
        "text": task.text,
        "reason": task.reason.map(|reason| reason.kind),
        "questions": Value::from_iter(task.questions.into_iter().map(|question| question.text)),
    })
}
