//! What our own caller writes is read by the door, and the other way round.

use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use parlor_hub::board::{Chunk, Content, Part};
use parlor_net::dice::Dice;
use parlor_net::outbound::{Credentials, Guard, Remote};
use serde_json::{Map, Value, json};

use super::drafts::Drafts;
use super::{Reply, Request, chat, events, files};
use crate::caller::{self, Api, File, Finish, Medium, Message, Model, Piece, Price};
use crate::data_url;

const SEEDS: u64 = 200;

/// Each API, with the field that holds its messages. Nothing is sent to the URL.
fn models() -> [(Model, &'static str); 2] {
    let (url, guard) = ("http://model.invalid/v1".parse().unwrap(), Guard::new(Vec::new()));
    let remote = Remote::new(url, Credentials::default(), guard);
    let model = |api| Model {
        name: "m".to_owned(),
        id: "agent".to_owned(),
        remote: remote.clone(),
        api,
        context: None,
        accepts: Vec::new(),
        price: Price::default(),
        parameters: Map::new(),
        echo_reasoning: false,
        timeout: Duration::ZERO,
    };
    [(model(Api::Chat), "messages"), (model(Api::Responses), "input")]
}

fn over_the_wire(value: &Value) -> Value {
    parlor_net::json::parse(value.to_string().as_bytes()).unwrap()
}

fn file(name: &str, media_type: &str, bytes: Vec<u8>) -> Part {
    let (name, media_type) = (Some(name.to_owned()), Some(media_type.to_owned()));
    Part { name, media_type, ..Part::new(Content::Bytes(bytes)) }
}

/// With the part that it should become. The API names no picture and no sound.
fn piece(dice: &mut Dice) -> (Piece, Part) {
    let (text, bytes) = (dice.text(), dice.bytes());
    if dice.flip() {
        return (Piece::Text(text.clone()), Part::text(text));
    }
    let (media_type, name) = dice.pick(&[
        ("image/png", "image.png"),
        ("image/jpeg", "image.jpeg"),
        ("audio/wav", "audio.wav"),
        ("audio/mpeg", "audio.mp3"),
        ("application/pdf", text.as_str()),
    ]);
    let part = file(name, media_type, bytes.clone());
    let (medium, media_type) = (Medium::of(media_type).unwrap(), media_type.to_owned());
    (Piece::File(File { medium, media_type, name: text.clone(), bytes }), part)
}

#[test]
fn a_request_keeps_its_parts_and_has_the_rest_as_metadata() {
    let models = models();
    Dice::each(SEEDS, |dice| {
        let (pieces, mut parts): (Vec<_>, Vec<_>) = dice.some(4, piece).into_iter().unzip();
        // Text alone goes as one string.
        if let Some(texts) = parts.iter().map(Part::as_text).collect::<Option<Vec<_>>>() {
            parts = vec![Part::text(texts.join("\n\n"))];
        }
        let (system, asked, said) = (dice.text(), dice.text(), dice.text());
        let earlier = format!("User: {asked}\n\nAssistant: {said}");
        let messages = [
            Message::User(vec![Piece::Text(asked)]),
            Message::Assistant(caller::Reply::said(said)),
            Message::User(pieces),
        ];
        let sent =
            caller::Request { system: &system, messages: &messages, tools: &[], schema: None };
        for (model, field) in &models {
            let request = Request::read(&over_the_wire(&model.body(&sent)), field).unwrap();
            let message = request.with_earlier();
            assert_eq!((request.model.as_str(), &message.parts), ("agent", &parts));
            assert_eq!(
                json!(message.metadata),
                json!({"instructions": system, "earlier": earlier})
            );
        }
    });
}

#[test]
fn a_streamed_reply_reads_back_whole_and_counts_no_tokens() {
    Dice::each(SEEDS, |dice| {
        let pieces = dice.some(5, Dice::text);
        let reply = || Reply::canned("agent", pieces.clone());
        let streams = [
            (Api::Chat, chat::chunks(reply(), true).boxed()),
            (Api::Responses, events::tell(reply(), None).map(|(_, event)| event).boxed()),
        ];
        for (api, events) in streams {
            let mut reading = api.reading();
            for event in events.collect::<Vec<_>>().now_or_never().unwrap() {
                reading.take(&over_the_wire(&event));
            }
            assert_eq!(reading.text(), pieces.concat());
            let read = reading.finish(false).unwrap();
            assert_eq!((read.text, read.finish), (pieces.concat(), Finish::Whole));
            assert_eq!(read.tokens, Some(caller::Tokens::default()));
        }
    });
}

fn chunk(name: &str, part: Part, append: bool) -> Chunk {
    Chunk { name: name.to_owned(), parts: vec![part], append, last: false }
}

#[test]
fn a_draft_streams_unbroken_wherever_the_reply_begins_and_whatever_is_attached_meanwhile() {
    Dice::each(SEEDS, |dice| {
        let (pieces, mut drafts) = (dice.some(6, Dice::text), Drafts::default());
        let (begins, mut heard) = (dice.below(pieces.len()), Vec::new());
        for (at, piece) in pieces.iter().enumerate() {
            let more = chunk("result", Part::text(piece), at > 0);
            if at < begins {
                drafts.keep(more);
            } else {
                heard.extend(drafts.add(more));
            }
            if dice.flip() {
                heard.extend(drafts.add(chunk("plot", file("a", "image/png", Vec::new()), false)));
            }
        }
        heard.extend(drafts.add(chunk("result", Part::text(pieces.concat()), false)));
        assert_eq!([heard.concat(), drafts.text(|_| true)], [pieces.concat(), pieces.concat()]);
    });
}

#[test]
fn a_stream_keeps_a_replaced_draft_and_the_final_text_does_not() {
    Dice::each(SEEDS, |dice| {
        let [first, second, other] = ["1", "2", "3"].map(|mark| format!("{mark}{}", dice.text()));
        let mut drafts = Drafts::default();
        for (name, text) in [("result", &first), ("notes", &other), ("result", &second)] {
            drafts.add(chunk(name, Part::text(text), false));
        }
        assert_eq!(drafts.streamed, format!("{first}\n\n{other}\n\n{second}"));
        assert_eq!(drafts.text(|_| true), format!("{second}\n\n{other}"));
    });
}

#[test]
fn what_is_not_text_becomes_markdown_that_no_name_can_break() {
    Dice::each(SEEDS, |dice| {
        let shown = |part: &Part, mut room: u64| files::markdown("a", part, "LINK", &mut room);
        let data = dice.json(2);
        let json = shown(&Part::new(Content::Data(data.clone())), 0);
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), data);

        let (name, bytes) = (dice.text(), [vec![0], dice.bytes()].concat());
        let (picture, size) = (file(&name, "image/png", bytes.clone()), bytes.len() as u64);
        let in_place = shown(&picture, size);
        let (label, url) = in_place.strip_prefix("![").unwrap().split_once("](").unwrap();
        let read = data_url::decode(url.strip_suffix(')').unwrap());
        assert_eq!(read, Some((picture.media_type.clone(), bytes.clone())));
        assert!(!label.contains(['\n', ']', '\\']), "{label}");

        let link = format!("[{label}](LINK)");
        assert_eq!(shown(&picture, size - 1), link);
        assert_eq!(shown(&file(&name, "application/pdf", bytes), size), link);
    });
}
