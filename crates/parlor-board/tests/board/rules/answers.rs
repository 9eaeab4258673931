//! What fits a question's form.

use parlor_board::*;
use serde_json::{Value, json};

use crate::verbs::*;

/// The answer as the agent gets it, or the words of the refusal.
fn read(form: &Form, parts: Vec<Part>) -> Result<Answer, String> {
    let mut board = board();
    let turn = board.begin();
    let id = board.ask(turn, Report::Ask(question("q", "Well?", form.clone())));
    let intent = Intent::Answer { task: turn.task, question: None };
    let result =
        board.accept(Converse { message: Message::new(parts), ..converse(owner(), intent, "") });
    if result.is_ok() {
        return Ok(board.answer_to(id).clone());
    }
    assert_eq!(board.question(id).closure, None);
    Err(refused(result, RefusalKind::Unfit))
}

fn typed(form: &Form, text: &str) -> Result<Answer, String> {
    read(form, vec![Part::text(text)])
}

fn choices(choices: &[&str]) -> Form {
    Form::Choices(choices.iter().map(|choice| (*choice).to_owned()).collect())
}

#[test]
fn choices_match_as_people_type_them() {
    let form = choices(&["Ink", "Oil paint", "Éosine"]);
    for text in ["Oil paint", " oil   PAINT\r\n", "oilpaint", "\"Oil paint\".", "2", "2.", "2)"] {
        assert_eq!(typed(&form, text).unwrap().text, "Oil paint", "{text:?}");
    }
    assert_eq!(typed(&form, "éosine").unwrap().text, "Éosine");
    for text in ["", "0", "4", "oil", "ink or oil paint"] {
        assert_says(&typed(&form, text).unwrap_err(), "1. Ink, 2. Oil paint, 3. Éosine");
    }
}

#[test]
fn a_choices_own_text_comes_before_a_number_or_a_likeness() {
    assert_eq!(typed(&choices(&["2", "4"]), "2").unwrap().text, "2");
    let form = choices(&["us", "US"]);
    assert_eq!(typed(&form, "US").unwrap().text, "US");
    assert!(typed(&form, "Us").is_err());
}

#[test]
fn a_blank_answer_picks_no_choice() {
    let form = choices(&["!", "?"]);
    assert_eq!(typed(&form, "!").unwrap().text, "!");
    assert!(typed(&form, "").is_err());
}

#[test]
fn an_approval_is_yes_or_no() {
    for (text, meant) in [("YES", "yes"), ("y", "yes"), ("No.", "no"), ("n", "no")] {
        assert_eq!(typed(&Form::Approval, text).unwrap().text, meant);
    }
    assert_eq!(
        read(&Form::Approval, vec![Part::new(Content::Data(json!(false)))]).unwrap().text,
        "no"
    );
    for text in ["", "maybe", "yes, but not now"] {
        assert!(typed(&Form::Approval, text).is_err(), "{text:?}");
    }
}

#[test]
fn a_schema_takes_data_or_typed_json_and_says_what_is_wrong() {
    let form = Form::Schema(
        json!({"type": "object", "properties": {"copies": {"type": "integer"}}, "required": ["copies"]}),
    );
    let value = json!({"copies": 2});
    assert_eq!(typed(&form, r#"{"copies": 2}"#).unwrap().data, Some(value.clone()));
    let answer = read(&form, vec![Part::new(Content::Data(value.clone()))]).unwrap();
    assert_eq!((answer.data, answer.attachments), (Some(value), vec![]));
    assert_says(&typed(&form, r#"{"copies": "two"}"#).unwrap_err(), "at /copies");
    assert_says(&typed(&form, r#"{"copies": "#).unwrap_err(), "not valid JSON");
    let deep = format!("{}{}", "[".repeat(100), "]".repeat(100));
    assert_says(&typed(&form, &deep).unwrap_err(), "nested");
}

#[test]
fn typed_text_is_the_json_that_it_spells_or_else_a_string() {
    for (kind, text, value) in [
        ("integer", "42", json!(42)),
        ("string", "42", json!("42")),
        ("string", "[draft]", json!("[draft]")),
        ("null", "null", Value::Null),
    ] {
        assert_eq!(typed(&Form::Schema(json!({"type": kind})), text).unwrap().data, Some(value));
    }
}

#[test]
fn files_come_along_with_an_answer() {
    let file = Part::new(Content::Bytes(vec![0, 255]));
    let answer = read(&Form::Free, vec![Part::text("this one"), file.clone()]).unwrap();
    assert_eq!((answer.text.as_str(), answer.attachments), ("this one", vec![file]));
}

#[test]
fn a_question_that_nothing_could_answer_is_refused() {
    let mut board = board();
    let turn = board.begin();
    for form in [choices(&[]), choices(&["a", " "]), Form::Schema(json!({"type": "colour"}))] {
        refused(
            board.report(turn, Report::Ask(question("q", "Well?", form))),
            RefusalKind::Invalid,
        );
    }
    board.complete(turn);
}
