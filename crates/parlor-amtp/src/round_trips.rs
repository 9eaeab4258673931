//! Parts and questions go out and come back, with only the losses in `docs/amtp.md`.

use parlor_hub::board::{Form, Prompt, State, Timestamp};
use parlor_net::dice::Dice;
use parlor_wire::{Content, Part};
use serde_json::Value;

use crate::kind::word::Word;
use crate::mail::{INPUT_REQUIRED, Mail};
use crate::stamp::Stamp;
use crate::{Address, payload};

fn posted(write: impl FnOnce(&mut Mail)) -> Mail {
    let (from, to) = (Address::new("a", "a.example"), Address::new("b", "b.example"));
    let mut mail = Mail::new(&Stamp::of(Timestamp(0), &()), from, to);
    write(&mut mail);
    Mail::read(parlor_net::json::parse(&serde_json::to_vec(&mail).unwrap()).unwrap()).unwrap()
}

/// Some parts, and what must arrive: their texts and links as one text, and their data as one value.
fn sample(dice: &mut Dice) -> (Vec<Part>, Vec<Part>) {
    let (mut lines, mut data) = (Vec::new(), Vec::new());
    let sent = dice.few(5, |dice| {
        let content = match dice.below(3) {
            0 => Content::Data(data.push_mut(dice.json(3)).clone()),
            1 => Content::Text(lines.push_mut(dice.text_or_blank()).clone()),
            _ => Content::Url(lines.push_mut(dice.text()).clone()),
        };
        let mut part = Part::new(content);
        (part.name, part.media_type) = (dice.maybe(Dice::text), dice.maybe(Dice::text));
        part
    });
    let text = Some(lines.join("\n")).filter(|text| !text.is_empty()).map(Part::text);
    let data = if data.len() > 1 { Some(Value::Array(data)) } else { data.pop() };
    (sent, text.into_iter().chain(data.map(|data| Part::new(Content::Data(data)))).collect())
}

#[test]
fn a_request_and_a_result_arrive_as_one_text_and_one_value() {
    Dice::each(200, |dice| {
        let (sent, parts) = sample(dice);
        let request = posted(|mail| mail.payload = payload::of(&sent).into());
        assert_eq!(payload::parts(&request.payload, None), parts);

        let state = dice.pick(&[State::Completed, State::Failed, State::Canceled, State::Rejected]);
        let result = posted(|mail| mail.report(state.as_str(), payload::of(&sent)));
        let id = result.message_id.clone();
        assert_eq!(Word::of(&result, &[]), Word::End { id, state, parts });
    });
}

#[test]
fn a_question_keeps_its_form_unless_no_answer_could_fit_it() {
    Dice::each(200, |dice| {
        let (text, listed) = (dice.text_or_blank(), vec![dice.text(), dice.text()]);
        let schema = Value::Object(dice.object(2));
        let (form, choices, schema) = dice.pick(&[
            (Form::Free, None, None),
            (Form::Choices(listed.clone()), Some(listed), None),
            (Form::Choices(vec!["ink".to_owned(), " ".to_owned()]), None, None),
            (Form::Schema(schema.clone()), None, Some(schema)),
        ]);
        let prompt = Prompt { text: text.clone(), form, auth: false };
        let mail = posted(|mail| mail.report(INPUT_REQUIRED, payload::of_question(&prompt)));
        let id = mail.message_id.clone().unwrap();
        assert_eq!(Word::of(&mail, &[]), Word::Question { id, text, choices, schema });
    });
}
