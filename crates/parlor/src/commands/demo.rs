//! `demo`: the first-run tour.

use std::path::Path;

use parlor_board::words::count;
use parlor_sdk::Client;
use parlor_wire::Task;

use super::follow::{Follower, unless_interrupted};
use super::{input, results, show};
use crate::args::{Delivery, Format};
use crate::exit::{Failure, Outcome, Status};
use crate::serve::{self, Running};
use crate::ui::{Keyboard, Page, Stream, Tone, note};

const SAMPLE: &str = include_str!("sample.txt");
const AGENT: &str = "summarizer";
const STOCK_ANSWER: &str = "short";

const NEXT: [(&str, &str); 4] = [
    ("parlor init", "write a parlor.toml"),
    ("parlor up", "run the hub; then, in another terminal:"),
    ("parlor send summarizer --file FILE", "hand it a document"),
    ("parlor board", "see every task; also show, why and inbox"),
];

pub async fn demo(file: Option<&Path>) -> Outcome {
    let (name, document) = match file {
        Some(path) => (path.display().to_string(), input::text_file(path)?),
        None => ("a sample essay".to_owned(), SAMPLE.to_owned()),
    };
    if document.trim().is_empty() {
        let hint = "Name a file with some prose in it, or none to use the sample.".to_owned();
        return Err(Failure::usage(format!("There is no text in {name}.")).hint(hint));
    }
    let hub = serve::start_demo().await?;
    let outcome = unless_interrupted(tour(&hub, &name, document)).await;
    hub.stop().await;
    outcome.unwrap_or(Ok(Status::INTERRUPTED))
}

async fn tour(hub: &Running, name: &str, document: String) -> Outcome {
    let client = Client::builder().url(&hub.url).token(&hub.token).build()?;
    let length = count(document.split_whitespace().count() as u64, "word");
    let console = hub.console_link().await;
    note(|page| {
        page.say(Tone::Strong.of("A hub is running for this tour, with one agent"));
        page.item("  ", format!("It is {AGENT}, and needs no model. Strangers can call it at:"));
        for (door, url) in hub.doors() {
            page.row(Tone::Faint.of(format!("  {door:6}")).then(url));
        }
        if let Some(link) = &console {
            page.item("  ", "Watch it, and answer it, in the console:").command(link);
        }
        page.heading(&format!("Handing it {name} ({length})"))
    });

    let task = client.send(AGENT, document).await?;
    let mut follower = Follower::new(&client, &task).keeping_progress();
    let mut keyboard = Keyboard::open(false);
    let mut task = follower.converse(keyboard.as_mut()).await?;
    while let Some(question) = task.questions.first() {
        note(|page| {
            page.say(Tone::Alert.of(format!("{AGENT} asks: ")).then(&question.text))
                .say(format!("With nobody at the keyboard, the tour answers \"{STOCK_ANSWER}\"."))
        });
        client.answer(&question.id, STOCK_ANSWER).await?;
        task = follower.converse(None).await?;
    }

    note(|page| page.heading("The summary"));
    let delivery = Delivery { out: None, format: Format { json: false } };
    let mut result = results::of(task.clone());
    if Stream::Out.is_terminal() {
        result.text = Page::new(Stream::Out).item("  ", &result.text).take();
    } else if !result.text.ends_with('\n') {
        result.text.push('\n');
    }
    results::deliver(&client, &result, &delivery).await?;
    if let (Some(link), Some(mut keyboard)) = (console, keyboard)
        && hub.was_opened(&link).await
    {
        note(|page| page.blank().say("The console stays open. Press Enter to end the tour."));
        keyboard.prompt().await;
    }
    conclude(&client, &task).await
}

async fn conclude(client: &Client, task: &Task) -> Outcome {
    let mut events = show::events(client, task).await?;
    events
        .retain(|event| !matches!(event.kind.as_str(), "progress" | "step" | "artifact" | "woke"));
    note(|page| {
        show::timeline(page.heading("What the board recorded"), &events);
        page.blank().item(
            "  ",
            "While its question was open, the agent held no process or connection. Its steps \
             were on disk, so the hub could have been killed and the task would have gone on.",
        );
        page.heading("The tour's hub is gone now. To run your own");
        for (command, purpose) in NEXT {
            page.item(Tone::Active.of(format!("  {command:36}")), Tone::Faint.of(purpose));
        }
        page
    });
    Ok(Status::DONE)
}
