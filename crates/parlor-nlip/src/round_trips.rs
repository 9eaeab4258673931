//! The board's parts go out and come back, in each form, with only the losses in `docs/nlip.md`.

use fe2o3_amqp_types::messaging::Properties;
use parlor_hub::board::{Content, Part};
use parlor_net::dice::Dice;
use parlor_net::media::UNKNOWN;
use serde_json::json;

use crate::amqp::Letter;
use crate::compose;
use crate::contents::Contents;
use crate::encoding::Encoding;
use crate::fuzz::connection;
use crate::wire::{Message, Received};

/// A part, and what must arrive of it. None for plain words, which are joined.
fn sample(dice: &mut Dice) -> (Part, Option<Part>) {
    let name = dice.maybe(Dice::text);
    let part = |content, media_type: Option<&str>| Part {
        media_type: media_type.map(str::to_owned),
        name: name.clone(),
        ..Part::new(content)
    };
    let whole = |part: Part| (part.clone(), Some(part));
    let (sent, arrives) = match dice.below(7) {
        0 => {
            let media_type = dice.pick(&[None, Some("text/markdown"), Some("text/x-uri")]);
            (part(Content::Text(dice.text()), media_type), None)
        }
        1 => {
            let media_type = dice.pick(&["text/html", "text/xml", "text/x-python"]);
            whole(part(Content::Text(dice.text_or_blank()), Some(media_type)))
        }
        2 => {
            let data = dice.json(3);
            let wrapped = if data.is_object() { data.clone() } else { json!({"value": data}) };
            (part(Content::Data(data), None), Some(part(Content::Data(wrapped), None)))
        }
        3 => {
            let place =
                json!({"format": "location", "subformat": "gps", "content": dice.text_or_blank()});
            whole(part(Content::Data(place), None))
        }
        4 => whole(part(Content::Url(dice.text_or_blank()), None)),
        5 => {
            let media_type = dice.pick(&["image/png", "audio/ogg", "video/mp4"]);
            whole(part(Content::Bytes(dice.bytes()), Some(media_type)))
        }
        // Any other file is known by its extension.
        _ => {
            let (name, given, found) = dice.pick(&[
                (Some("a.pdf"), UNKNOWN, "application/pdf"),
                (None, "text/csv; charset=utf-8", "text/csv"),
                (None, "application/vnd.unheard-of", UNKNOWN),
            ]);
            let content = Content::Bytes(dice.bytes());
            let file =
                |it| Part { name: name.map(str::to_owned), ..part(content.clone(), Some(it)) };
            (file(given), Some(file(found)))
        }
    };
    (Part { metadata: dice.object(0), ..sent }, arrives)
}

fn check(carry: impl Fn(&Message) -> Result<Received, String>) {
    Dice::each(200, |dice| {
        let samples = dice.few(5, sample);
        let words = samples.iter().filter(|(_, arrives)| arrives.is_none());
        let words = Vec::from_iter(words.filter_map(|(sent, _)| sent.as_text())).join("\n");
        let words = (!words.is_empty()).then(|| Part::text(words));
        let (sent, attached): (Vec<_>, Vec<_>) = samples.into_iter().unzip();
        let expected = words.into_iter().chain(attached.into_iter().flatten()).collect();
        let received = carry(&compose::request(sent, None)).unwrap();
        assert_eq!(Contents::from(received).parts, Ok(expected));
    });
}

#[test]
fn parts_come_back_from_json_and_cbor() {
    for encoding in [Encoding::Json, Encoding::Cbor] {
        check(|message| encoding.read(&encoding.write(message)));
    }
}

#[test]
fn parts_come_back_from_an_amqp_connection() {
    for encoding in [Encoding::Json, Encoding::Cbor] {
        check(|message| {
            let letter = Letter::write(Properties::default(), None, encoding, message).unwrap();
            let delivered =
                connection::serve(&connection::client_bytes(true, &letter), 99, 1 << 20);
            let Letter { properties, body, .. } = Letter::read(&delivered[0]);
            body?.read(&properties)
        });
    }
}
