//! Sending the request, and the answers to the stranger's questions.

use std::time::{Duration, Instant};

use parlor_hub::board::words::clip;
use parlor_hub::board::{self, Fingerprint, Work};
use parlor_hub::local::{failed, retry};
use parlor_hub::stored_part;
use parlor_wire::frames::{Ask, Report};
use parlor_wire::{Answer, Content, Part};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::follow::Mirror;
use super::{Errand, Sent, fail};
use crate::NAME;
use crate::client::{Client, Feed, Trouble};
use crate::wire::error::Code;
use crate::wire::model::{self, Event, Message, State, Status};

/// How long a turn that is stopped still waits to learn what it has started, so as to cancel it.
const LAST_WORD: Duration = Duration::from_secs(10);
const MOST_FILE_BYTES: u64 = 64 << 20;
const QUESTION_CHARS: usize = 100_000;

/// A stranger's question.
#[derive(Serialize, Deserialize)]
pub struct Asked {
    pub status: Status,
    /// Why it would not take the last answer.
    pub objection: Option<String>,
}

impl Errand<'_> {
    pub(super) async fn begin(&self) -> Result<Report, Report> {
        let frame = &self.turn.frame;
        let client = self.caller.client(self.until_stopped(self.trusted_route()).await?);
        let contexts = self.turn.thread_notes("a2a-context");
        let stranger = Fingerprint::of(&self.caller.remote.url().as_str()).to_string();
        let context: String = contexts.get(&stranger).await.map_err(failed)?.unwrap_or_default();
        let mut message = self.message(0, frame.parts.clone()).await?;
        message.context_id.clone_from(&context);
        message.metadata.clone_from(&frame.metadata);
        message.metadata.retain(|key, _| ![NAME, "parlor"].contains(&key.as_str()));

        let attempt = self.declare_intent().await?;
        let (feed, reply) = match self.deliver(&client, &message).await? {
            Ok(delivered) => delivered,
            Err(trouble) => {
                if trouble.code() == Some(Code::InvalidParams) {
                    // It may have forgotten the context, so a retry begins a new one.
                    contexts.remove(&stranger).await.map_err(failed)?;
                }
                return self.after_trouble(attempt, &trouble).await;
            }
        };
        let (task, told) = reply.ids();
        let sent = Sent { route: client.route, task: task.to_owned(), context: told.to_owned() };
        if !matches!(reply, Event::Message(_)) {
            // First, because this alone still works if the task has been canceled meanwhile.
            self.turn.on_end(json!(sent)).await?;
            self.save("sent", &sent).await?;
        }
        if ![context.as_str(), ""].contains(&told) {
            contexts.put(&stranger, &told, None).await.map_err(failed)?;
        }
        self.until_stopped(Mirror::new(self, &sent, 0).follow(feed, Some(reply), None)).await
    }

    /// Saves that a message is about to go, and gives its number. If the last one may have arrived,
    /// only a person can say that it should go again.
    async fn declare_intent(&self) -> Result<usize, Report> {
        let last = self.count("sending");
        let is_unknown = last > 0 && self.saved::<bool>(&format!("unsent-{last}")).is_none();
        if is_unknown && !self.caller.idempotent {
            let text = format!(
                "The request went to {} as message {}, but no reply came, so its work may or may \
                 not have begun there. Send it again?",
                self.place(),
                self.message_id(0),
            );
            let key = self.key(&format!("resend-{last}"));
            if self.turn.ask(Ask { key, text, approval: true, ..Ask::default() }).await?.text
                != "yes"
            {
                let words = "No reply came, and an operator chose not to send the request again.";
                return Err(fail("unknown_outcome", words.to_owned()));
            }
        }
        self.save(&format!("sending-{}", last + 1), self.message_id(0)).await?;
        Ok(last + 1)
    }

    async fn after_trouble(&self, attempt: usize, trouble: &Trouble) -> Result<Report, Report> {
        let was_not_taken = match trouble {
            Trouble::Net(error) => error.never_sent(),
            Trouble::Http { status, .. } if status.as_u16() == 404 => true,
            _ => matches!(trouble.status(), Some(401 | 403 | 408 | 429 | 503)),
        };
        // Over JSON-RPC, "unavailable" may also come after the agent has stored the task.
        if was_not_taken && trouble.code() != Some(Code::Unavailable) {
            self.caller.cache.forget();
            self.save(&format!("unsent-{attempt}"), true).await?;
            return Ok(self.again(trouble));
        }
        let has_failed = trouble.code() == Some(Code::Internal) && !self.caller.idempotent;
        Ok(if trouble.is_passing() && !has_failed {
            self.again(trouble)
        } else {
            self.give_up(trouble)
        })
    }

    pub(super) async fn resume(&self, sent: Sent) -> Result<Report, Report> {
        let (client, round) = (self.caller.client(sent.route.clone()), self.count("asked"));
        let mut mirror = Mirror::new(self, &sent, round);
        let asked = self.saved::<Asked>(&format!("asked-{round}"));
        let answered = format!("answered-{round}");
        let Some(asked) = asked else { return mirror.rejoin(&client, None).await };
        if self.saved::<bool>(&answered).is_some() {
            return mirror.rejoin(&client, Some(asked.status)).await;
        }

        let answer = self.turn.ask(self.question(round, &asked)).await?;
        let mut message = self.message(round, answer_parts(answer)).await?;
        message.context_id.clone_from(&sent.context);
        message.answer(&sent.task, &asked.status);
        // It may have gone on by itself, or have had this answer from a turn that then died.
        let now = match client.get(&sent.task).await {
            Ok(now) => now,
            Err(trouble) => return mirror.ride_out(&trouble).await,
        };
        let has_it = now.history.iter().any(|said| said.message_id == message.message_id);
        if has_it || !now.status.repeats(&asked.status) {
            self.save(&answered, true).await?;
            return mirror.rejoin(&client, Some(asked.status)).await;
        }
        mirror.take_all(now.artifacts).await?;
        match self.deliver(&client, &message).await? {
            Ok((feed, reply)) => {
                self.save(&answered, true).await?;
                mirror.follow(feed, Some(reply), Some(asked.status)).await
            }
            Err(Trouble::Refused(error)) if error.code.terms().grpc.1 == "INVALID_ARGUMENT" => {
                self.ask(round + 1, Asked { objection: Some(error.message), ..asked }).await
            }
            Err(trouble) => mirror.ride_out(&trouble).await,
        }
    }

    /// Ends the turn until the question is answered.
    pub(super) async fn ask(&self, round: usize, mut asked: Asked) -> Result<Report, Report> {
        let parts = asked.status.message.iter_mut().flat_map(|message| &mut message.parts);
        for model::Part(part) in parts {
            if let board::Content::Bytes(_) = part.content {
                let name = clip(part.name.as_deref().unwrap_or("A file"), 200);
                *part = board::Part::text(format!("[{name} came with this, and is left out.]"));
            }
        }
        self.save(&format!("asked-{round}"), &asked).await?;
        self.turn.ask(self.question(round, &asked)).await?;
        Ok(Report::Suspend)
    }

    fn question(&self, round: usize, Asked { status, objection }: &Asked) -> Ask {
        let message = status.message.clone().unwrap_or_default();
        let choices = message.choices();
        // A schema is only shown, since the board would have to run a stranger's patterns.
        let line = |model::Part(part): &model::Part| match &part.content {
            board::Content::Text(text) | board::Content::Url(text) => Some(text.clone()),
            board::Content::Data(data) if choices.is_none() => Some(data.to_string()),
            _ => None,
        };
        let said = Vec::from_iter(message.parts.iter().filter_map(line)).join("\n");
        let said = clip(said.trim(), QUESTION_CHARS);
        let auth = status.state == State::AuthRequired;
        let text = match (auth, said.is_empty()) {
            (true, true) => {
                format!("{} needs authorization. Answer once it is given.", self.place())
            }
            (true, false) => {
                format!(
                    "{} needs authorization. Answer once it is given. It says: {said}",
                    self.place()
                )
            }
            (false, true) => "It needs more input, and does not say what.".to_owned(),
            (false, false) => said,
        };
        let objection = objection.iter().map(|why| format!("That answer was refused: {why}\n"));
        let (key, text) =
            (self.key(&format!("question-{round}")), objection.chain([text]).collect());
        Ask { key, text, choices, operator: auth, auth, ..Ask::default() }
    }

    /// The same in every attempt, so that a stranger can tell a repeat.
    fn message_id(&self, round: usize) -> String {
        Fingerprint::of(&(self.turn.id.task, round)).to_string()
    }

    async fn message(&self, round: usize, given: Vec<Part>) -> Result<Message, Report> {
        let (mut parts, mut room) =
            (Vec::from_iter(given.into_iter().map(stored_part)), MOST_FILE_BYTES);
        for part in &mut parts {
            let board::Content::Blob { id, size } = &part.content else { continue };
            let words = format!("A message carries {} MiB of files.", MOST_FILE_BYTES >> 20);
            room = room.checked_sub(*size).ok_or(Report::Reject { message: Some(words) })?;
            let bytes = self.turn.hub.read_blob(id).await;
            part.content = board::Content::Bytes(bytes.map_err(|why| retry("blob", why.message))?);
        }
        let message_id = self.message_id(round);
        Ok(Message { message_id, parts: model::parts(parts), ..Message::default() })
    }

    /// Sends the message, and records that on the task's timeline.
    async fn deliver(
        &self,
        client: &Client,
        message: &Message,
    ) -> Result<Result<(Feed, Event), Trouble>, Report> {
        let (began, route) = (Instant::now(), &client.route);
        let mut work = Work {
            id: format!("{}-{}", message.message_id, self.turn.id.number),
            kind: "remote".to_owned(),
            name: format!(
                "{} (A2A {}, {})",
                self.place(),
                route.version.as_str(),
                route.binding.as_str()
            ),
            input: message.words(),
            ..Work::default()
        };
        self.turn.work(work.clone()).await;
        let sending = async {
            let mut feed = client.send(message, self.policy().timeout).await?;
            let reply = feed.reply().await?;
            Ok((feed, reply))
        };
        let stopped = async {
            self.turn.stop.cancelled().await;
            tokio::time::sleep(LAST_WORD).await;
        };
        let outcome: Result<_, Trouble> = tokio::select! {
            outcome = sending => outcome,
            () = stopped => return Err(Report::Abandon),
        };
        work.output = Some(match &outcome {
            Ok((_, Event::Message(reply))) => reply.words(),
            Ok((_, reply)) => format!("Its task is {}.", reply.ids().0),
            Err(trouble) => trouble.to_string(),
        });
        (work.failed, work.took_ms) = (outcome.is_err(), began.elapsed().as_millis() as u64);
        self.turn.work(work).await;
        Ok(outcome)
    }

    pub(super) fn policy(&self) -> board::Policy {
        self.turn.hub.fleet().rules.policy(&self.turn.frame.agent).clone()
    }
}

fn answer_parts(answer: Answer) -> Vec<Part> {
    // An answer that was only data has its JSON for text.
    let json = answer.data.as_ref().map(ToString::to_string);
    let said = match answer.data {
        Some(data) if json.as_ref() == Some(&answer.text) => vec![Part::new(Content::Data(data))],
        Some(data) if data != answer.text.as_str() => {
            vec![Part::text(answer.text), Part::new(Content::Data(data))]
        }
        _ => vec![Part::text(answer.text)],
    };
    [said, answer.attachments].concat()
}
