//! The `llm` kind: a model that calls tools until it has an answer.
//!
//! A round is one reply of the model and the results of its calls, each a saved step. A turn reads
//! the saved rounds back and adds one, so the budget of turns bounds a model that never stops.

mod actions;
mod briefing;
mod builtins;
mod consult;
mod conversation;
mod draft;
mod offer;
mod reader;
mod shape;
mod subagents;
mod trouble;
mod window;

use std::collections::BTreeMap;

use async_trait::async_trait;
pub use builtins::BUILTINS;
use parlor_hub::local::{Agent, LocalTurn};
use parlor_hub::{Hub, Parcel, Undelivered};
use parlor_openai::caller::{Model, Reply};
use parlor_wire::frames::Report;
use parlor_wire::{Content, Part};
use serde_json::Value;
pub use shape::check_schema;

use crate::give_up;
use crate::tools::{Patterns, ToolServer, Toolbox};
use actions::Holds;
use consult::Consultation;
use conversation::{Conversation, Entry};
use offer::Offer;
use trouble::Rest;

/// Replies in a row that may miss the schema.
const MISFITS: u32 = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Llm {
    /// The model, and then its fallback.
    pub models: Vec<Model>,
    pub prompt: String,
    pub documents: Vec<Document>,
    pub tools: Vec<ToolServer>,
    pub builtins: Vec<String>,
    /// Patterns for the tools and subagents whose calls a person must approve.
    pub approve: Patterns,
    /// The subagents whose questions come to the model first.
    pub answers: Vec<String>,
    pub output_schema: Option<Value>,
}

/// Something that the model reads before each task.
#[derive(Clone, Debug, PartialEq)]
pub enum Document {
    File(Part),
    Resource { server: String, uri: String },
    Prompt { server: String, name: String, arguments: BTreeMap<String, String> },
}

pub(crate) struct Thinker {
    settings: Llm,
    toolbox: Toolbox,
    rest: Rest,
}

impl Thinker {
    pub fn new(settings: Llm, toolbox: Toolbox) -> Self {
        Self { settings, toolbox, rest: Rest::default() }
    }
}

#[async_trait]
impl Agent for Thinker {
    async fn run(&self, turn: &LocalTurn) -> Result<Report, Report> {
        let work = async {
            let offer = Offer::gather(&self.settings, &self.toolbox, turn).await?;
            let conversation = briefing::open(&self.settings, &self.toolbox, turn).await?;
            let Self { settings, toolbox, rest } = self;
            Run { settings, toolbox, rest, turn, offer, conversation }.advance().await
        };
        turn.stop.run_until_cancelled(work).await.unwrap_or(Err(Report::Abandon))
    }

    async fn clean_up(&self, hub: &Hub, parcel: &Parcel<'_>) -> Result<(), Undelivered> {
        self.toolbox.clean_up(hub, parcel).await
    }
}

/// One turn.
struct Run<'a> {
    settings: &'a Llm,
    toolbox: &'a Toolbox,
    rest: &'a Rest,
    turn: &'a LocalTurn,
    offer: Offer,
    conversation: Conversation,
}

impl Run<'_> {
    async fn advance(&mut self) -> Result<Report, Report> {
        let (mut holds, mut misfits) = (Holds::default(), 0);
        let mut round = 0;
        loop {
            round += 1;
            let key = format!("model/{round}");
            let is_new = !self.turn.frame.steps.contains_key(&key);
            if is_new {
                self.keep_holds(&mut holds).await?;
            }
            let thought = self.consult(&key, self.consultation(misfits > 0)).await?;
            self.conversation.room = thought.room.map(|room| (thought.reply.author.clone(), room));
            let reply = thought.reply;
            let after = if reply.calls.is_empty() {
                let complaint = match self.result(&reply, thought.was_streamed) {
                    Ok(result) => return Ok(Report::Complete { result, message: None }),
                    Err(complaint) => complaint,
                };
                misfits += 1;
                if is_new && misfits >= MISFITS {
                    let words =
                        format!("The model's answer does not fit `output_schema`: {complaint}");
                    return Err(give_up("model_output", words));
                }
                vec![Entry::User(vec![Part::text(shape::correction(&complaint))])]
            } else if thought.is_over_budget {
                // The board fails the task, or keeps it for tomorrow, in place of its next turn.
                return Ok(Report::Suspend);
            } else {
                misfits = 0;
                if is_new {
                    self.announce(round, &reply).await;
                }
                self.act(round, &reply.calls, &mut holds).await?
            };
            if is_new {
                return Ok(Report::Suspend);
            }
            self.conversation.add_round(reply, after);
        }
    }

    /// A local server that is given a schema lets the model write nothing else, not even a call. So
    /// an agent with work to do gets the schema in its prompt alone, until it has missed it.
    fn consultation(&self, is_correcting: bool) -> Consultation<'_> {
        let schema = self.settings.output_schema.as_ref();
        Consultation {
            aside: None,
            tools: &self.offer.tools,
            schema: schema.filter(|_| is_correcting || !self.offer.reaches_out()),
            streams: schema.is_none(),
        }
    }

    /// The error is what the model must put right.
    fn result(&self, reply: &Reply, was_streamed: bool) -> Result<Vec<Part>, String> {
        Ok(match &self.settings.output_schema {
            Some(schema) => {
                let data = shape::read(&shape::validator(schema)?, &reply.text)?;
                vec![Part::new(Content::Data(data))]
            }
            None if was_streamed || reply.text.is_empty() => Vec::new(),
            None => vec![Part::text(&reply.text)],
        })
    }

    /// Progress reaches the caller, and a stranger may not learn of the calls.
    async fn announce(&self, round: u32, reply: &Reply) {
        let frame = &self.turn.frame;
        let shows_work =
            self.turn.hub.fleet().roles.get(&frame.agent).is_some_and(|it| it.show_work);
        if shows_work || frame.caller.kind != "stranger" {
            let mut names: Vec<&str> =
                reply.calls.iter().map(|call| self.offer.title(&call.name)).collect();
            names.dedup();
            let text = format!("Round {round}: {}.", names.join(", "));
            self.turn.tell(Report::Progress { text }).await;
        }
    }
}
