//! One attempt to hand a mail to another domain's gateway.

use std::time::Duration;

use parlor_hub::board::words::headline;
use parlor_net::body::size;
use parlor_net::outbound::{self, Remote, StatusCode};
use serde_json::Value;

use crate::error::is_transient;
use crate::mail::{Mail, VERSION, VERSION_HEADER};

pub(crate) const USUAL_MAX_SIZE: usize = 10_000_000;

pub(crate) struct Gateway {
    pub remote: Remote,
    pub max_size: usize,
}

#[derive(Debug)]
pub(crate) struct Failure {
    /// Holds no secret.
    pub why: String,
    /// Set if it is worth trying again, though no sooner than this.
    pub retry_after: Option<Duration>,
    /// The gateway's own code for it.
    pub code: String,
}

impl Failure {
    pub fn lasting(why: impl ToString) -> Self {
        Self { why: why.to_string(), retry_after: None, code: String::new() }
    }

    pub fn passing(why: impl ToString) -> Self {
        Self { retry_after: Some(Duration::ZERO), ..Self::lasting(why) }
    }
}

impl From<outbound::Error> for Failure {
    /// A mail keeps its key, so it is safe to send again whether or not it arrived.
    fn from(error: outbound::Error) -> Self {
        if error.is_transient() { Self::passing(error) } else { Self::lasting(error) }
    }
}

impl Gateway {
    /// Gives the reply's payload, if the gateway had one at once.
    pub async fn deliver(&self, mail: &Mail) -> Result<Option<Value>, Failure> {
        let body = serde_json::to_vec(mail).map_err(Failure::lasting)?;
        if body.len() > self.max_size {
            let most = size(self.max_size);
            return Err(Failure::lasting(format!(
                "it is larger than the gateway's limit of {most}"
            )));
        }
        let request = (self.remote.post(self.remote.join("v1/messages")))
            .header("content-type", "application/json")
            .header(VERSION_HEADER, VERSION);
        let response = request.body(body).send().await?;
        let (status, wait) = (response.status(), response.retry_after());
        let body = response.bytes(USUAL_MAX_SIZE).await?;
        let said: Value = parlor_net::json::parse(&body).unwrap_or_default();
        let recipient = &said["recipients"][0];
        if status.is_success() && said["status"] != "failed" && recipient["status"] != "failed" {
            let reply = ["payload", "response"].into_iter().find_map(|field| said.get(field));
            return Ok(reply.filter(|it| status == StatusCode::OK && !it.is_null()).cloned());
        }
        let words = said["error"]["message"].as_str().or(recipient["error_message"].as_str());
        let words = words.map(|words| headline(&self.remote.redact(words), 300));
        let words = words.map(|words| format!(": {}", words.trim_end_matches('.')));
        Err(Failure {
            why: format!("{} answered {status}{}", self.remote.name(), words.unwrap_or_default()),
            retry_after: is_transient(status).then(|| wait.unwrap_or_default()),
            code: said["error"]["code"].as_str().unwrap_or_default().to_owned(),
        })
    }
}
