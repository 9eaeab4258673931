//! Questions as interrupts, and their payloads as answers.

use parlor_hub::board::words::clip;
use parlor_hub::board::{Content, Form, Part, limits};
use parlor_hub::{Asked, time};
use serde_json::{Value, json};

pub fn interrupt(asked: &Asked) -> Value {
    let schema = match &asked.prompt.form {
        Form::Free => json!({"type": "string"}),
        Form::Choices(choices) => json!({"type": "string", "enum": choices}),
        Form::Schema(schema) if schema.is_object() => schema.clone(),
        Form::Schema(schema) => json!({"allOf": [schema]}),
        Form::Approval => json!({
            "type": "object",
            "properties": {"approved": {"type": "boolean"}},
            "required": ["approved"],
        }),
    };
    let is_approval = asked.prompt.form == Form::Approval;
    let mut interrupt = json!({
        "id": asked.id.to_string(),
        "reason": if is_approval { "confirmation" } else { "input_required" },
        // The whole of it has gone before, as a message.
        "message": clip(&asked.prompt.text, limits::WORK_CHARS),
        "responseSchema": schema,
    });
    if let Some(deadline) = asked.deadline {
        interrupt["expiresAt"] = time::format(deadline).into();
    }
    interrupt
}

pub fn answer(form: &Form, payload: &Value) -> Part {
    match (form, payload, payload["approved"].as_bool()) {
        (Form::Approval, _, Some(approved)) => Part::text(if approved { "yes" } else { "no" }),
        (_, Value::String(text), _) if !matches!(form, Form::Schema(_)) => Part::text(text),
        _ => Part::new(Content::Data(payload.clone())),
    }
}
