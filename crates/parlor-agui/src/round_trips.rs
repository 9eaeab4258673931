//! What the door sends, as a client would keep it and send it back.

use axum::body::to_bytes;
use futures_util::stream;
use parlor_hub::Asked;
use parlor_hub::board::{Content, Form, Part, Prompt, QuestionId, TaskId};
use parlor_net::dice::Dice;
use parlor_net::sse;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::input::{self, Input};
use crate::screen::Screen;
use crate::{artifacts, interrupts};

const SEEDS: u64 = 200;

fn over_the_wire(value: &Value) -> Value {
    parlor_net::json::parse(value.to_string().as_bytes()).unwrap()
}

#[test]
fn a_file_that_is_shown_can_be_sent_back() {
    Dice::each(SEEDS, |dice| {
        let blob = Content::Blob { id: "b".to_owned(), size: 5 << 20 };
        let contents = [Content::Bytes(dice.bytes()), Content::Url(dice.text()), blob.clone()];
        let mut part = Part::new(dice.pick(&contents));
        part.name = dice.flip().then(|| dice.text());
        part.media_type = dice.flip().then(|| "image/png".to_owned());

        let shown = over_the_wire(&artifacts::describe("plot", part.clone(), "FILES"));
        let (kind, text) = (dice.pick(&["image", "audio", "video", "document"]), dice.text());
        let piece = json!({"type": kind, "source": shown["source"], "metadata": {"filename": shown["filename"]}});
        let message = json!({"content": [{"type": "text", "text": text}, piece]});

        // A source must have a type, and a large file is a link.
        part.media_type.get_or_insert("application/octet-stream".to_owned());
        if part.content == blob {
            part.content = Content::Url("FILES/b".to_owned());
        }
        assert_eq!(input::parts(&over_the_wire(&message)), Ok(vec![Part::text(text), part]));
    });
}

#[test]
fn json_crosses_as_it_is_in_both_directions() {
    Dice::each(SEEDS, |dice| {
        let data = dice.json(3);
        let shown = artifacts::describe("table", Part::new(Content::Data(data.clone())), "");
        assert_eq!(over_the_wire(&shown), json!({"name": "table", "data": data}));

        let state = json!([data]);
        let run =
            json!({"threadId": "t", "runId": "r", "messages": [], "state": state, "context": []});
        let input: Input = serde_json::from_value(over_the_wire(&run)).unwrap();
        assert_eq!(json!(input.metadata()), json!({"state": state}));
    });
}

#[test]
fn an_interrupt_says_what_fits_and_its_payload_is_the_answer() {
    Dice::each(SEEDS, |dice| {
        let text = dice.text();
        let schema = |form: &Form| {
            let prompt = Prompt { text: text.clone(), form: form.clone(), auth: false };
            let (id, task) = (QuestionId::from_bits(1), TaskId::from_bits(2));
            let asked = Asked { id, task, prompt, deadline: None, is_open: true };
            let interrupt = over_the_wire(&interrupts::interrupt(&asked));
            assert_eq!(interrupt["message"], text);
            interrupt["responseSchema"].clone()
        };
        assert_eq!(schema(&Form::Free), json!({"type": "string"}));
        assert_eq!(interrupts::answer(&Form::Free, &json!(text)), Part::text(&text));

        let choices = dice.some(4, Dice::text);
        let (form, at) = (Form::Choices(choices.clone()), dice.below(choices.len()));
        assert_eq!(interrupts::answer(&form, &schema(&form)["enum"][at]), Part::text(&choices[at]));

        let value = dice.json(2);
        let form = Form::Schema(json!({"const": value}));
        let answer = interrupts::answer(&form, &schema(&form)["const"]);
        assert_eq!(answer.content, Content::Data(value));

        let approved = dice.flip();
        assert_eq!(schema(&Form::Approval)["required"], json!(["approved"]));
        let answer = interrupts::answer(&Form::Approval, &json!({"approved": approved}));
        assert_eq!(answer, Part::text(if approved { "yes" } else { "no" }));
    });
}

/// One run in which the message `m` is given each draft in pieces. Gives the client's new list.
async fn run(mut messages: Vec<Value>, drafts: &[Vec<String>]) -> Vec<Value> {
    let (events, mut sent) = mpsc::channel(1_000);
    let mut screen = Screen::new(events, messages.clone());
    for pieces in drafts {
        let id = screen.rewrite("m", &pieces[0]).await;
        for piece in &pieces[1..] {
            screen.append(&id, piece).await;
        }
    }
    screen.end_all().await;
    drop(screen);

    let body = sse::response(stream::poll_fn(move |context| sent.poll_recv(context))).into_body();
    let body = to_bytes(body, usize::MAX).await.unwrap();
    let mut is_open = false;
    for data in str::from_utf8(&body).unwrap().lines().filter_map(|it| it.strip_prefix("data: ")) {
        let event: Value = serde_json::from_str(data).unwrap();
        let known = messages.iter().position(|message| message["id"] == event["messageId"]);
        match (event["type"].as_str().unwrap(), is_open, known) {
            ("TEXT_MESSAGE_START", false, _) => {
                let new = json!({"id": event["messageId"], "role": event["role"], "content": ""});
                messages.extend(known.is_none().then_some(new));
                is_open = true;
            }
            ("TEXT_MESSAGE_CONTENT", true, Some(at)) => {
                let texts = [&messages[at]["content"], &event["delta"]];
                let text = texts.map(|text| text.as_str().unwrap()).concat();
                messages[at]["content"] = text.into();
            }
            ("TEXT_MESSAGE_END", true, _) => is_open = false,
            ("MESSAGES_SNAPSHOT", false, _) => {
                messages = event["messages"].as_array().unwrap().clone()
            }
            _ => panic!("{event} is out of place"),
        }
    }
    assert!(!is_open);
    messages
}

#[test]
fn a_client_ends_with_the_last_draft_however_much_it_had() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    Dice::each(SEEDS, |dice| {
        let asked = json!({"id": "u", "role": "user", "content": dice.text()});
        let drafts = dice.some(3, |dice| dice.some(4, Dice::text));
        let last = drafts[drafts.len() - 1].concat();
        let expected = [asked.clone(), json!({"id": "m", "role": "assistant", "content": last})];
        assert_eq!(runtime.block_on(run(vec![asked.clone()], &drafts)), expected);

        // The stream breaks after some draft's first piece, and a new run attaches.
        let begun = vec![dice.pick(&drafts).remove(0)];
        let cut_short = runtime.block_on(run(vec![asked], &[begun]));
        assert_eq!(runtime.block_on(run(cut_short, &[vec![last]])), expected);
    });
}
