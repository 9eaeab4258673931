//! What a reply says.

use parlor_hub::board::State;
use parlor_wire::Part;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::mail::{INPUT_REQUIRED, Mail, TASK_STATE};
use crate::payload;

/// A reply, as its task is given it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Word {
    Question { id: String, text: String, choices: Option<Vec<String>>, schema: Option<Value> },
    End { id: Option<String>, state: State, parts: Vec<Part> },
    Bounce(String),
}

impl Word {
    pub fn of(mail: &Mail, files: &[Part]) -> Self {
        let (state, mut payload) = (mail.header(TASK_STATE), mail.payload.clone());
        if let (Some(INPUT_REQUIRED), Some(id)) = (state, mail.message_id.clone()) {
            return Self::Question {
                id,
                text: payload["text"].as_str().map_or_else(|| payload.to_string(), str::to_owned),
                choices: parlor_net::choices::read(&payload["choices"]),
                schema: payload.get("schema").filter(|schema| schema.is_object()).cloned(),
            };
        }
        if let (Some(_), Some(fields)) = (state, payload.as_object_mut()) {
            fields.shift_remove("status");
        }
        let mut parts = payload::parts(&payload, mail.subject.as_deref());
        parts.extend_from_slice(files);
        let state = State::ALL.into_iter().find(|it| !it.is_live() && Some(it.as_str()) == state);
        Self::End { id: mail.message_id.clone(), state: state.unwrap_or(State::Completed), parts }
    }
}
