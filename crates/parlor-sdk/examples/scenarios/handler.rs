use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;
use std::{fs, mem};

use parlor_sdk::model::Part;
use parlor_sdk::{Error, Failure, File, Message, Task};
use serde_json::{Value, json};

const MOMENT: Duration = Duration::from_millis(10);

pub async fn handle(task: Task, version: String) -> Result<Message, Failure> {
    let (scenario, argument) = task.text().split_once(' ').unwrap_or((task.text(), ""));
    let style = || task.ask("style", "Ink or oil?");
    Ok(match scenario {
        "echo" => argument.into(),
        "nothing" => ().into(),
        "describe" => describe(&task).into(),
        "steps" => {
            mark("top")?;
            let one = marked_step(&task, "one").await?;
            task.progress("halfway").await?;
            let two = gated_step(&task, "two").await?;
            task.log("nearly there").await?;
            format!("{one} {two} from {version}").into()
        }
        "paint" => {
            let sketch = marked_step(&task, "sketch").await?;
            task.progress("sketched").await?;
            if version == "2" {
                marked_step(&task, "prime").await?;
            }
            format!("{sketch} in {}", style().await?).into()
        }
        "ask" => style().await?.into(),
        "both" => {
            let (a, b) = (task.ask("a", "First?"), task.ask("b", "Second?"));
            let (a, b, slow) = tokio::try_join!(a, b, gated_step(&task, "slow"))?;
            format!("{a} {b} {slow}").into()
        }
        "choose" => task.ask("style", "Which style?").choices(["Ink", "Oil paint"]).await?.into(),
        "form" => {
            let properties = json!({"width": {"type": "integer"}});
            let schema = json!({"type": "object", "properties": properties, "required": ["width"]});
            task.ask_json::<Value>("size", "What size?", schema).await?.into()
        }
        "approve" if task.approve("ship", "Ship it?").await? => "approved".into(),
        "approve" => "declined".into(),
        "operator" => task.ask("code", "Which code?").operator().await?.into(),
        "signin" => {
            task.ask("signin", "Sign in first.").auth().await?;
            Message::reply(format!("Welcome, {}.", task.message_id().unwrap_or("nobody")))
        }
        "expire" => match task.ask("late", "Still there?").timeout(5 * MOMENT).await {
            Err(Error::QuestionExpired { .. }) if argument == "catch" => "expired".into(),
            answer => answer?.into(),
        },
        "swallow" => style().await.unwrap_or("swallowed".to_owned()).into(),
        "twice" => {
            marked_step(&task, "same").await?;
            marked_step(&task, "same").await?.into()
        }
        "unjson" => json!(task.step("odd", async || Ok(f64::NAN)).await?).into(),
        "huge" => task.step("big", async || Ok("x".repeat(2_000_000))).await?.into(),
        "crash" => {
            mark("crash")?;
            Err(io::Error::other("secret-detail"))?
        }
        "fail" => return Err(Failure::fail(argument)),
        "reject" => return Err(Failure::reject(argument)),
        "retry" if task.attempt() == 1 => return Err(Failure::retry_after("not yet", MOMENT)),
        "retry" => format!("attempt {}", task.attempt()).into(),
        "block" => {
            mark("blocking")?;
            while !is_open() {
                std::thread::sleep(MOMENT);
            }
            "unblocked".into()
        }
        "files" => reverse_files(&task).await?.into(),
        "stream" => stream(&task).await?.into(),
        "spend" => task.usage(argument.parse()?, 0.25).await.map(|()| "spent")?.into(),
        "sleep" => {
            mark("top")?;
            task.sleep("nap", Duration::from_millis(argument.parse()?)).await?;
            "rested".into()
        }
        "insomnia" => {
            for nap in 0..u64::MAX {
                task.sleep(&format!("nap-{nap}"), Duration::from_millis(1)).await?;
            }
            ().into()
        }
        "hold" => {
            for name in argument.split_whitespace() {
                task.hold(name).await?;
                task.ask(name, format!("Got {name}?")).await?;
            }
            "held".into()
        }
        "scoped" => {
            task.holding(argument, async || Ok(task.ask("in", "Inside?").await?)).await?;
            task.ask("out", "Outside?").await?;
            "left".into()
        }
        _ => delegate(&task, scenario, argument).await?,
    })
}

async fn delegate(task: &Task, scenario: &str, argument: &str) -> Result<Message, Failure> {
    let helper = || task.call("child", "helper", argument);
    Ok(match scenario {
        "call" => {
            let (agent, text) = argument.split_once(' ').unwrap_or((argument, ""));
            format!("got {}", task.call("child", agent, text).await?.text).into()
        }
        "forward" => {
            let request = Message::from(argument).data(json!({"n": 1}));
            let request = task.files().into_iter().fold(request, Message::file);
            let call = task.call("child", "helper", request).metadata("from", "parent");
            let outcome = call.priority(7).await?;
            if outcome.files.is_empty() { json!(outcome.data).into() } else { outcome.files.into() }
        }
        "rescue" => {
            let call = if argument == "ask" { helper().timeout(100 * MOMENT) } else { helper() };
            match call.await {
                Err(Error::CallFailed(child)) => {
                    format!("{}: {}", child.state, child.message.unwrap_or_default()).into()
                }
                outcome => outcome?.text.into(),
            }
        }
        "fan" => {
            let mut children = Vec::new();
            for (number, text) in argument.split(',').enumerate() {
                children.push(task.start(&format!("child-{number}"), "helper", text).await?);
            }
            let outcomes = task.wait_settled(&children).await?;
            Value::from_iter(outcomes.iter().map(|end| format!("{}:{}", end.state, end.text)))
                .into()
        }
        "boss" => {
            let call = helper()
                .on_question(async |asked| Ok((asked.text == "Ink or oil?").then_some("oil")));
            format!("got {}", call.await?.text).into()
        }
        "recurse" => task.call("again", "helper", "recurse").await?.text.into(),
        _ => return Err(Failure::reject(format!("There is no scenario named `{scenario}`."))),
    })
}

fn describe(task: &Task) -> Value {
    let history = task.history().iter().map(|said| {
        let texts: Vec<_> = said.parts.iter().filter_map(Part::as_text).collect();
        format!("{}: {}", said.role, texts.join("\n"))
    });
    json!({
        "id": task.id(),
        "thread": task.thread(),
        "turn": task.turn(),
        "attempt": task.attempt(),
        "caller": task.caller().kind,
        "text": task.text(),
        "data": task.data(),
        "metadata": task.metadata(),
        "parts": task.parts().len(),
        "history": Value::from_iter(history),
        "after": Value::from_iter(task.after().iter().map(|outcome| outcome.text.as_str())),
        "key": task.idempotency_key("pay"),
    })
}

async fn reverse_files(task: &Task) -> Result<Vec<File>, Error> {
    task.artifact("sizes", Value::from_iter(task.files().iter().map(File::size))).await?;
    let mut copies = Vec::new();
    for file in task.files() {
        let mut contents = file.read().await?;
        contents.reverse();
        let copy = File::new(format!("copy-{}", file.name()), contents);
        copies.push(file.media_type().into_iter().fold(copy, File::with_media_type));
    }
    Ok(copies)
}

async fn stream(task: &Task) -> Result<(), Failure> {
    task.stream(format!("draft {}:", task.attempt())).await?;
    for number in 0..2000 {
        task.stream(format!(" {number}")).await?;
    }
    if task.attempt() == 1 { Err(Failure::retry_after("again", MOMENT)) } else { Ok(()) }
}

async fn marked_step(task: &Task, key: &str) -> Result<String, Error> {
    task.step(key, async || Ok(mark(key).map(|()| key.to_owned())?)).await
}

async fn gated_step(task: &Task, key: &str) -> Result<String, Error> {
    let work = async || {
        mark(key)?;
        let if_cancelled = MarkStopped;
        while !is_open() {
            tokio::time::sleep(MOMENT).await;
        }
        mem::forget(if_cancelled);
        Ok(key.to_owned())
    };
    task.step(key, work).await
}

struct MarkStopped;

impl Drop for MarkStopped {
    fn drop(&mut self) {
        let _ = mark("stopped");
    }
}

fn is_open() -> bool {
    Path::new("open").exists()
}

fn mark(line: &str) -> io::Result<()> {
    let mut marks = fs::File::options().create(true).append(true).open("marks.txt")?;
    marks.write_all(format!("{line}\n").as_bytes())
}
