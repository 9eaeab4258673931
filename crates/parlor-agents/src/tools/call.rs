//! One tool call, made so that it outlasts turns and restarts.
//!
//! A call is a series of rounds. Each sends one thing and saves what came of it, so a later turn
//! replays the saved rounds and goes on from the first that is missing.

use std::sync::Arc;
use std::time::Duration;

use parlor_hub::board::words::span;
use parlor_hub::local::LocalTurn;
use parlor_mcp::client::{self, Error, Exchange, Heard, Question};
use parlor_mcp::rpc::INVALID_PARAMS;
use parlor_wire::frames::{Ask, Report};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, timeout};

use super::Output;
use super::questions::Given;
use super::server::Server;

const MOST_ROUNDS: usize = 200;
/// How often one turn begins a call again before it counts as a failed attempt.
const MOST_REPEATS: u32 = 1;
const PROGRESS_GAP: Duration = Duration::from_millis(250);

pub(super) struct Call<'a> {
    pub server: &'a Arc<Server>,
    pub turn: &'a LocalTurn,
    pub key: &'a str,
    pub tool: &'a client::Tool,
    pub arguments: Value,
    /// The tool is the agent itself. So its progress is the task's, and with no model to tell of
    /// an unknown outcome, a person is asked.
    pub is_agent: bool,
}

/// What came of a round. This is a stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Round {
    #[serde(skip)]
    Done(Output),
    /// A modern server wants these questions answered, and its state sent back.
    Asked {
        requests: Map<String, Value>,
        state: Value,
    },
    /// A legacy server asks, and the call is held open.
    Held(Question),
    /// A modern server goes on with it as this task.
    Task(String),
    Unsent(String),
    /// The server may or may not have done the work.
    Lost(String),
    /// The call ended before it had the answers that it asked for.
    Unheard(String),
}

/// What the next round sends.
enum Next {
    /// With what a modern server asked to have repeated.
    Call {
        more: Value,
        given: Vec<Given>,
    },
    Answer(Question, Given),
}

const FRESH: Next = Next::Call { more: Value::Null, given: Vec::new() };

impl Call<'_> {
    pub async fn run(&self) -> Result<Output, Report> {
        let (mut next, mut repeats) = (FRESH, 0);
        for number in 0..MOST_ROUNDS {
            let key = format!("{}/{number}", self.key);
            let is_new = !self.turn.frame.steps.contains_key(&key);
            let round = if is_new { Some(self.send(&key, &next).await?) } else { None };
            let round = match round {
                Some(Round::Done(output)) => return Ok(output),
                round => self.turn.step(&key, async { round.ok_or(Report::Abandon) }).await?,
            };
            if let Round::Unsent(why) | Round::Lost(why) = &round {
                repeats += u32::from(is_new);
                if repeats > MOST_REPEATS {
                    return Err(self.server.unavailable(why));
                }
            }
            next = match round {
                Round::Done(output) => return Ok(output),
                Round::Task(id) => return self.follow(&key, &id).await,
                Round::Unsent(_) => next,
                Round::Held(question) => {
                    let given = self.answer(&key, &question.params, !question.is_certain).await?;
                    Next::Answer(question, given)
                }
                Round::Asked { requests, state } => {
                    let (responses, given) = self.answer_all(&key, &requests).await?;
                    let more = [("inputResponses", responses), ("requestState", state)];
                    let more = more.into_iter().filter(|(_, value)| !value.is_null()).collect();
                    Next::Call { more, given }
                }
                Round::Lost(why) => {
                    let words = format!("It is not known whether the call took effect: {why}.");
                    match self.may_repeat(&key, &words).await? {
                        true => FRESH,
                        false => return Ok(self.given_up(&words, "Check before you repeat it.")),
                    }
                }
                Round::Unheard(why) => {
                    let words = format!(
                        "The tool asked a question, but the call ended before it had the answer: {why}."
                    );
                    let advice = "It may have done part of its work. If you call it again with the \
                                  same arguments, it gets the answer at once.";
                    match self.may_repeat(&key, &words).await? {
                        true => FRESH,
                        false => return Ok(self.given_up(&words, advice)),
                    }
                }
            };
        }
        Ok(Output::failure(format!("The tool did not finish in {MOST_ROUNDS} exchanges.")))
    }

    async fn may_repeat(&self, key: &str, words: &str) -> Result<bool, Report> {
        let is_safe = self.server.is_idempotent(self.tool);
        if is_safe || !self.is_agent {
            return Ok(is_safe);
        }
        let text = format!("{words} Call `{}` again?", self.tool.name);
        let ask = Ask { key: format!("{key}/again"), text, approval: true, ..Ask::default() };
        Ok(self.turn.ask(ask).await?.text == "yes")
    }

    fn given_up(&self, words: &str, advice_to_model: &str) -> Output {
        match self.is_agent {
            true => Output::failure("The call was interrupted, and has not been repeated."),
            false => Output::failure(format!("{words} {advice_to_model}")),
        }
    }

    async fn send(&self, key: &str, next: &Next) -> Result<Round, Report> {
        let intent = format!("{key}/sent");
        if self.turn.frame.steps.contains_key(&intent) {
            return Ok(Round::Lost("the turn that made it was interrupted".to_owned()));
        }
        let intend = async {
            match self.server.is_idempotent(self.tool) {
                true => Ok(()),
                false => self.turn.step(&intent, async { Ok(()) }).await,
            }
        };
        let (heard, given) = match next {
            Next::Call { more, given } => {
                let client = self.server.client().await;
                let client = client.map_err(|error| self.server.unavailable(&error))?;
                intend.await?;
                let heard =
                    async { self.listen(client.call(self.tool, &self.arguments, more)?).await };
                match heard.await {
                    // Servers sign their state with a key or a time limit that need not last.
                    Err(Error::Refused(error))
                        if error.code == INVALID_PARAMS && more.get("requestState").is_some() =>
                    {
                        (
                            Ok(Round::Unheard(
                                "the server no longer takes its own state".to_owned(),
                            )),
                            &given[..],
                        )
                    }
                    heard => (heard, &given[..]),
                }
            }
            Next::Answer(question, given) => {
                intend.await?;
                (self.reply(question, given).await, std::slice::from_ref(given))
            }
        };
        let round = heard.unwrap_or_else(|error| match error {
            Error::Unsent(why) => Round::Unsent(self.server.redact(&why)),
            Error::Lost(why) => Round::Lost(self.server.redact(&why)),
            Error::Refused(error) => {
                Round::Done(Output::failure(self.server.redact(&error.to_string())))
            }
        });
        if matches!(round, Round::Unheard(_)) {
            self.keep_unheard(given).await?;
        }
        Ok(round)
    }

    async fn reply(&self, question: &Question, given: &Given) -> Result<Round, Error> {
        let Some(exchange) = self.server.take(self.turn.id.task, self.key) else {
            return Ok(Round::Unheard("the connection to the server did not last".to_owned()));
        };
        if exchange.answer(question, given.result.clone()).await? {
            return self.listen(exchange).await;
        }
        Ok(Round::Unheard("the server stopped waiting".to_owned()))
    }

    async fn listen(&self, mut exchange: Exchange) -> Result<Round, Error> {
        let (patience, mut quiet_until) = (self.server.settings.timeout, Instant::now());
        loop {
            let Ok(heard) = timeout(patience, exchange.next()).await else {
                return Ok(Round::Done(Output::failure(format!(
                    "The tool gave no result in {}, and the call was cancelled. \
                     It may have taken effect.",
                    span(patience)
                ))));
            };
            match heard? {
                Heard::Progress(_) if Instant::now() < quiet_until => {}
                Heard::Progress(text) => {
                    self.progress(&text).await;
                    quiet_until = Instant::now() + PROGRESS_GAP;
                }
                Heard::Question(question) => {
                    self.server.hold(&self.turn.hub, self.turn.id.task, self.key, exchange);
                    return Ok(Round::Held(question));
                }
                Heard::Result(result) => return Ok(self.read(&result)),
            }
        }
    }

    fn read(&self, result: &Value) -> Round {
        match (result["resultType"].as_str(), result["taskId"].as_str()) {
            (None | Some("complete"), _) => {
                Round::Done(Output::of_result(result, &self.server.settings))
            }
            (Some("task"), Some(id)) => Round::Task(id.to_owned()),
            (Some("input_required"), _) => Round::Asked {
                requests: result["inputRequests"].as_object().cloned().unwrap_or_default(),
                state: json!(result["requestState"].as_str()),
            },
            _ => Round::Done(Output::failure("The tool's result is of an unknown type.")),
        }
    }

    /// A stranger is not told of a model's tools, unless the agent shows its work.
    pub async fn progress(&self, text: &str) {
        let (frame, fleet) = (&self.turn.frame, self.turn.hub.fleet());
        let shows_work = fleet.roles.get(&frame.agent).is_some_and(|role| role.show_work);
        let text = self.server.redact(text);
        let labelled = format!("{}.{}: {text}", self.server.settings.name, self.tool.name);
        let report = match (self.is_agent, shows_work) {
            (true, _) => Report::Progress { text },
            (false, true) => Report::Progress { text: labelled },
            (false, false) => Report::Log { text: labelled },
        };
        self.turn.tell(report).await;
    }
}

/// Checks the arguments here, since some servers take anything. A schema that cannot be compiled
/// is left to its server.
pub(super) fn checked(schema: &Value, mut arguments: Value) -> Result<Value, String> {
    let Ok(validator) = jsonschema::validator_for(schema) else { return Ok(arguments) };
    // Models write null for an argument that they mean to leave out.
    if let (false, Some(given)) = (validator.is_valid(&arguments), arguments.as_object_mut()) {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        given.retain(|name, value| !value.is_null() || required.iter().any(|it| it == name));
    }
    let fit = crate::schema::check(&validator, &arguments);
    fit.map(|()| arguments).map_err(|faults| format!("The arguments do not fit the tool: {faults}"))
}
