//! The controls for a question's schema.

use maud::{Markup, html};
use serde_json::Value;

use crate::schema::{Control, Field, spelt};

/// Up to this many options are shown side by side, and more in a list.
const FEW: usize = 5;

/// `is_wanted` is false inside a group that may be left blank as a whole.
pub fn controls(field: &Field<'_>, is_top: bool, is_wanted: bool) -> Markup {
    let (name, required) = (&field.name, is_wanted && field.must_be_filled());
    let caption =
        html! { (field.label) @if !field.must_be_filled() { span.muted { " (optional)" } } };
    let about = html! { @if let Some(words) = field.description { span.about { (words) } } };
    let is_default = |value: &Value| match field.default {
        Some(Value::Array(values)) => values.contains(value),
        default => default == Some(value),
    };
    let boxes = |kind: &str, options: &[(Value, String)]| {
        html! {
            fieldset.field {
                legend.label { (caption) } (about)
                div.options {
                    @for (at, (value, label)) in options.iter().enumerate() {
                        label.option {
                            input type=(kind) name=(name) value=(at) checked[is_default(value)] required[required && kind == "radio"];
                            (label)
                        }
                    }
                }
            }
        }
    };
    let (default, keyword) = (field.default.map(spelt), |word| field.schema.get(word).map(spelt));
    let control = match &field.control {
        Control::Group(fields) => {
            let inner = html! { @for inner in fields { (controls(inner, false, required)) } };
            return html! {
                @if is_top { (inner) } @else { fieldset.group { legend.label { (caption) } (about) (inner) } }
            };
        }
        Control::OneOf(options) if options.len() <= FEW => return boxes("radio", options),
        Control::AnyOf(options) => return boxes("checkbox", options),
        Control::OneOf(options) => html! {
            select name=(name) required[required] {
                option value="" { "Choose…" }
                @for (at, (value, label)) in options.iter().enumerate() {
                    option value=(at) selected[is_default(value)] { (label) }
                }
            }
        },
        Control::Text => match field.schema["format"].as_str() {
            Some(format @ ("email" | "date" | "uri")) => html! {
                input type=(if format == "uri" { "url" } else { format }) name=(name) value=[default] required[required];
            },
            _ => {
                html! { textarea name=(name) rows="1" required[required] { (default.unwrap_or_default()) } }
            }
        },
        Control::Number { is_whole } => html! {
            input type="number" name=(name) value=[default] required[required]
                step=(if *is_whole { "1" } else { "any" }) min=[keyword("minimum")] max=[keyword("maximum")];
        },
        Control::Lines => {
            let lines: Vec<String> =
                field.default.and_then(Value::as_array).into_iter().flatten().map(spelt).collect();
            html! { textarea name=(name) rows="3" placeholder="One on each line" { (lines.join("\n")) } }
        }
        Control::Json => html! {
            textarea.mono name=(name) rows="3" placeholder="JSON" required[required] {
                (field.default.map(Value::to_string).unwrap_or_default())
            }
        },
    };
    html! { label.field { span.label { (caption) } (about) (control) } }
}

/// Whether some field has to be written as JSON, for which the schema itself is worth showing.
pub fn needs_json(field: &Field<'_>) -> bool {
    match &field.control {
        Control::Group(fields) => fields.iter().any(needs_json),
        control => matches!(control, Control::Json),
    }
}
