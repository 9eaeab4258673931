//! Taking a caller's message.

use futures_util::FutureExt;
use parlor_hub::board::words::clip;
use parlor_hub::board::{self, Extras, Status, limits};
use parlor_hub::{Conversation, Talk};
use parlor_net::media::essence;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::operations::History;
use super::push::Config;
use super::{Answer, Call, show};
use crate::NAME;
use crate::wire::error::{Code, Error, invalid};
use crate::wire::model::{Event, Message, board_parts};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Sending {
    message: Message,
    configuration: Configuration,
    metadata: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Configuration {
    accepted_output_modes: Vec<String>,
    task_push_notification_config: Option<Config>,
    history_length: History,
    return_immediately: bool,
}

/// What the board has no field for. The agent finds it in the message's metadata, under `a2a`.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Extra {
    /// Those that the request has turned on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    active_extensions: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reference_task_ids: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    accepted_output_modes: Vec<String>,
    /// The request's own.
    #[serde(skip_serializing_if = "Map::is_empty")]
    metadata: Map<String, Value>,
}

impl Call {
    pub(super) async fn send(&self, sending: Sending) -> Result<Answer, Error> {
        let Configuration { history_length: history, return_immediately, .. } =
            sending.configuration;
        // Whoever has set up a webhook is about to hear of a task.
        let needs_task = sending.configuration.task_push_notification_config.is_some();
        let Conversation { mut view, mut updates } = self.converse(sending).await?;
        let (task, visit) = (view.task, self.visit.clone());
        let reply = async move {
            if !return_immediately {
                updates.settle(&mut view).await?;
            }
            Ok(match show::plain_reply(&view).filter(|_| !needs_task) {
                Some(message) => Event::Message(message),
                None => Event::Task(history.present(&visit, view).await?),
            })
        };
        let reply = reply.map(move |reply| match reply {
            Ok(event) => Ok(json!(event)),
            Err(refusal) => Err(Error::while_following(task, refusal)),
        });
        Ok(Answer::Later(reply.boxed()))
    }

    pub(super) async fn stream(&self, sending: Sending) -> Result<Answer, Error> {
        let history = sending.configuration.history_length;
        self.follow(self.converse(sending).await?, history, Status::is_settled).await
    }

    async fn converse(&self, sending: Sending) -> Result<Conversation, Error> {
        let Sending { message, configuration, metadata: of_request } = sending;
        self.check_extensions()?;
        if message.parts.len() > limits::PARTS {
            return Err(invalid(format!("A message may have {} parts.", limits::PARTS)));
        }
        let talk = talk(&message)?;
        if matches!(talk, Talk::Start { .. }) {
            self.check_media(&message, &configuration.accepted_output_modes)?;
        }
        let subscribe = match configuration.task_push_notification_config {
            Some(config) => {
                self.check_push()?;
                Some(self.order(&message.task_id, config).await?.0)
            }
            None => None,
        };
        let Message { message_id, parts, mut metadata, extensions, reference_task_ids, .. } =
            message;
        let extra = Extra {
            active_extensions: self.extensions.clone(),
            extensions,
            reference_task_ids,
            accepted_output_modes: configuration.accepted_output_modes,
            metadata: of_request,
        };
        if metadata.contains_key(NAME) {
            return Err(invalid("`message.metadata.a2a` is reserved; use another key."));
        }
        if extra != Extra::default() {
            metadata.insert(NAME.to_owned(), json!(extra));
        }
        let message = board::Message { id: Some(message_id), parts: board_parts(parts), metadata };
        let extras = Extras { subscribe, ..Extras::default() };
        Ok(self.visit.converse_with(talk, message, extras).await?)
    }

    fn check_extensions(&self) -> Result<(), Error> {
        let mut offered = self.offer().extensions.iter();
        let Some(lacking) = offered.find(|it| it.required && !self.extensions.contains(&it.uri))
        else {
            return Ok(());
        };
        let (uri, header) = (&lacking.uri, self.version.extensions_header());
        let words = format!("This agent needs the extension {uri}; name it in `{header}`.");
        Err(Code::ExtensionRequired.because(words))
    }

    fn check_media(&self, message: &Message, wanted: &[String]) -> Result<(), Error> {
        let (accepts, produces) = (&self.offer().accepts, &self.offer().produces);
        let fits = |kind: &str, kinds: &[String]| {
            kinds.is_empty() || kinds.iter().any(|other| overlap(kind, other))
        };
        let mut sent = message.parts.iter().map(|part| part.0.implied_media_type());
        let words = if let Some(kind) = sent.find(|kind| !fits(kind, accepts)) {
            format!("This agent does not take `{}`; send {}.", clip(kind, 60), accepts.join(" or "))
        } else if !wanted.is_empty() && !wanted.iter().any(|kind| fits(kind, produces)) {
            format!("`acceptedOutputModes` must allow {}.", produces.join(" or "))
        } else {
            return Ok(());
        };
        Err(Code::ContentTypeNotSupported.because(words))
    }
}

fn talk(message: &Message) -> Result<Talk, Error> {
    let given = |id: &String| Some(id.clone()).filter(|id| !id.is_empty());
    let question = match message.metadata.get("parlor").and_then(|ours| ours.get("question")) {
        None | Some(Value::Null) => None,
        Some(Value::String(id)) => Some(id.clone()),
        Some(_) => return Err(invalid("`message.metadata.parlor.question` must be a string.")),
    };
    let thread = given(&message.context_id);
    match given(&message.task_id) {
        Some(task) => Ok(Talk::Answer { task, question, thread }),
        None if question.is_none() => Ok(Talk::Start { thread }),
        None => Err(invalid("A message that names a question needs `taskId` too.")),
    }
}

/// Either may have wildcards. Many clients write `text` for `text/*`.
fn overlap(one: &str, other: &str) -> bool {
    let (one, other) = (essence(one), essence(other));
    one.split('/').zip(other.split('/')).all(|(a, b)| a == b || a == "*" || b == "*")
}
