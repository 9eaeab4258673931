//! The board's parts go out and come back, in each form, with only the losses in `docs/a2a.md`.

use bytes::BytesMut;
use parlor_hub::board::{Content, Part};
use parlor_net::dice::Dice;
use parlor_net::json;
use serde_json::{Map, Value, json};

use crate::client;
use crate::wire::method::Method::Stream;
use crate::wire::model::{
    self, Artifact, ArtifactUpdate, Event, Message, Role, State, Status, StatusUpdate, Task,
};
use crate::wire::schema::Shape;
use crate::wire::{grpc, legacy, protobuf, protojson};

/// What a form makes of a part, or of metadata.
struct Losses(fn(Part) -> Part, fn(Value) -> Value);

impl Losses {
    fn fields(&self, fields: Map<String, Value>) -> Map<String, Value> {
        fields.into_iter().map(|(name, value)| (name, self.1(value))).collect()
    }

    fn parts(&self, dice: &mut Dice) -> Vec<model::Part> {
        let part = |dice: &mut Dice| {
            let content = match dice.below(4) {
                0 => Content::Text(dice.text_or_blank()),
                1 => Content::Data(self.1(dice.json(3))),
                2 => Content::Bytes(dice.bytes()),
                _ => Content::Url(dice.text_or_blank()),
            };
            let (media_type, name) = (dice.maybe(Dice::text), dice.maybe(Dice::text));
            self.0(Part { content, media_type, name, metadata: self.fields(dice.object(1)) })
        };
        model::parts(dice.few(4, part))
    }

    fn message(&self, dice: &mut Dice) -> Message {
        Message {
            message_id: dice.text(),
            task_id: dice.text_or_blank(),
            context_id: dice.text_or_blank(),
            role: dice.pick(&[Role::User, Role::Agent]),
            parts: self.parts(dice),
            metadata: self.fields(dice.object(2)),
            extensions: dice.few(2, Dice::text_or_blank),
            reference_task_ids: dice.few(2, Dice::text_or_blank),
        }
    }

    fn event(&self, dice: &mut Dice) -> Event {
        use State::*;
        let states = [
            Submitted,
            Working,
            InputRequired,
            AuthRequired,
            Completed,
            Failed,
            Canceled,
            Rejected,
        ];
        let (task_id, context_id) = (dice.text(), dice.text());
        let status = Status {
            state: dice.pick(&states),
            message: dice.maybe(|dice| self.message(dice)),
            timestamp: "2026-01-02T03:04:05.678Z".to_owned(),
        };
        let artifact = Artifact {
            artifact_id: dice.text(),
            name: dice.text_or_blank(),
            parts: self.parts(dice),
        };
        let (append, last_chunk) = (dice.flip(), dice.flip());
        match dice.below(4) {
            0 => Event::Message(self.message(dice)),
            1 => Event::StatusUpdate(StatusUpdate { task_id, context_id, status }),
            2 => Event::ArtifactUpdate(ArtifactUpdate {
                task_id,
                context_id,
                artifact,
                append,
                last_chunk,
            }),
            _ => {
                let history = dice.few(2, |dice| self.message(dice));
                Event::Task(Task {
                    id: task_id,
                    context_id,
                    status,
                    artifacts: vec![artifact],
                    history,
                })
            }
        }
    }
}

const NONE: Losses = Losses(|part| part, |value| value);

/// The same seed makes what is sent and, with the losses, what must arrive.
fn check(losses: &Losses, request: fn(Value) -> Value, result: fn(Value) -> Value) {
    Dice::each(200, |dice| {
        let sent = json!({"message": NONE.message(&mut dice.clone())});
        let mut params = protojson::read(Stream.request(), request(sent)).unwrap();
        let arrived: Message = model::typed(params["message"].take()).unwrap();
        assert_eq!(arrived, losses.message(dice));

        let sent = json!(NONE.event(&mut dice.clone()));
        let arrived: Event = client::read(Stream, result(sent)).unwrap();
        assert_eq!(json!(arrived), json!(losses.event(dice)));
    });
}

fn as_text(value: Value) -> Value {
    json::parse(value.to_string().as_bytes()).unwrap()
}

#[test]
fn json_loses_nothing() {
    check(&NONE, as_text, as_text);
}

#[test]
fn over_grpc_every_number_is_a_float() {
    fn floats(value: Value) -> Value {
        match value {
            Value::Array(items) => items.into_iter().map(floats).collect(),
            Value::Object(fields) => fields.into_iter().map(|(k, v)| (k, floats(v))).collect(),
            Value::Number(number) => match number.as_f64().unwrap() {
                whole if whole.fract() == 0.0 && whole.abs() <= 2f64.powi(53) => {
                    json!(whole as i64)
                }
                other => json!(other),
            },
            other => other,
        }
    }
    fn framed(shape: Shape, value: &Value) -> Value {
        let mut received = BytesMut::from(grpc::frame(shape, value));
        protobuf::decode(shape, &grpc::unframe(&mut received, 1 << 20).unwrap().unwrap()).unwrap()
    }
    check(
        &Losses(|part| part, floats),
        |params| framed(Stream.request(), &params),
        |event| framed(Stream.response(), &event),
    );
}

#[test]
fn in_0_3_only_files_have_names_and_media_types() {
    let bare = |part: Part| match part.content {
        Content::Text(_) | Content::Data(_) => Part { name: None, media_type: None, ..part },
        _ => part,
    };
    check(
        &Losses(bare, |value| value),
        |params| legacy::params_up(Stream, as_text(legacy::params_down(params))),
        |event| legacy::result_up(Stream, as_text(legacy::result_down(Stream, event, false))),
    );
}
