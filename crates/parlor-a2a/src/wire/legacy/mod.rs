//! Between the JSON of version 0.3 and that of 1.0. "Up" is to 1.0.
//!
//! Going up, whatever has the wrong shape is left as it is, for the reader of 1.0 to refuse.

mod card;

pub use card::{add_twins, card_up};
use serde_json::{Map, Value, json};

use super::method::Method;

/// How the official SDKs mark data that was wrapped because 0.3 takes only objects.
const WRAPPED: &str = "data_part_compat";
/// Each event's `kind`, and its key in 1.0.
const EVENTS: [(&str, &str); 4] = [
    ("task", "task"),
    ("message", "message"),
    ("status-update", "statusUpdate"),
    ("artifact-update", "artifactUpdate"),
];
/// The fields of a 0.3 file, and those of a 1.0 part.
const FILE: [(&str, &str); 4] =
    [("bytes", "raw"), ("uri", "url"), ("name", "filename"), ("mimeType", "mediaType")];

fn take(value: &mut Value, key: &str) -> Option<Value> {
    value.as_object_mut()?.shift_remove(key)
}

fn put(value: &mut Value, key: &str, item: impl Into<Option<Value>>) {
    if let (Some(fields), Some(item)) = (value.as_object_mut(), item.into()) {
        fields.insert(key.to_owned(), item);
    }
}

fn rename(value: &mut Value, from: &str, to: &str) {
    let item = take(value, from);
    put(value, to, item);
}

/// Changes what is under `key` or, if that is a list, each of its items.
fn edit(value: &mut Value, key: &str, change: impl Fn(&mut Value)) {
    match value.get_mut(key) {
        Some(Value::Array(items)) => items.iter_mut().for_each(change),
        Some(item) => change(item),
        None => {}
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Up,
    Down,
}

impl Way {
    /// `input-required` and `TASK_STATE_INPUT_REQUIRED`.
    fn choice(self, prefix: &str, value: &mut Value) {
        let Some(name) = value.as_str() else { return };
        *value = match (self, name.strip_prefix(prefix)) {
            (Self::Up, None) if name == "unknown" => format!("{prefix}UNSPECIFIED"),
            (Self::Up, None) => format!("{prefix}{}", name.to_uppercase().replace('-', "_")),
            (Self::Down, Some(name)) => name.to_lowercase().replace('_', "-"),
            _ => return,
        }
        .into();
    }

    fn part(self, part: &mut Value) {
        if self == Self::Up { part_up(part) } else { part_down(part) }
    }

    fn message(self, message: &mut Value) {
        edit(message, "role", |role| self.choice("ROLE_", role));
        edit(message, "parts", |part| self.part(part));
        put(message, "kind", (self == Self::Down).then(|| json!("message")));
    }

    /// A task, a message, or an update of either kind.
    fn body(self, body: &mut Value) {
        if body.get("parts").is_some() {
            return self.message(body);
        }
        edit(body, "status", |status| {
            edit(status, "state", |state| self.choice("TASK_STATE_", state));
            edit(status, "message", |message| self.message(message));
        });
        edit(body, "history", |message| self.message(message));
        for key in ["artifact", "artifacts"] {
            edit(body, key, |artifact| edit(artifact, "parts", |part| self.part(part)));
        }
    }
}

fn part_up(part: &mut Value) {
    if let Some(mut file) = take(part, "file") {
        FILE.into_iter().for_each(|(old, new)| put(part, new, take(&mut file, old)));
    }
    if part.get_mut("metadata").and_then(|it| take(it, WRAPPED)).is_some_and(|it| it == true) {
        edit(part, "data", |data| *data = take(data, "value").unwrap_or_default());
    }
}

fn part_down(part: &mut Value) {
    let file = FILE.into_iter().filter_map(|(old, new)| Some((old.to_owned(), take(part, new)?)));
    let file: Map<String, Value> = file.collect();
    let kind = ["text", "data"].into_iter().find(|kind| part.get(kind).is_some());
    part["kind"] = kind.unwrap_or("file").into();
    match kind {
        None => part["file"] = file.into(),
        Some("data") if !part["data"].is_object() => {
            part["data"] = json!({"value": part["data"].take()});
            part["metadata"][WRAPPED] = true.into();
        }
        Some(_) => {}
    }
}

fn push_up(push: &mut Value) {
    edit(push, "authentication", |authentication| {
        let first = take(authentication, "schemes").and_then(|schemes| schemes.get(0).cloned());
        put(authentication, "scheme", first);
    });
}

fn push_down(mut push: Value) -> Value {
    edit(&mut push, "authentication", |authentication| {
        let schemes = Value::from_iter(take(authentication, "scheme"));
        put(authentication, "schemes", schemes);
    });
    json!({"taskId": take(&mut push, "taskId"), "pushNotificationConfig": push})
}

pub fn params_up(method: Method, mut params: Value) -> Value {
    match method {
        Method::Send | Method::Stream => {
            edit(&mut params, "message", |message| Way::Up.message(message));
            edit(&mut params, "configuration", |given| {
                let hurries =
                    take(given, "blocking").map(|it| it.as_bool().map_or(it, |b| json!(!b)));
                put(given, "returnImmediately", hurries);
                edit(given, "pushNotificationConfig", push_up);
                rename(given, "pushNotificationConfig", "taskPushNotificationConfig");
            });
        }
        Method::SetPush => {
            let mut push = take(&mut params, "pushNotificationConfig").unwrap_or(json!({}));
            push_up(&mut push);
            put(&mut push, "taskId", take(&mut params, "taskId"));
            return push;
        }
        Method::GetPush | Method::ListPush | Method::DeletePush => {
            rename(&mut params, "id", "taskId");
            rename(&mut params, "pushNotificationConfigId", "id");
        }
        _ => {}
    }
    params
}

/// For the requests that Parlor makes.
pub fn params_down(mut params: Value) -> Value {
    edit(&mut params, "message", |message| Way::Down.message(message));
    edit(&mut params, "configuration", |given| {
        let waits = take(given, "returnImmediately").is_none_or(|it| it != true);
        put(given, "blocking", json!(waits));
        // Servers from before 0.3 require it.
        put(given, "acceptedOutputModes", json!([]));
    });
    params
}

pub fn result_up(method: Method, mut result: Value) -> Value {
    let told = EVENTS.into_iter().find(|(kind, _)| result["kind"] == *kind).map(|(_, key)| key);
    let guessed = if result.get("parts").is_some() { "message" } else { "task" };
    Way::Up.body(&mut result);
    match method {
        Method::Get | Method::Cancel => result,
        _ => Value::from_iter([(told.unwrap_or(guessed), result)]),
    }
}

/// `is_last` says that a stream closes after it.
pub fn result_down(method: Method, mut result: Value, is_last: bool) -> Value {
    match method {
        Method::Send | Method::Stream | Method::Subscribe => {
            let found =
                EVENTS.into_iter().find_map(|(kind, key)| Some((kind, take(&mut result, key)?)));
            let Some((kind, mut body)) = found else { return result };
            Way::Down.body(&mut body);
            body["kind"] = kind.into();
            put(&mut body, "final", (kind == "status-update").then_some(json!(is_last)));
            body
        }
        Method::Get | Method::Cancel => {
            result_down(Method::Send, Value::from_iter([("task", result)]), is_last)
        }
        Method::SetPush | Method::GetPush => push_down(result),
        Method::ListPush => match result["configs"].take() {
            Value::Array(configs) => configs.into_iter().map(push_down).collect(),
            _ => json!([]),
        },
        Method::DeletePush => Value::Null,
        Method::List | Method::ExtendedCard => result,
    }
}
