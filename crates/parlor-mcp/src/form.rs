//! A server's form as a question on the board, and the answer as the form's values.

use parlor_wire::Answer;
use parlor_wire::frames::Ask;
use serde_json::{Value, json};

/// A form with one field is asked as that field alone, so that nobody need type JSON.
pub struct Form {
    text: String,
    shape: Shape,
}

enum Shape {
    /// It has no fields, and can only be accepted or declined.
    Consent,
    Choice {
        field: String,
        options: Vec<(String, Value)>,
    },
    Text {
        field: String,
    },
    Typed {
        field: String,
        schema: Value,
    },
    Whole(Value),
}

impl Form {
    /// None if the parameters of `elicitation/create` are not a form.
    pub fn read(params: &Value) -> Option<Self> {
        let schema = &params["requestedSchema"];
        let mut text = params["message"].as_str()?.to_owned();
        if !schema.is_object() || params["mode"] == "url" {
            return None;
        }
        let fields: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
        let shape = match fields[..] {
            [] => Shape::Consent,
            [(field, schema)] => {
                if let Some(description) = schema["description"].as_str() {
                    text = format!("{text}\n{description}");
                }
                Shape::of_field(field.clone(), schema)
            }
            _ => Shape::Whole(schema.clone()),
        };
        Some(Self { text, shape })
    }

    pub fn ask(&self, key: String) -> Ask {
        let mut ask = Ask { key, text: self.text.clone(), ..Ask::default() };
        match &self.shape {
            Shape::Consent => ask.choices = Some(vec!["yes".to_owned(), "no".to_owned()]),
            Shape::Choice { options, .. } => {
                ask.choices = Some(options.iter().map(|(label, _)| label.clone()).collect());
            }
            Shape::Typed { schema, .. } | Shape::Whole(schema) => ask.schema = Some(schema.clone()),
            Shape::Text { .. } => {}
        }
        ask
    }

    /// The result of `elicitation/create`. With no answer, the question expired.
    pub fn result(&self, answer: Option<&Answer>) -> Value {
        let Some(answer) = answer else { return json!({"action": "cancel"}) };
        let content = match &self.shape {
            Shape::Consent if answer.text == "no" => return json!({"action": "decline"}),
            Shape::Consent => json!({}),
            Shape::Choice { field, options } => {
                let chosen = options.iter().find(|(label, _)| *label == answer.text);
                json!({field: chosen.map(|(_, value)| value)})
            }
            Shape::Text { field } => json!({field: answer.text}),
            Shape::Typed { field, .. } => json!({field: answer.data}),
            Shape::Whole(schema) => with_defaults(answer.data.clone().unwrap_or_default(), schema),
        };
        json!({"action": "accept", "content": content})
    }
}

impl Shape {
    fn of_field(field: String, schema: &Value) -> Self {
        let options = options(schema);
        let is_limited = ["minLength", "maxLength", "pattern", "enum", "oneOf"]
            .iter()
            .any(|limit| schema.get(limit).is_some());
        if !options.is_empty() {
            Self::Choice { field, options }
        } else if schema["type"] == "string" && !is_limited {
            Self::Text { field }
        } else {
            Self::Typed { field, schema: schema.clone() }
        }
    }
}

/// Each with the label that a person picks it by. Empty unless the labels tell them apart.
fn options(schema: &Value) -> Vec<(String, Value)> {
    if schema["type"] == "boolean" {
        return vec![("yes".to_owned(), true.into()), ("no".to_owned(), false.into())];
    }
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let plain = list("enum").enumerate().map(|(place, value)| (&schema["enumNames"][place], value));
    let titled = list("oneOf").map(|option| (&option["title"], &option["const"]));
    let mut options: Vec<(String, Value)> = Vec::new();
    for (title, value) in plain.chain(titled) {
        let label = title.as_str().or(value.as_str()).unwrap_or_default().trim();
        if label.is_empty() || options.len() > 200 || options.iter().any(|known| known.0 == label) {
            return Vec::new();
        }
        options.push((label.to_owned(), value.clone()));
    }
    options
}

fn with_defaults(mut content: Value, schema: &Value) -> Value {
    for (field, property) in schema["properties"].as_object().into_iter().flatten() {
        if let (Some(given), Some(usual)) = (content.as_object_mut(), property.get("default")) {
            given.entry(field).or_insert_with(|| usual.clone());
        }
    }
    content
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answered(properties: Value, text: &str, data: Option<Value>) -> (Ask, Value) {
        let params = json!({"message": "?", "requestedSchema": {"properties": properties}});
        let (form, mut answer) = (Form::read(&params).unwrap(), Answer::default());
        (answer.text, answer.data) = (text.to_owned(), data);
        (form.ask(String::new()), form.result(Some(&answer)))
    }

    #[test]
    fn one_field_is_asked_by_itself() {
        let inks = json!([{"const": "k", "title": "Black"}, {"const": "r", "title": "Red"}]);
        let (ask, result) = answered(json!({"ink": {"oneOf": inks}}), "Red", None);
        assert_eq!(ask.choices.unwrap(), ["Black", "Red"]);
        assert_eq!(result["content"], json!({"ink": "r"}));

        let (ask, result) = answered(json!({"n": {"type": "integer"}}), "3", Some(json!(3)));
        assert_eq!(ask.schema.unwrap(), json!({"type": "integer"}));
        assert_eq!(result["content"], json!({"n": 3}));
        assert_eq!(answered(json!({}), "no", None).1, json!({"action": "decline"}));
    }
}
