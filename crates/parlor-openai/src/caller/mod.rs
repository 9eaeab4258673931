//! Calling a model at any endpoint that speaks the OpenAI API.
//!
//! Replies are read as loose JSON, because no two providers agree on their shape.

mod chat;
mod dialogue;
mod failure;
mod fragments;
mod responses;

use std::time::Duration;

pub use dialogue::{Call, File, Finish, Medium, Message, Piece, Reply, Request, Tokens, Tool};
pub use failure::{Failure, Trouble};
use futures_util::TryStreamExt;
use parlor_hub::board::words::{clip, suggest};
use parlor_net::outbound::{Remote, Response, StatusCode};
use serde_json::{Map, Value, json};

const LARGEST_EVENT: usize = 16 << 20;
/// A stream spends a few hundred bytes on each token.
const LARGEST_STREAM: usize = 256 << 20;
const LIST_PATIENCE: Duration = Duration::from_secs(5);

/// One `[models.NAME]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub name: String,
    /// What the endpoint calls it.
    pub id: String,
    pub remote: Remote,
    pub api: Api,
    /// Tokens that the request and the reply may have together.
    pub context: Option<u64>,
    pub accepts: Vec<Medium>,
    pub price: Price,
    /// More fields for the body of each request.
    pub parameters: Map<String, Value>,
    pub echo_reasoning: bool,
    /// The longest that it may be silent.
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Chat,
    Responses,
}

impl Api {
    fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Responses => "responses",
        }
    }

    pub(crate) fn reading(self) -> Box<dyn Reading> {
        match self {
            Self::Chat => Box::new(chat::Stream::default()),
            Self::Responses => Box::new(responses::Stream::default()),
        }
    }
}

/// In millionths, for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

impl Price {
    pub fn of(&self, tokens: Tokens) -> f64 {
        let cached = tokens.cached.min(tokens.input);
        let rated = [
            (tokens.input - cached, self.input),
            (cached, self.cached),
            (tokens.output, self.output),
        ];
        rated.iter().map(|(tokens, rate)| *tokens as f64 * *rate as f64 / 1e12).sum()
    }
}

/// Builds a reply out of one API's events.
pub(crate) trait Reading: Send {
    /// Takes an event, or a whole body that was not streamed.
    fn take(&mut self, event: &Value);
    /// What the model has written for the reader so far.
    fn text(&self) -> &str;
    /// None if the reply's end has not come. `is_closed` says that the endpoint marked the end.
    fn finish(self: Box<Self>, is_closed: bool) -> Option<Reply>;
}

impl Model {
    /// Tries once. `on_text` gets the reply's text in pieces, as they come.
    pub async fn complete(
        &self,
        request: &Request<'_>,
        on_text: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Reply, Failure> {
        let url = self.remote.join(self.api.path());
        let sending = self.remote.post(url).json(&self.body(request)).timeout(self.timeout);
        let response = sending.send().await.map_err(|error| Failure::of_network(self, &error))?;
        if !response.status().is_success() {
            return Err(Failure::of_response(self, response).await);
        }
        let mut reply = self.read(response, on_text).await?;
        reply.author = self.author();
        // Here llama.cpp calls a reply completed even when the cap cut it.
        let used = reply.tokens.zip(self.reply_cap()).filter(|_| self.api == Api::Responses);
        if used.is_some_and(|(tokens, cap)| tokens.output >= cap) {
            reply.finish = Finish::Cut;
        }
        Ok(reply)
    }

    pub(crate) fn body(&self, request: &Request<'_>) -> Value {
        let mut body = match self.api {
            Api::Chat => chat::body(self, request),
            Api::Responses => responses::body(self, request),
        };
        (body["model"], body["stream"]) = (json!(self.id), json!(self.streams()));
        self.parameters.iter().for_each(|(key, value)| body[key] = value.clone());
        body
    }

    async fn read(
        &self,
        response: Response,
        on_text: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Reply, Failure> {
        let broke = |error| Failure::of_network(self, &error);
        let mut reading = self.api.reading();
        let mut take = |event: Value| {
            Failure::check_event(self, &event)?;
            let known = reading.text().len();
            reading.take(&event);
            reading.text().get(known..).filter(|new| !new.is_empty()).map(&mut *on_text);
            Ok(())
        };
        let mut is_closed = false;
        match response.media_type().as_str() {
            "text/html" => return Err(Failure::not_an_api(self)),
            "application/json" => take(response.json(LARGEST_EVENT).await.map_err(broke)?)?,
            _ => {
                let (mut events, mut room) = (response.events(LARGEST_EVENT), LARGEST_STREAM);
                while !is_closed && let Some(event) = events.try_next().await.map_err(broke)? {
                    let endless = || Failure::broken(self, "sent a reply that does not end");
                    room = room.checked_sub(event.data.len() + 1).ok_or_else(endless)?;
                    match event.data.trim() {
                        "" => {}
                        "[DONE]" => is_closed = true,
                        data => take(parlor_net::json::parse(data.as_bytes()).map_err(|_| {
                            Failure::broken(self, "sent an event that is not JSON")
                        })?)?,
                    }
                }
            }
        }
        reading
            .finish(is_closed)
            .ok_or_else(|| Failure::broken(self, "stopped before its reply's end"))
    }

    /// Asks for the list of models, which costs nothing, and says what looks wrong.
    pub async fn check(&self) -> Result<(), String> {
        let asking = self.remote.get(self.remote.join("models")).timeout(LIST_PATIENCE);
        let broke = |error| Failure::of_network(self, &error).message;
        let response = asking.send().await.map_err(broke)?;
        match response.status() {
            status if status.is_success() => {}
            StatusCode::NOT_FOUND => {
                let (name, place) = (&self.name, self.remote.name());
                return Err(format!(
                    "[models.{name}] at {place} has no list of models. Check `url`, which usually ends in /v1."
                ));
            }
            _ => return Err(Failure::of_response(self, response).await.message),
        }
        let list: Value =
            response.json(LARGEST_EVENT).await.map_err(|_| Failure::not_an_api(self).message)?;
        let ids: Vec<&str> = items(&list["data"]).filter_map(|it| it["id"].as_str()).collect();
        // Gemini lists `models/NAME`, and Ollama `NAME:latest`.
        let is_it = |id: &&str| {
            *id == self.id
                || id.trim_start_matches("models/").trim_end_matches(":latest") == self.id
        };
        if ids.is_empty() || ids.iter().any(is_it) {
            return Ok(());
        }
        let hint = suggest(&self.id, ids).unwrap_or_default().replace(char::is_control, " ");
        let (name, place, id) = (&self.name, self.remote.name(), clip(&self.id, 100));
        Err(format!("[models.{name}] at {place} does not list the model `{id}`. {hint}"))
    }

    /// The cap on a reply's tokens, under whichever name this endpoint knows it.
    pub fn reply_cap(&self) -> Option<u64> {
        let names = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        names.iter().find_map(|name| self.parameters.get(*name)?.as_u64())
    }

    /// Tells this model's replies from those of another, or of this table before it was edited.
    pub fn author(&self) -> String {
        format!("{:?} {} {}", self.api, self.id, self.remote.name())
    }

    fn streams(&self) -> bool {
        self.parameters.get("stream") != Some(&Value::Bool(false))
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Providers send `""` and `null` alike for "nothing".
fn filled(text: &Value) -> Option<&str> {
    text.as_str().filter(|text| !text.is_empty())
}
