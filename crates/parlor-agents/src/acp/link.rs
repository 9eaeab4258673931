//! JSON-RPC with a harness, over its standard streams.

use std::time::Duration;

use parlor_hub::board::words::{clip, span};
use parlor_hub::local::retry;
use parlor_mcp::lines::{LARGEST_MESSAGE, Line, Lines, write_all};
use parlor_mcp::rpc::{self, Message};
use parlor_wire::frames::Report;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::net::unix::pipe;
use tokio::process::ChildStdout;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::process::{Exit, Program};

/// For each request but a prompt. A harness may install itself when it first starts.
const PATIENCE: Duration = Duration::from_secs(120);
const QUEUE: usize = 16;
const SIGN_IN: i64 = -32000;

pub(super) enum Trouble {
    /// The harness closed a stream.
    Gone,
    Silent(&'static str),
    Refused(&'static str, rpc::Error),
    /// The words go after "the harness".
    Strange(String),
    /// The board ends the turn.
    Ending(Box<Report>),
}

impl From<Report> for Trouble {
    fn from(report: Report) -> Self {
        Self::Ending(Box::new(report))
    }
}

impl Trouble {
    pub fn report(self, program: &Program, exit: &Exit, last_words: &str) -> Report {
        let (code, words) = match self {
            Self::Ending(report) => return *report,
            Self::Gone if matches!(exit, Exit::CannotStart(_)) => {
                ("cannot_start", exit.to_string())
            }
            Self::Gone if last_words.is_empty() => ("harness_died", exit.to_string()),
            Self::Gone => ("harness_died", format!("{exit}: {last_words}")),
            Self::Silent(method) => {
                let advice = "check that `command` starts it as an ACP agent";
                (
                    "harness_silent",
                    format!("left `{method}` unanswered for {}; {advice}", span(PATIENCE)),
                )
            }
            Self::Refused(_, error) if error.code == SIGN_IN => {
                let advice = "sign in with its own command, or give it a key in `env`";
                ("harness_sign_in", format!("says: {error}; {advice}"))
            }
            Self::Refused(method, error) => {
                let detail = Some(&error.data).filter(|data| !data.is_null());
                let detail = detail.map_or(String::new(), |data| clip(&format!(" {data}"), 500));
                ("harness_error", format!("failed at `{method}`: {error}{detail}"))
            }
            Self::Strange(words) => ("harness_protocol", words),
        };
        // A provider's complaint may quote the key that it was sent.
        retry(code, format!("the harness {}", program.redact(&words)))
    }
}

/// Dropping it closes both streams.
pub(super) struct Link {
    outbox: mpsc::Sender<Message>,
    inbox: mpsc::Receiver<Result<Message, Trouble>>,
    sent: u64,
    _pumps: JoinSet<()>,
}

impl Link {
    pub fn new(stdin: pipe::Sender, stdout: ChildStdout) -> Self {
        let ((outbox, outgoing), (incoming, inbox)) = (mpsc::channel(QUEUE), mpsc::channel(QUEUE));
        let mut pumps = JoinSet::new();
        pumps.spawn(async { drop(write_all(outgoing, stdin).await) });
        pumps.spawn(read_all(stdout, incoming));
        Self { outbox, inbox, sent: 0, _pumps: pumps }
    }

    /// It may be cancelled without loss.
    pub async fn next(&mut self) -> Result<Message, Trouble> {
        self.inbox.recv().await.unwrap_or(Err(Trouble::Gone))
    }

    pub async fn send(&self, message: Message) -> Result<(), Trouble> {
        let sent = self.outbox.send_timeout(message, PATIENCE).await;
        sent.map_err(|_| Trouble::Gone)
    }

    /// Gives the id that the response will have.
    pub async fn request(
        &mut self,
        method: &str,
        params: impl Serialize,
    ) -> Result<Value, Trouble> {
        self.sent += 1;
        let (id, method) = (json!(self.sent), method.to_owned());
        let params = serde_json::to_value(params)
            .map_err(|error| Trouble::Strange(format!("cannot be sent `{method}`: {error}")))?;
        self.send(Message::Request { id: id.clone(), method, params }).await?;
        Ok(id)
    }

    /// Harnesses ask for things that were never offered, and go on when they are refused.
    pub async fn decline(&self, id: Value, method: &str) -> Result<(), Trouble> {
        self.send(Message::refusal(id, rpc::Error::no_method(method))).await
    }

    /// Passes over the updates that come meanwhile, such as the replay of a loaded conversation.
    pub async fn call(
        &mut self,
        method: &'static str,
        params: impl Serialize,
    ) -> Result<Value, Trouble> {
        let asked = self.request(method, params).await?;
        let response = async {
            loop {
                match self.next().await? {
                    Message::Response { id, outcome } if id == asked => {
                        return outcome.map_err(|error| Trouble::Refused(method, error));
                    }
                    Message::Request { id, method, .. } => self.decline(id, &method).await?,
                    _ => {}
                }
            }
        };
        timeout(PATIENCE, response).await.unwrap_or(Err(Trouble::Silent(method)))
    }
}

pub(super) fn read<T: DeserializeOwned>(what: &str, value: Value) -> Result<T, Trouble> {
    serde_json::from_value(value).map_err(|error| {
        Trouble::Strange(format!("sent {what} that is not ACP: {}", clip(&error.to_string(), 300)))
    })
}

async fn read_all(stdout: ChildStdout, incoming: mpsc::Sender<Result<Message, Trouble>>) {
    let mut lines = Lines::new(stdout, LARGEST_MESSAGE);
    while let Ok(Some(line)) = lines.next().await {
        let message = match line {
            Line::Whole(bytes) => match Message::parse(&bytes) {
                Ok(message) => Ok(message),
                // Wrappers print banners.
                Err(_) if !bytes.windows(9).any(|bytes| bytes == b"\"jsonrpc\"") => continue,
                Err((_, error)) => Err(format!("sent a broken message: {}", error.message)),
            },
            Line::TooLong => Err(format!("sent a message of over {} MiB", LARGEST_MESSAGE >> 20)),
        };
        if incoming.send(message.map_err(Trouble::Strange)).await.is_err() {
            return;
        }
    }
}
