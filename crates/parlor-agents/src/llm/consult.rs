//! Getting one reply: from the model or its fallback, counted and saved.

use std::time::{Duration, Instant};

use parlor_hub::board::Work;
use parlor_hub::local::retry;
use parlor_openai::caller::{
    Failure, Finish, Message, Model, Piece, Reply, Request, Tokens, Tool, Trouble,
};
use parlor_wire::Usage;
use parlor_wire::frames::{self, Report};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::trouble::{ending, too_long};
use super::window::{self, Script, estimate};
use super::{Run, draft};
use crate::give_up;

/// The pauses before asking a busy endpoint again within the turn.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// For a longer wait the turn ends, so that `why` shows it.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub(super) struct Consultation<'a> {
    /// A last message, which does not become part of the conversation.
    pub aside: Option<&'a str>,
    pub tools: &'a [Tool],
    pub schema: Option<&'a Value>,
    pub streams: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Thought {
    #[serde(flatten)]
    pub reply: Reply,
    /// The tokens that the model turned out to take, if it ever refused more.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub room: Option<u64>,
    /// This turn's draft of the result is the reply's text.
    #[serde(skip)]
    pub was_streamed: bool,
    #[serde(skip)]
    pub is_over_budget: bool,
}

/// What the tries for one reply share.
struct Tries<'a> {
    key: &'a str,
    made: u32,
    /// Text has gone to the caller, so a second try must not add to it.
    has_drafted: bool,
}

impl Run<'_> {
    pub(super) async fn consult(
        &self,
        key: &str,
        asked: Consultation<'_>,
    ) -> Result<Thought, Report> {
        if let Some(saved) = self.turn.frame.steps.get(key) {
            return Thought::deserialize(saved)
                .map_err(|error| retry("step", format!("the step `{key}` is damaged: {error}")));
        }
        let (mut tries, mut failures) = (Tries { key, made: 0, has_drafted: false }, Vec::new());
        for model in &self.settings.models {
            if let Some(Failure { message, .. }) = failures.last() {
                let text = format!("{message} Trying [models.{}].", model.name);
                self.turn.tell(Report::Log { text }).await;
            }
            let is_last = failures.len() + 1 == self.settings.models.len();
            if let Some(failure) = self.rest.cause().filter(|_| !is_last) {
                failures.push(failure);
                continue;
            }
            match self.persist(model, asked, &mut tries, is_last).await? {
                Ok(thought) => return self.keep(key, model, thought).await,
                Err(failure) => {
                    if !is_last {
                        self.rest.begin(&failure);
                    }
                    failures.push(failure);
                }
            }
        }
        Err(ending(&failures))
    }

    /// Asks one model again while a pause or a shorter conversation may help.
    async fn persist(
        &self,
        model: &Model,
        asked: Consultation<'_>,
        tries: &mut Tries<'_>,
        is_last: bool,
    ) -> Result<Result<Thought, Failure>, Report> {
        let (system, tools) = (&self.conversation.system, asked.tools);
        let script = Script::of(&self.conversation, asked.aside, model, &self.turn.hub).await?;
        let described =
            tools.iter().map(|it| estimate(&format!("{}{}", it.description, it.schema)));
        let fixed = estimate(system) + described.sum::<u64>();
        let configured = model.context.map_or(u64::MAX, |context| {
            let reserved = model.reply_cap().unwrap_or(context / 8).min(context / 2);
            (context - reserved).saturating_sub(fixed)
        });
        let learnt =
            self.conversation.room.as_ref().filter(|(author, _)| *author == model.author());
        let mut room = learnt.map(|(_, room)| *room);
        let mut window = script.window(configured.min(room.unwrap_or(u64::MAX)));
        // Ollama would drop the start in silence. The margin is for the estimate, which is high.
        if let Some(context) = model.context.filter(|it| (fixed + window.tokens) / 2 > *it) {
            return Ok(Err(too_long(model, context)));
        }
        let mut pauses = PAUSES.iter().filter(|_| is_last);
        loop {
            let request =
                Request { system, messages: &window.messages, tools, schema: asked.schema };
            let failure = match self.try_once(model, &request, asked.streams, tries).await {
                Ok(mut thought) => {
                    if let Some(loss) = window.loss {
                        let text = format!("Left out {loss}, to fit the model's context.");
                        self.turn.tell(Report::Progress { text }).await;
                    }
                    let output = window::tokens(&[Message::Assistant(thought.reply.clone())]);
                    let guess = Tokens { input: fixed + window.tokens, cached: 0, output };
                    thought.reply.tokens.get_or_insert(guess);
                    return Ok(Ok(Thought { room, ..thought }));
                }
                Err(failure) => failure,
            };
            match failure.trouble {
                Trouble::Overflow => {
                    let smaller = script.window(window.tokens / 2);
                    if smaller.tokens >= window.tokens {
                        return Ok(Err(failure));
                    }
                    (room, window) = (Some(window.tokens / 2), smaller);
                }
                Trouble::Busy
                    if let Some(pause) =
                        pauses.next().map(|usual| failure.wait.unwrap_or(*usual))
                        && pause <= LONGEST_PAUSE =>
                {
                    tokio::time::sleep(pause).await;
                }
                _ => return Ok(Err(failure)),
            }
        }
    }

    async fn try_once(
        &self,
        model: &Model,
        request: &Request<'_>,
        streams: bool,
        tries: &mut Tries<'_>,
    ) -> Result<Thought, Failure> {
        tries.made += 1;
        let mut work = Work {
            id: format!("{}/{}.{}", tries.key, self.turn.frame.turn, tries.made),
            kind: "model".to_owned(),
            name: model.id.clone(),
            input: news(request.messages),
            ..Work::default()
        };
        self.turn.work(work.clone()).await;
        let (began, streams) = (Instant::now(), streams && !tries.has_drafted);
        let (writer, reader) = watch::channel(String::new());
        let asking = async move {
            let mut write = |more: &str| {
                if streams {
                    writer.send_modify(|text| text.push_str(more));
                }
            };
            model.complete(request, &mut write).await
        };
        let (outcome, drafted) = tokio::join!(asking, draft::relay(self.turn, reader));
        tries.has_drafted |= !drafted.is_empty();
        let outcome = outcome.and_then(|reply| {
            // After a round of calls, a model may well have nothing to add.
            let is_blank = reply.calls.is_empty() && reply.text.trim().is_empty();
            match is_blank && reply.finish == Finish::Whole && self.conversation.rounds.is_empty() {
                true => Err(Failure::broken(model, "gave an empty reply")),
                false => Ok(reply),
            }
        });
        let tokens = outcome.as_ref().ok().and_then(|reply| reply.tokens).unwrap_or_default();
        (work.input_tokens, work.output_tokens) = (tokens.input, tokens.output);
        (work.took_ms, work.failed) = (began.elapsed().as_millis() as u64, outcome.is_err());
        work.output = Some(outcome.as_ref().map_or_else(|failure| failure.message.clone(), gist));
        self.turn.work(work).await;
        let was_streamed = outcome.as_ref().is_ok_and(|reply| reply.text == drafted);
        Ok(Thought { reply: outcome?, was_streamed, ..Thought::default() })
    }

    async fn keep(
        &self,
        key: &str,
        model: &Model,
        mut thought: Thought,
    ) -> Result<Thought, Report> {
        let (tokens, mut usage) = (thought.reply.tokens.unwrap_or_default(), Usage::default());
        (usage.tokens, usage.cost) =
            (tokens.input.saturating_add(tokens.output), model.price.of(tokens));
        let counted = self.turn.hub.report(self.turn.id, None, Report::Usage(usage)).await;
        match &thought.reply.finish {
            Finish::Whole => {}
            Finish::Refused(words) => return Err(Report::Reject { message: Some(words.clone()) }),
            Finish::Cut => {
                let words = format!(
                    "[models.{}] stopped at its limit of tokens, before its reply's end. Raise the cap in its `parameters`.",
                    model.name
                );
                return Err(give_up("model_output", words));
            }
        }
        self.turn.request(Report::Step { key: key.to_owned(), value: json!(thought) }).await?;
        thought.is_over_budget = matches!(counted.await, frames::Reply::Refused { .. });
        Ok(thought)
    }
}

/// What the model has not seen before, for the timeline.
fn news(messages: &[Message]) -> String {
    let new = messages.rsplit(|message| matches!(message, Message::Assistant(_))).next();
    let texts = new.unwrap_or_default().iter().flat_map(|message| match message {
        Message::User(pieces) => (pieces.iter())
            .filter_map(|piece| if let Piece::Text(text) = piece { Some(&**text) } else { None })
            .collect(),
        Message::Result { text, .. } => vec![&**text],
        Message::Assistant(_) => Vec::new(),
    });
    texts.collect::<Vec<&str>>().join("\n\n")
}

fn gist(reply: &Reply) -> String {
    let calls = reply.calls.iter().map(|call| format!("\n{}({})", call.name, call.arguments));
    format!("{}{}", reply.text, calls.collect::<String>()).trim().to_owned()
}
