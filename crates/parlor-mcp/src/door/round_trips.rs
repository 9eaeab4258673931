//! What the door writes is read by our own client, and the other way round.

use base64::prelude::{BASE64_STANDARD, Engine};
use parlor_hub::board::{
    Artifact, Content, Form, Part, Prompt, State, Status, TaskId, Transcript, text_of,
};
use parlor_hub::{View, stored_part};
use parlor_net::dice::Dice;
use parlor_wire::Answer;
use parlor_wire::frames::Ask;
use serde_json::{Value, json};

use super::{forms, outcome, resources, tools};
use crate::rpc::Message;
use crate::server::Peer;
use crate::{content, form, protocol};

const SEEDS: u64 = 200;
const LINK: &str = "https://example.com/a%20b?c";

fn over_the_wire(result: Value) -> Value {
    let sent = Message::Response { id: json!(1), outcome: Ok(result) }.into_json().to_string();
    match Message::parse(sent.as_bytes()) {
        Ok(Message::Response { outcome: Ok(result), .. }) => result,
        other => panic!("{other:?}"),
    }
}

fn file(name: &str, media_type: &str, bytes: Vec<u8>) -> Part {
    let (name, media_type) = (Some(name.to_owned()), Some(media_type.to_owned()));
    Part { name, media_type, ..Part::new(Content::Bytes(bytes)) }
}

fn part(dice: &mut Dice) -> Part {
    match dice.below(4) {
        0 => Part::text(dice.text()),
        1 => Part::new(Content::Data(dice.json(2))),
        2 => Part::new(Content::Url(LINK.to_owned())),
        _ => {
            let media_type = dice.pick(&["image/png", "Audio/wav", "application/pdf"]);
            file(&dice.text(), media_type, dice.bytes())
        }
    }
}

fn completed(name: String, parts: Vec<Part>) -> View {
    let status = Status::Ended { state: State::Completed, message: None };
    let artifacts = vec![Artifact { name, parts }];
    let transcript = Transcript { status, artifacts, ..Transcript::default() };
    View { task: TaskId::from_bits(7), thread: "t".to_owned(), transcript }
}

fn result(view: &View, version: &'static str) -> Vec<Part> {
    let result = outcome::describe("a", view, Peer { version, ..Peer::default() }, None);
    content::of_tool_result(&over_the_wire(result)).into_iter().map(stored_part).collect()
}

fn read(view: &View, uri: &str) -> Part {
    let (task, name, place) = resources::locate(uri).unwrap();
    let artifact = &view.transcript.artifacts[0];
    assert_eq!((task, &name), (view.task.to_string().as_str(), &artifact.name));
    let contents = resources::contents(uri, artifact.parts[place].clone()).unwrap();
    stored_part(content::of_resource(&over_the_wire(contents)).remove(0))
}

#[test]
fn files_in_a_call_arrive_whole() {
    Dice::each(SEEDS, |dice| {
        let (name, text, bytes) = (dice.text(), dice.text(), dice.bytes());
        let files = json!([
            {"name": name, "text": text, "base64": "", "media_type": ""},
            {"name": name, "base64": BASE64_STANDARD.encode(&bytes), "media_type": "image/png"},
        ]);
        let files = serde_json::from_value(over_the_wire(files)).unwrap();
        let expected = [
            Part::text(&text),
            file(&name, "text/plain", text.clone().into_bytes()),
            file(&name, "image/png", bytes),
        ];
        assert_eq!(tools::compose(Part::text(text), files).unwrap().parts, expected);
    });
}

#[test]
fn a_result_has_json_as_text_and_media_in_place_and_links_to_the_rest() {
    Dice::each(SEEDS, |dice| {
        let sent = dice.some(6, part);
        let view = completed(dice.text(), sent.clone());
        let mut received = result(&view, protocol::MODERN).into_iter();

        let json = sent.iter().filter_map(|part| match &part.content {
            Content::Data(data) => Some(data.to_string()),
            _ => None,
        });
        let texts = [text_of(&sent)].into_iter().filter(|text| !text.is_empty()).chain(json);
        let text = texts.collect::<Vec<_>>().join("\n\n");
        if !text.is_empty() {
            assert_eq!(received.next(), Some(Part::text(text)));
        }
        assert!(received.next().unwrap().as_text().unwrap().contains(": completed."));

        let is_attached =
            |part: &&Part| matches!(part.content, Content::Bytes(_) | Content::Url(_));
        let (sent, received): (Vec<_>, Vec<_>) =
            (sent.iter().filter(is_attached).collect(), received.collect());
        assert_eq!(sent.len(), received.len());
        for (sent, received) in sent.into_iter().zip(received) {
            match (sent.media_type.as_deref(), &received.content) {
                (None, link) => assert_eq!(*link, sent.content),
                (Some("application/pdf"), Content::Url(uri)) => {
                    assert_eq!(
                        Part { content: read(&view, uri).content, ..received.clone() },
                        *sent
                    );
                }
                // A block of media has no name.
                _ => assert_eq!(received, Part { name: None, ..sent.clone() }),
            }
        }
    });
}

#[test]
fn every_part_reads_back_as_a_resource() {
    Dice::each(SEEDS, |dice| {
        let view = completed(dice.text(), dice.some(4, part));
        for piece in resources::pieces(&view) {
            let listed = piece.describe();
            let uri = listed["uri"].as_str().unwrap();
            match &piece.part.content {
                Content::Url(url) => assert_eq!(uri, url.as_str()),
                Content::Data(data) => assert_eq!(read(&view, uri), Part::text(data.to_string())),
                content => assert_eq!(read(&view, uri).content, *content),
            }
        }
    });
}

#[test]
fn what_is_past_a_mebibyte_is_left_to_resources() {
    let (text, picture) = ("é".repeat(600_000), file("a", "image/png", vec![0; 600_000]));
    let view = completed("r".to_owned(), vec![Part::text(&text), picture.clone(), picture]);
    let [cut, _, first, second] = &result(&view, protocol::MODERN)[..] else { panic!() };
    assert!(cut.as_text().unwrap().ends_with("Read its artifacts as resources for the rest.]"));
    assert!(matches!((&first.content, &second.content), (Content::Bytes(_), Content::Url(_))));
    assert_eq!(read(&view, &format!("parlor://tasks/{}/r", view.task)), Part::text(text));
    // The oldest version has no links.
    let oldest = result(&view, protocol::UNSTATED);
    assert!(oldest[3].as_text().unwrap().starts_with("[A resource: "));
}

#[test]
fn a_file_is_named_by_the_end_of_its_uri() {
    let name = |uri: &str| {
        content::of_resource(&json!({"contents": [{"uri": uri, "blob": ""}]})).remove(0).name
    };
    assert_eq!(name("file:///a/%C3%A9t%C3%A9%201.pdf?v=2").unwrap(), "été 1.pdf");
    assert_eq!(name("file:///a/"), None);
}

/// The question as another board asks it, and what comes back when it is answered there.
fn relayed(form: Form, text: &str, data: Option<Value>) -> (Ask, Part) {
    let prompt = Prompt { text: "Which?".to_owned(), form, auth: false };
    let shown = form::Form::read(&over_the_wire(forms::params(&prompt, None))).unwrap();
    let mut answer = Answer::default();
    (answer.text, answer.data) = (text.to_owned(), data);
    let filled = over_the_wire(shown.result(Some(&answer)));
    (shown.ask(String::new()), forms::answer(Some(&prompt), &filled["content"]).unwrap())
}

#[test]
fn a_question_and_its_answer_cross_a_form() {
    Dice::each(SEEDS, |dice| {
        let text = dice.text();
        let (ask, answer) = relayed(Form::Free, &text, None);
        assert_eq!((ask.text.as_str(), ask.choices, ask.schema), ("Which?", None, None));
        assert_eq!(answer, Part::text(&text));

        // Choices are shown without the spaces around them, and come back as they were spelt.
        let choices: Vec<String> = (0..3).map(|at| format!("{at}{}", dice.text())).collect();
        let chosen = dice.pick(&choices);
        let (ask, answer) = relayed(Form::Choices(choices.clone()), chosen.trim(), None);
        assert_eq!(ask.choices.unwrap(), choices.iter().map(|it| it.trim()).collect::<Vec<_>>());
        assert_eq!(answer, Part::text(chosen));

        let fields =
            json!({"answer": {"type": "integer", "minimum": 0}, &text: {"type": "string"}});
        let flat = json!({"type": "object", "properties": fields, "required": ["answer"]});
        let value = json!({"answer": dice.below(100), &text: dice.text()});
        let (ask, answer) = relayed(Form::Schema(flat.clone()), "", Some(value.clone()));
        assert_eq!((ask.schema, answer.content), (Some(flat), Content::Data(value)));

        // A form has no lists, so it takes their JSON as text.
        let (list, value) = (json!({"type": "array"}), json!([dice.json(2)]).to_string());
        let (ask, answer) = relayed(Form::Schema(list.clone()), &value, None);
        assert_eq!((ask.text, ask.schema), (format!("Which?\nJSON that fits {list}"), None));
        assert_eq!(answer, Part::text(value));
    });
    // Nor has it approvals.
    let (ask, answer) = relayed(Form::Approval, "no", None);
    assert_eq!((ask.approval, ask.choices.unwrap()), (false, Form::Approval.choices()));
    assert_eq!(answer, Part::text("no"));
}
