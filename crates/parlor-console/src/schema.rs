//! A JSON Schema as the fields of a form, and the filled form as JSON. The board checks the result.

use serde_json::{Map, Number, Value};

use crate::fields::Fields;
use crate::view::words::sentence_case;

const DEEPEST: usize = 3;
const MOST_FIELDS: usize = 100;

pub struct Field<'a> {
    /// Its name in the form, which is made of positions and not of the agent's words.
    pub name: String,
    key: &'a str,
    pub label: String,
    pub description: Option<&'a str>,
    pub default: Option<&'a Value>,
    pub is_required: bool,
    is_nullable: bool,
    pub schema: &'a Value,
    pub control: Control<'a>,
}

pub enum Control<'a> {
    Text,
    Number {
        is_whole: bool,
    },
    /// Each value with its label.
    OneOf(Vec<(Value, String)>),
    AnyOf(Vec<(Value, String)>),
    Lines,
    Group(Vec<Field<'a>>),
    /// For whatever no other control can express.
    Json,
}

struct Walk<'a> {
    root: &'a Value,
    room: usize,
}

impl<'a> Walk<'a> {
    /// Looks through local references, and through "this or null". Also says if it met the latter.
    fn resolve(&self, mut schema: &'a Value) -> (&'a Value, bool) {
        let mut is_nullable = false;
        for _ in 0..8 {
            let target = schema["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
            schema = match (target, schema["anyOf"].as_array().map(Vec::as_slice)) {
                (Some(pointer), _) => self.root.pointer(pointer).unwrap_or(&Value::Null),
                (None, Some([other, null] | [null, other])) if null["type"] == "null" => {
                    is_nullable = true;
                    other
                }
                _ => break,
            };
        }
        let types = schema["type"].as_array();
        (schema, is_nullable || types.is_some_and(|all| all.iter().any(|it| it == "null")))
    }

    fn field(&mut self, outer: &'a Value, name: String, key: &'a str, depth: usize) -> Field<'a> {
        let (schema, is_nullable) = self.resolve(outer);
        let keyword = |word: &str| outer.get(word).or(schema.get(word));
        let items = self.resolve(&schema["items"]).0;
        let properties = schema["properties"].as_object().filter(|it| !it.is_empty());
        let control = match (options(schema), type_of(schema), properties) {
            (Some(options), ..) => Control::OneOf(options),
            (_, Some("string"), _) => Control::Text,
            (_, Some("boolean"), _) => {
                Control::OneOf(vec![(true.into(), "Yes".into()), (false.into(), "No".into())])
            }
            (_, Some(kind @ ("number" | "integer")), _) => {
                Control::Number { is_whole: kind == "integer" }
            }
            (_, Some("array"), _) => match options(items) {
                Some(options) => Control::AnyOf(options),
                None if type_of(items) == Some("string") => Control::Lines,
                None => Control::Json,
            },
            (_, Some("object") | None, Some(all)) if depth < DEEPEST && all.len() <= self.room => {
                self.room -= all.len();
                let required = schema["required"].as_array();
                let fields = all.iter().enumerate().map(|(at, (key, inner))| Field {
                    is_required: required.is_some_and(|all| all.iter().any(|it| it == key)),
                    ..self.field(inner, format!("{name}.{at}"), key, depth + 1)
                });
                Control::Group(fields.collect())
            }
            _ => Control::Json,
        };
        let title = outer["title"].as_str().filter(|title| !title.trim().is_empty());
        Field {
            name,
            key,
            label: title.map_or_else(|| sentence_case(key), str::to_owned),
            description: keyword("description").and_then(Value::as_str),
            default: keyword("default").filter(|value| !value.is_null()),
            is_required: true,
            is_nullable,
            schema,
            control,
        }
    }
}

fn type_of(schema: &Value) -> Option<&str> {
    match schema["type"].as_array().map(Vec::as_slice) {
        Some([other, null] | [null, other]) if null == "null" => other.as_str(),
        Some([only]) => only.as_str(),
        _ => schema["type"].as_str(),
    }
}

pub fn spelt(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn options(schema: &Value) -> Option<Vec<(Value, String)>> {
    let one = |option: &Value| {
        let value = option.get("const")?;
        Some((value.clone(), spelt(option.get("title").unwrap_or(value))))
    };
    let options: Vec<_> = match (schema["enum"].as_array(), schema.get("const")) {
        (Some(values), _) => values.iter().map(|value| (value.clone(), spelt(value))).collect(),
        (_, Some(only)) => vec![(only.clone(), spelt(only))],
        _ => {
            let listed = schema["oneOf"].as_array().or(schema["anyOf"].as_array())?;
            listed.iter().map(one).collect::<Option<_>>()?
        }
    };
    (options.len() <= 500).then_some(options)
}

impl<'a> Field<'a> {
    pub fn of(schema: &'a Value) -> Self {
        Walk { root: schema, room: MOST_FIELDS }.field(schema, "f".to_owned(), "answer", 0)
    }

    /// Whether the browser should refuse to send it blank.
    pub fn must_be_filled(&self) -> bool {
        self.is_required && !self.is_nullable
    }

    pub fn answer(&self, form: &Fields) -> Result<Value, String> {
        Ok(self.read(form)?.unwrap_or_else(|| self.blank().unwrap_or(Value::Null)))
    }

    /// What stands for a required field that was left blank, if anything can.
    fn blank(&self) -> Option<Value> {
        match &self.control {
            _ if self.is_nullable => Some(Value::Null),
            Control::AnyOf(_) | Control::Lines => Some(Value::Array(Vec::new())),
            Control::Group(fields) => {
                let required = fields.iter().filter(|field| field.is_required);
                Some(required.filter_map(|field| Some((field.key, field.blank()?))).collect())
            }
            _ => None,
        }
    }

    /// None if it was left blank.
    fn read(&self, form: &Fields) -> Result<Option<Value>, String> {
        let pick = |options: &[(Value, String)], at: &str| {
            Some(options.get(at.parse::<usize>().ok()?)?.0.clone())
        };
        let label = &self.label;
        Ok(match (&self.control, form.get(&self.name)) {
            (Control::Group(fields), _) => {
                let (mut object, mut is_blank) = (Map::new(), true);
                for field in fields {
                    let given = field.read(form)?;
                    is_blank &= given.is_none();
                    let value = given.or_else(|| field.blank().filter(|_| field.is_required));
                    object.extend(value.map(|value| (field.key.to_owned(), value)));
                }
                (!is_blank).then_some(object.into())
            }
            (_, None) => None,
            (Control::Text, Some(text)) => Some(text.into()),
            (Control::Number { .. }, Some(text)) => {
                let lenient = || Number::from_f64(text.trim().parse().ok()?);
                let number = text.trim().parse::<Number>().ok().or_else(lenient);
                Some(number.ok_or_else(|| format!("{label} must be a number."))?.into())
            }
            (Control::OneOf(options), Some(at)) => pick(options, at),
            (Control::AnyOf(options), _) => {
                Some(form.all(&self.name).filter_map(|at| pick(options, at)).collect())
            }
            (Control::Lines, Some(text)) => {
                Some(text.lines().map(str::trim).filter(|line| !line.is_empty()).collect())
            }
            (Control::Json, Some(text)) => {
                let value = parlor_net::json::parse(text.as_bytes());
                Some(value.map_err(|why| format!("{label} cannot be read. {why}"))?)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn answer(schema: &Value, form: &str) -> Result<Value, String> {
        Field::of(schema).answer(&Fields::parse(form.as_bytes()))
    }

    #[test]
    fn a_form_gives_each_property_its_type() {
        let schema = json!({
            "$defs": {"size": {"enum": ["s", 2]}},
            "properties": {
                "count": {"type": "integer"},
                "size": {"$ref": "#/$defs/size"},
                "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
                "tags": {"type": "array", "items": {"type": "string"}},
                "where": {"type": "object", "properties": {"far": {"type": "boolean"}}},
                "rest": {},
            },
            "required": ["note", "tags"],
        });
        assert_eq!(answer(&schema, ""), Ok(json!({"note": null, "tags": []})));
        assert_eq!(
            answer(&schema, "f.0=3&f.1=1&f.2=7&f.3=a%0D%0A%0D%0Ab&f.4.0=1&f.5=[1]"),
            Ok(json!({"count": 3, "size": 2, "note": "7", "tags": ["a", "b"],
                      "where": {"far": false}, "rest": [1]}))
        );
        assert_eq!(answer(&schema, "f.0=many"), Err("Count must be a number.".to_owned()));
    }

    #[test]
    fn json_too_deep_for_the_board_to_read_back_is_refused() {
        let deep = format!("f={}{}", "[".repeat(126), "]".repeat(126));
        assert!(answer(&json!({}), &deep).unwrap_err().contains("nested deeper"));
    }

    #[test]
    fn a_schema_that_refers_to_itself_still_makes_a_form() {
        let schema =
            json!({"properties": {"next": {"$ref": "#"}, "loop": {"$ref": "#/properties/loop"}}});
        assert_eq!(answer(&schema, "f.0.0.0=1"), Ok(json!({"next": {"next": {"next": 1}}})));
    }
}
