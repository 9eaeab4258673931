//! A response as a stream. It is told from its start each time, so its numbers are always the same.

use axum::response::Response;
use futures_util::{Stream, StreamExt, stream};
use parlor_hub::board::Status;
use parlor_net::sse::{self, Event};
use serde_json::{Value, json};

use super::Reply;
use super::reply::{Beat, End};
use super::responses::{message, object, text_part};

pub fn stream(reply: Reply, starting_after: Option<u64>) -> Response {
    sse::response(tell(reply, starting_after).map(|(kind, event)| Event::json(&event).named(kind)))
}

/// Each event with its type.
pub fn tell(
    reply: Reply,
    starting_after: Option<u64>,
) -> impl Stream<Item = (&'static str, Value)> {
    let mut teller = Teller {
        reply,
        starting_after,
        number: 0,
        out: Vec::new(),
        done: Vec::new(),
        progress: Vec::new(),
        is_writing: false,
    };
    for (kind, status) in
        [("response.created", Status::Submitted), ("response.in_progress", Status::Working(None))]
    {
        teller.emit(kind, json!({"response": object(&teller.reply, &status, Vec::new())}));
    }
    let opening = std::mem::take(&mut teller.out);
    let rest = stream::unfold(Some(teller), |teller| async move {
        let mut teller = teller?;
        let goes_on = teller.advance().await;
        Some((std::mem::take(&mut teller.out), goes_on.then_some(teller)))
    });
    stream::iter(opening).chain(rest.flat_map(stream::iter))
}

/// Clients expect one item to end before the next begins. So progress is the summary of a reasoning
/// item until the text begins, and is left out after that.
struct Teller {
    reply: Reply,
    starting_after: Option<u64>,
    number: u64,
    out: Vec<(&'static str, Value)>,
    done: Vec<Value>,
    progress: Vec<Value>,
    is_writing: bool,
}

impl Teller {
    /// False once the stream is over.
    async fn advance(&mut self) -> bool {
        match self.reply.next().await {
            Ok(Beat::Progress(_)) if self.is_writing => {}
            Ok(Beat::Progress(text)) => self.add_progress(&text),
            Ok(Beat::Text(text)) => {
                self.begin_message();
                self.of_message(
                    "response.output_text.delta",
                    json!({"delta": text, "logprobs": []}),
                );
            }
            Ok(Beat::End(end)) => {
                self.end(&end);
                return false;
            }
            Err(error) => {
                // The event's own fields, and the object on which clients raise.
                let mut fields = error.body();
                for key in ["code", "message", "param"] {
                    fields[key] = fields["error"][key].clone();
                }
                self.starting_after = None;
                self.emit("error", fields);
                return false;
            }
        }
        true
    }

    fn emit(&mut self, kind: &'static str, mut fields: Value) {
        if self.starting_after.is_none_or(|seen| self.number > seen) {
            (fields["type"], fields["sequence_number"]) = (kind.into(), self.number.into());
            self.out.push((kind, fields));
        }
        self.number += 1;
    }

    fn of_item(&mut self, kind: &'static str, mut fields: Value) {
        fields["output_index"] = self.done.len().into();
        self.emit(kind, fields);
    }

    fn of_message(&mut self, kind: &'static str, mut fields: Value) {
        (fields["item_id"], fields["content_index"]) = (self.reply.id("msg_").into(), 0.into());
        self.of_item(kind, fields);
    }

    fn close_item(&mut self, item: Value) {
        self.of_item("response.output_item.done", json!({"item": item}));
        self.done.push(item);
    }

    fn reasoning(&self) -> Value {
        json!({"id": self.reply.id("rs_"), "type": "reasoning", "summary": self.progress})
    }

    fn add_progress(&mut self, text: &str) {
        if self.progress.is_empty() {
            self.of_item("response.output_item.added", json!({"item": self.reasoning()}));
        }
        let part = |text: &str| json!({"type": "summary_text", "text": text});
        for (kind, field, value) in [
            ("response.reasoning_summary_part.added", "part", part("")),
            ("response.reasoning_summary_text.delta", "delta", text.into()),
            ("response.reasoning_summary_text.done", "text", text.into()),
            ("response.reasoning_summary_part.done", "part", part(text)),
        ] {
            let (id, index) = (self.reply.id("rs_"), self.progress.len());
            self.of_item(kind, json!({"item_id": id, "summary_index": index, field: value}));
        }
        self.progress.push(part(text));
    }

    fn close_progress(&mut self) {
        if !self.progress.is_empty() {
            self.close_item(self.reasoning());
            self.progress.clear();
        }
    }

    fn begin_message(&mut self) {
        if !std::mem::replace(&mut self.is_writing, true) {
            self.close_progress();
            self.of_item("response.output_item.added", json!({"item": message(&self.reply, None)}));
            self.of_message("response.content_part.added", json!({"part": text_part("")}));
        }
    }

    fn end(&mut self, End { text, status }: &End) {
        let has_failed = self.reply.check(status).is_err();
        self.close_progress();
        if !has_failed {
            self.begin_message();
            self.of_message("response.output_text.done", json!({"text": text, "logprobs": []}));
            self.of_message("response.content_part.done", json!({"part": text_part(text)}));
            self.close_item(message(&self.reply, Some(text)));
        }
        // There is no event for a cancel; the response's status tells the two apart.
        let kind = if has_failed { "response.failed" } else { "response.completed" };
        let response = object(&self.reply, status, std::mem::take(&mut self.done));
        self.emit(kind, json!({"response": response}));
    }
}
